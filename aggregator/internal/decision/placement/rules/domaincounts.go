package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// domainCounts counts the pods that a rule selects, in each domain of one topology key.
type domainCounts struct {
	*index.Domains
	// sure counts the pods that certainly count, and possible also those that may.
	sure, possible []int32
	// example has the latest such pod of each domain, preferring one that certainly counts.
	example []*model.Pod
	// labelsUnknown is the nodes that may have the label although the index lacks it.
	labelsUnknown *index.NodeSet
}

func newDomainCounts(cluster *Cluster, key string) *domainCounts {
	domains := cluster.Domains(key)
	return &domainCounts{
		Domains:       domains,
		sure:          make([]int32, len(domains.Values)),
		possible:      make([]int32, len(domains.Values)),
		example:       make([]*model.Pod, len(domains.Values)),
		labelsUnknown: cluster.With(index.LabelsUnknown),
	}
}

// add counts a pod in its node's domain. It does nothing if the node has none.
func (c *domainCounts) add(pod index.PodOnNode, match model.Match, delta int) {
	domain := c.OfNode[pod.Node]
	if domain == index.NoDomain || match == model.No {
		return
	}
	if delta > 0 && (match == model.Yes || c.sure[domain] == 0) {
		c.example[domain] = pod.Pod
	}
	c.possible[domain] += int32(delta)
	if match == model.Yes {
		c.sure[domain] += int32(delta)
	}
}

// domainUnknown reports whether a node lacks the label only because its labels are not known.
func (c *domainCounts) domainUnknown(node int) bool {
	return c.OfNode[node] == index.NoDomain && c.labelsUnknown.Test(uint(node))
}

// willBeOnNode says whether a pod will be on its node when the scheduler decides on the new pod.
// The scheduler counts a nominated pod only on the nominated node itself.
func willBeOnNode(pod *model.Pod, domains *index.Domains) model.Match {
	if pod.Fate == model.Terminating || pod.NominatedNode != "" && !domains.AreNodes() {
		return model.Maybe
	}
	return model.Yes
}

// lastMatch remembers the match of the pod that was last counted, since a pod's replicas are counted one after another.
type lastMatch struct {
	pod   *model.Pod
	match model.Match
}

func (m *lastMatch) of(pod *model.Pod, selects func(*model.Pod) model.Match) model.Match {
	if m.pod != pod {
		m.pod = pod
		m.match = selects(pod)
	}
	return m.match
}

// selectsOtherPodSet reports whether a test may select a pod set of the request other than one pod's own.
func (c *Cluster) selectsOtherPodSet(own *workload.PodSet, selects func(*model.Pod) model.Match) bool {
	return slices.ContainsFunc(c.RequestedSets, func(other *workload.PodSet) bool {
		return other.Pod != own.Pod && selects(other.Pod) != model.No
	})
}

// DependsOnUncertainPod means that a rule's outcome depends on a pod that may or may not count.
type DependsOnUncertainPod struct {
	// Rule is the rule's name in Kubernetes.
	Rule string
	// Pod is empty if no one pod is the cause.
	Pod         string
	Terminating bool
	// NotStarted is set for a nominated or held pod. If neither it nor Terminating is set, some labels are unknown.
	NotStarted bool
}

// DoubtKind implements reason.Doubt.
func (d DependsOnUncertainPod) DoubtKind() reason.DoubtKind {
	if d.Terminating || d.NotStarted {
		return reason.DoubtPodsInFlight
	}
	return reason.DoubtStateUnknown
}

// mayCount returns the doubt about a pod, which may be nil.
func mayCount(rule string, pod *model.Pod) Result {
	if pod == nil {
		return doubted(DependsOnUncertainPod{Rule: rule})
	}
	return doubted(DependsOnUncertainPod{
		Rule:        rule,
		Pod:         pod.Name,
		Terminating: pod.Fate == model.Terminating,
		NotStarted:  pod.NominatedNode != "" || pod.Held,
	})
}
