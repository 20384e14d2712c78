package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// limitation is something about a node that is unknown or not modelled. It affects only the pods that ask for its
// resource.
type limitation struct {
	resource string
	doubt    reason.Doubt
}

// These values of limitation.resource stand for more than one resource.
const (
	// anyResource affects every pod.
	anyResource = ""
	// anyGrant affects the pods that the node would grant CPUs, memory or devices.
	anyGrant = "granted"
	// podLevelResources affects the pods that have pod-level resources.
	podLevelResources = "pod-level"
)

func (n *Node) addLimitation(resource string, doubt reason.Doubt) {
	n.limitations = append(n.limitations, limitation{resource: resource, doubt: doubt})
}

// Limitations returns every doubt that keeps the node from being predicted for at least one kind of pod.
func (n *Node) Limitations(kubeletVersion string) []reason.Doubt {
	doubts := n.doubtsFor(&Pod{}, MinorVersion(kubeletVersion))
	for _, l := range n.limitations {
		if !slices.Contains(doubts, l.doubt) {
			doubts = append(doubts, l.doubt)
		}
	}
	return doubts
}

// doubtsFor returns the doubts that keep the resource managers from being predicted for a pod.
func (n *Node) doubtsFor(p *Pod, minor int) (doubts []reason.Doubt) {
	if minor != 0 && minor < oldestModelled {
		doubts = append(doubts, reason.KubeletTooOld{Minor: minor, OldestModelled: oldestModelled})
	}
	p = n.podForManagers(p)
	if p.podLevel {
		if doubt := n.podLevelDoubt(p, minor); doubt != nil {
			doubts = append(doubts, doubt)
		}
	}
	for _, l := range n.limitations {
		applies := l.affects(p) || l.resource == anyGrant && n.Grants(p)
		if applies && !slices.Contains(doubts, l.doubt) {
			doubts = append(doubts, l.doubt)
		}
	}
	return doubts
}

func (l limitation) affects(p *Pod) bool {
	switch l.resource {
	case anyResource:
		return true
	case podLevelResources:
		return p.podLevel
	case amount.CPU:
		return p.peak.CPUs > 0 || p.whole.CPUs > 0
	case amount.Memory:
		return len(p.peak.Memory) > 0 || len(p.whole.Memory) > 0
	}
	return p.peak.asksFor(l.resource)
}
