package account

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
)

// pod is a live pod.
type pod struct {
	name names.Pod
	// listed is nil when List does not have the pod.
	listed *podresources.Pod
	// evidence is never nil, but has no uid when the pod could not be identified.
	evidence   *podEvidence
	containers []*container
	// exclusive and memory are what the pod holds as a whole, apart from what its containers hold.
	exclusive cpuset.Set
	memory    []grant.Block
}

// findPods decides which pods are alive, and so which entries of the state files count.
func (n *node) findPods() {
	if !n.hasKubelet {
		n.podsKnown = true
		return
	}
	unclaimed := slices.SortedFunc(maps.Values(n.evidenceByUID), func(a, b *podEvidence) int { return cmp.Compare(a.uid, b.uid) })
	var listed, nameless []*pod
	if n.List != nil {
		for i := range n.List.Pods {
			entry := &n.List.Pods[i]
			listed = append(listed, &pod{name: names.Pod{Namespace: entry.Namespace, Name: entry.Name}, listed: entry})
		}
		nameless = slices.DeleteFunc(n.identify(listed, unclaimed), n.isListedButDead)
		unclaimed = slices.DeleteFunc(unclaimed, func(e *podEvidence) bool { return e.liveness == alive })
	}
	n.podsKnown = n.List != nil
	for _, e := range unclaimed {
		mayBeListed := e.name.Name == "" && slices.ContainsFunc(nameless, func(p *pod) bool { return n.couldBe(p.listed, e) })
		switch {
		case n.hasEnded(e):
		case mayBeListed:
			e.liveness = maybeAlive
		case n.isRunning(e):
			// A kubelet that has just started lists its static pods before the others.
			n.podsKnown = false
			e.liveness = maybeAlive
			if e.name.Name != "" {
				e.liveness = alive
				n.pods = append(n.pods, &pod{name: e.name, evidence: e})
			}
		case n.List == nil:
			e.liveness = maybeAlive
		}
	}
	for _, p := range listed {
		if !n.isListedButDead(p) {
			p.evidence = cmp.Or(p.evidence, &podEvidence{})
			n.pods = append(n.pods, p)
		} else if p.evidence != nil {
			p.evidence.liveness = dead
		}
	}
	slices.SortStableFunc(n.pods, func(a, b *pod) int {
		return cmp.Or(compareNames(a.name, b.name), cmp.Compare(a.evidence.uid, b.evidence.uid))
	})
}

func compareNames(a, b names.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// isListedButDead reports whether a listed pod is dead: kubelets before 1.34 list
// finished and rejected pods until they are deleted.
func (n *node) isListedButDead(p *pod) bool {
	e := p.evidence
	switch {
	case e != nil && e.object != nil:
		// If the grants differ from the ended pod's, the listed pod is a new pod of the same name.
		return e.object.Ended() && n.compareGrants(p.listed, e) != differs
	case n.listsOnlyActivePods():
		return false
	case e != nil && e.name.Name != "":
		if !n.hasEnded(e) {
			return false
		}
		if n.compareGrants(p.listed, e) == sameCPUsOrDevices {
			return true
		}
		// A new pod of the same name would have a cgroup, but no log folder to name it yet.
		return !n.anyEvidence(func(other *podEvidence) bool { return other.name.Name == "" && other.cgroup != nil })
	}
	// The pod has no Pod object. It is dead if nothing shows that it ran, on a host that would show that.
	knowsEveryPod := n.kubeletMinor() > 0 && n.Pods != nil
	hasNoCgroups := n.Cgroups == nil && !n.failed(source.Cgroups)
	wouldShow := n.Logs != nil || hasNoCgroups
	hasCgroup := e != nil && e.cgroup != nil
	return knowsEveryPod && wouldShow && !hasCgroup
}

func (n *node) listsOnlyActivePods() bool {
	if n.Config != nil {
		if on, set := n.Config.FeatureGates["KubeletPodResourcesListUseActivePods"]; set {
			return on
		}
	}
	return n.kubeletMinor() >= 34
}

// kubeletMinor returns the N of version 1.N, or 0 when it is unknown.
func (n *node) kubeletMinor() (minor int) {
	if n.Node != nil {
		_, _ = fmt.Sscanf(n.Node.Status.NodeInfo.KubeletVersion, "v1.%d", &minor)
	}
	return minor
}

// mayHaveUnlistedContainer reports whether a live pod could have an init container that List leaves out.
func (n *node) mayHaveUnlistedContainer(isCandidate func(*pod) bool) bool {
	return slices.ContainsFunc(n.pods, func(p *pod) bool {
		if !isCandidate(p) {
			return false
		}
		object := p.evidence.object
		if object == nil || p.listed == nil {
			return true
		}
		return len(object.Spec.InitContainers)+len(object.Spec.Containers) > len(p.listed.Containers)
	})
}
