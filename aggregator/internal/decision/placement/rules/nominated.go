package rules

import (
	"maps"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NominatedPods doubts a node that is kept for a nominated pod that the snapshot does not count there.
// That happens only when some pod of the request may outrank that pod, or bypasses the scheduler.
type NominatedPods struct{}

// PreFilter applies to a pod that must leave room for such a nominated pod.
func (NominatedPods) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	filter := nomineeFilter{}
	for _, nominee := range cluster.NominatedPodsNotOnNodes {
		if nominee.Priority >= pod.Pod.Priority && !namesNode(pod) {
			filter[nominee.NominatedNode] = nominee.Name
		}
	}
	if len(filter) == 0 {
		return nil
	}
	return filter
}

// nomineeFilter names one nominated pod for each node.
type nomineeFilter map[string]string

func (f nomineeFilter) Filter(info NodeInfo) Result {
	if nominee := f[info.Name]; nominee != "" {
		return doubted(KeptForNominee{Pod: nominee})
	}
	return Result{}
}

func (f nomineeFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.Named(maps.Keys(f)) }

// KeptForNominee means that the scheduler keeps some of the node's room for a nominated pod.
type KeptForNominee struct{ Pod string }

// DoubtKind implements reason.Doubt.
func (KeptForNominee) DoubtKind() reason.DoubtKind { return reason.DoubtPodsInFlight }
