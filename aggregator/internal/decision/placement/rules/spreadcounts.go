package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// spreadCounts counts the pods that one spread constraint selects, on the nodes that the constraint includes.
type spreadCounts struct {
	*domainCounts
	constraint model.SpreadConstraint
	selector   *model.PodSelector
	namespace  string
	included   *index.NodeSet
	last       lastMatch
}

// newSpreadCounts takes the constraint at a position in the pod's spec.
func newSpreadCounts(cluster *Cluster, pod *workload.PodSet, position int) *spreadCounts {
	constraint := pod.Spec.Spread[position]
	c := &spreadCounts{
		domainCounts: newDomainCounts(cluster, constraint.TopologyKey),
		constraint:   constraint,
		selector:     &pod.SpreadSelectors[position],
		namespace:    pod.Pod.Namespace(),
		included:     includedNodes(cluster, pod, constraint),
	}
	if c.selector.IsEmpty() {
		return c
	}
	for _, other := range cluster.PodsMaybeSelected(c.selector) {
		c.add(other, c.matchOn(other), 1)
	}
	return c
}

func (c *spreadCounts) selects(pod *model.Pod) model.Match {
	// The scheduler counts no pod for a selector that is empty.
	if pod.Fate == model.Terminating || c.selector.IsEmpty() || pod.Namespace() != c.namespace {
		return model.No
	}
	return c.selector.Match(pod)
}

// matchOn says whether a pod counts on its node.
func (c *spreadCounts) matchOn(pod index.PodOnNode) model.Match {
	if !c.included.Test(uint(pod.Node)) {
		return model.No
	}
	return min(c.last.of(pod.Pod, c.selects), willBeOnNode(pod.Pod, c.Domains))
}

// includedNodes returns the nodes whose pods and domains a constraint counts. Such a node has the topology key
// of each constraint that is as strict, and passes the constraint's policies for node affinity and taints.
func includedNodes(cluster *Cluster, pod *workload.PodSet, constraint model.SpreadConstraint) *index.NodeSet {
	nodes := cluster.All()
	if pod.Spec.NeedsKubelet {
		nodes.InPlaceDifference(cluster.With(index.NoKubelet))
	}
	if cluster.Watching {
		nodes.InPlaceDifference(cluster.With(index.OnlyReported))
	}
	for _, other := range pod.Spec.Spread {
		if other.ScheduleAnyway == constraint.ScheduleAnyway {
			nodes.InPlaceDifference(cluster.SetOf(cluster.Domains(other.TopologyKey).Unlabelled))
		}
	}
	if constraint.HonorTaints {
		nodes.InPlaceDifference(cluster.WithTaint(func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule && !pod.Tolerates(taint)
		}))
	}
	if !constraint.IgnoreNodeAffinity && len(pod.Spec.NodeSelector)+len(pod.Spec.NodeAffinity) > 0 {
		nodes.InPlaceIntersection(selectedNodes(cluster.Index, pod))
	}
	return nodes
}

// selectedNodes returns the nodes that match a pod's node selector and required node affinity.
func selectedNodes(nodes *index.Index, pod *workload.PodSet) *index.NodeSet {
	selected := surelySelected(nodes, pod)
	namesNodes := func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 }
	if slices.ContainsFunc(pod.Spec.NodeAffinity, namesNodes) {
		for row := range nodes.Rows() {
			selected.SetTo(uint(row.Number), pod.Selects(nodeObject(row.Name, row.Node.Labels)))
		}
	}
	return selected
}
