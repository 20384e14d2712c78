package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// PodTopologySpread refuses a node whose domain would have too many more selected pods than the emptiest domain.
// It also refuses a node that lacks a constraint's topology key.
type PodTopologySpread struct{}

// PreFilter applies to a pod that has constraints with DoNotSchedule, and that the scheduler places.
func (PodTopologySpread) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	var filters filterList
	for i, constraint := range pod.Spec.Spread {
		if !constraint.ScheduleAnyway && !namesNode(pod) {
			filters = append(filters, topologyKeyFilter{key: constraint.TopologyKey}, newSkewFilter(cluster, pod, i))
		}
	}
	return filters.asFilter()
}

type topologyKeyFilter struct{ key string }

func (f topologyKeyFilter) Filter(info NodeInfo) Result {
	_, labelled := info.Node.Labels[f.key]
	switch {
	case labelled:
		return Result{}
	case info.Node.LabelsUnknown():
		return doubted(LabelUnknown{Key: f.key})
	}
	return ineligible(NoTopologyKey{Key: f.key})
}

func (f topologyKeyFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return nodes.SetOf(nodes.Domains(f.key).Unlabelled)
}

type skewFilter struct {
	*spreadCounts
	// leastSure and leastPossible follow the lowest of the counts, among the domains that have an included node.
	leastSure, leastPossible minimum
	// tooFewDomains is set when there are fewer such domains than minDomains. The lowest count is then taken to be 0.
	tooFewDomains bool
	// domainsUnknown is set when a node whose labels are unknown may be one more domain.
	domainsUnknown bool
	selectsItself  model.Match
	selectsOthers  bool
}

func newSkewFilter(cluster *Cluster, pod *workload.PodSet, position int) *skewFilter {
	f := &skewFilter{spreadCounts: newSpreadCounts(cluster, pod, position)}
	f.selectsItself = f.selector.Match(pod.Pod)
	f.selectsOthers = cluster.selectsOtherPodSet(pod, f.selects)
	isIncluded := func(node uint32) bool { return f.included.Test(uint(node)) }
	domains := int32(0)
	for domain, nodes := range f.Nodes {
		if slices.ContainsFunc(nodes, isIncluded) {
			domains++
			f.leastSure.add(f.sure[domain])
			f.leastPossible.add(f.possible[domain])
		}
	}
	f.tooFewDomains = domains < f.constraint.MinDomains
	f.domainsUnknown = slices.ContainsFunc(f.Unlabelled, func(node uint32) bool { return f.domainUnknown(int(node)) })
	return f
}

func (f *skewFilter) Count(pod PlacedPod, delta int) {
	match := f.matchOn(pod.PodOnNode)
	if match == model.No {
		return
	}
	domain := f.OfNode[pod.Node]
	f.leastPossible.change(f.possible[domain], delta)
	if match == model.Yes {
		f.leastSure.change(f.sure[domain], delta)
	}
	f.add(pod.PodOnNode, match, delta)
}

// lowest returns the bounds of the count in the emptiest domain.
func (f *skewFilter) lowest() (atLeast, atMost int32) {
	switch {
	case f.tooFewDomains && !f.domainsUnknown:
		return 0, 0
	case f.domainsUnknown:
		return 0, f.leastPossible.value
	}
	return f.leastSure.value, f.leastPossible.value
}

func (f *skewFilter) verdictAt(node int) reason.Verdict {
	domain := f.OfNode[node]
	if domain == index.NoDomain {
		return reason.Fits // The topologyKeyFilter has decided on this node.
	}
	atLeast := f.sure[domain]
	atMost := f.possible[domain]
	if f.selectsItself == model.Yes {
		atLeast++
	}
	if f.selectsItself != model.No {
		atMost++
	}
	lowestAtLeast, lowestAtMost := f.lowest()
	switch {
	case atMost-lowestAtLeast <= f.constraint.MaxSkew:
		return reason.Fits
	case atLeast-lowestAtMost <= f.constraint.MaxSkew:
		return reason.MayFail
	}
	return reason.NoFit
}

func (f *skewFilter) Filter(info NodeInfo) Result {
	domain := f.OfNode[info.Number]
	switch f.verdictAt(info.Number) {
	case reason.Fits:
		return Result{}
	case reason.MayFail:
		return mayCount("topology spread", nil)
	}
	cause := SkewTooLarge{TopologyKey: f.Key, MaxSkew: f.constraint.MaxSkew, Domain: f.Values[domain], Pods: f.sure[domain]}
	_, cause.Lowest = f.lowest()
	if f.tooFewDomains {
		cause.MinDomains = f.constraint.MinDomains
	}
	return refused(cause)
}

func (*skewFilter) laterPodsCanSatisfy() bool { return true }

func (f *skewFilter) affectsOtherNodes() bool { return f.selectsItself != model.No }

func (f *skewFilter) selectsOtherPodSets() bool { return f.selectsOthers }

// minimum follows the lowest of some counts that change by one at a time.
type minimum struct {
	value int32
	// frequency says how many of the counts have each value.
	frequency []int32
}

func (m *minimum) add(count int32) {
	if m.frequency == nil || count < m.value {
		m.value = count
	}
	for int(count) >= len(m.frequency) {
		m.frequency = append(m.frequency, 0)
	}
	m.frequency[count]++
}

func (m *minimum) change(count int32, delta int) {
	m.frequency[count]--
	m.add(count + int32(delta))
	if m.frequency[m.value] == 0 {
		m.value++
	}
}

// NoTopologyKey means that the node lacks the label by which the pod is spread.
type NoTopologyKey struct{ Key string }

// RefusalKind implements reason.Cause.
func (NoTopologyKey) RefusalKind() reason.RefusalKind { return reason.RefusedTopologySpread }

// SkewTooLarge means that the node's domain has too many of the pods that a spread constraint selects.
type SkewTooLarge struct {
	TopologyKey string
	MaxSkew     int32
	// MinDomains is 0 unless the fleet has fewer domains than that.
	MinDomains int32
	Domain     string
	// Pods is the domain's count, and Lowest is that of the emptiest domain.
	Pods, Lowest int32
}

// RefusalKind implements reason.Cause.
func (SkewTooLarge) RefusalKind() reason.RefusalKind { return reason.RefusedTopologySpread }

// WithoutNodeDetails implements reason.NodeSpecific.
func (c SkewTooLarge) WithoutNodeDetails() reason.Cause {
	return SkewTooLarge{TopologyKey: c.TopologyKey, MaxSkew: c.MaxSkew, MinDomains: c.MinDomains}
}
