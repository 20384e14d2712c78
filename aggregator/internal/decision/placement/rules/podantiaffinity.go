package rules

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// PodAntiAffinity refuses a node whose domain has a pod that the pod's required anti-affinity
// selects, or a pod whose own required anti-affinity selects the pod.
type PodAntiAffinity struct{}

// PreFilter applies to a pod that the scheduler places. It returns a filter for each of the pod's
// terms, and one for each topology key of the other pods' terms that may select the pod.
func (PodAntiAffinity) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	if namesNode(pod) {
		return nil
	}
	return antiAffinityFilters(cluster, pod, func(*model.Pod) bool { return true })
}

// AntiAffinityOfHeldPods returns the filters of this rule alone. They count only the pods that holds keep room for.
func AntiAffinityOfHeldPods(cluster *Cluster, pod *workload.PodSet) *Filters {
	filters := &Filters{cluster: cluster, pod: pod}
	filters.add(antiAffinityFilters(cluster, pod, func(other *model.Pod) bool { return other.Held && other.UID == "" }))
	return filters
}

// antiAffinityFilters takes a test for the fleet's pods that count.
func antiAffinityFilters(cluster *Cluster, pod *workload.PodSet, counts func(*model.Pod) bool) Filter {
	var filters filterList
	for i := range pod.Pod.AffinityTerms {
		if term := &pod.Pod.AffinityTerms[i]; term.IsRequiredAntiAffinity() {
			filters = append(filters, newOwnTermFilter(cluster, pod, term, counts))
		}
	}
	return append(filters, filtersForOthersTerms(cluster, pod, counts)...).asFilter()
}

// antiAffinityFilter refuses the domains that have a pod that conflicts with the new pod.
type antiAffinityFilter struct {
	counts    *domainCounts
	conflicts func(*model.Pod) model.Match
	last      lastMatch
	// ownTerm is set when the anti-affinity is the new pod's.
	ownTerm bool
	// conflictsWithItself is set when the new pod's replicas may conflict with each other.
	conflictsWithItself bool
}

func newOwnTermFilter(cluster *Cluster, pod *workload.PodSet, term *model.AffinityTerm, counts func(*model.Pod) bool) *antiAffinityFilter {
	f := &antiAffinityFilter{counts: newDomainCounts(cluster, term.TopologyKey), ownTerm: true}
	f.conflicts = func(other *model.Pod) model.Match { return term.Selects(other, cluster.Objects) }
	f.conflictsWithItself = f.conflicts(pod.Pod) != model.No
	for _, other := range cluster.PodsMaybeSelected(&term.Pods) {
		if counts(other.Pod) {
			f.Count(PlacedPod{PodOnNode: other}, 1)
		}
	}
	return f
}

func filtersForOthersTerms(cluster *Cluster, pod *workload.PodSet, counts func(*model.Pod) bool) filterList {
	var filters filterList
	byKey := map[string]*antiAffinityFilter{}
	filterFor := func(term *model.AffinityTerm) *antiAffinityFilter {
		if !term.IsRequiredAntiAffinity() || term.Selects(pod.Pod, cluster.Objects) == model.No {
			return nil
		}
		if byKey[term.TopologyKey] == nil {
			byKey[term.TopologyKey] = newOthersTermsFilter(cluster, pod, term.TopologyKey)
			filters = append(filters, byKey[term.TopologyKey])
		}
		return byKey[term.TopologyKey]
	}
	// A pod with several such terms on one key counts once, so that evicting it takes it out again.
	type podUnderKey struct {
		index.PodOnNode
		filter *antiAffinityFilter
	}
	counted := map[podUnderKey]bool{}
	for _, found := range cluster.TermsMaybeSelecting(pod.Pod) {
		if !counts(found.Pod) {
			continue
		}
		key := podUnderKey{PodOnNode: found.PodOnNode, filter: filterFor(found.Term)}
		if key.filter == nil || counted[key] {
			continue
		}
		if len(found.AffinityTerms) > 1 {
			counted[key] = true
		}
		key.filter.Count(PlacedPod{PodOnNode: found.PodOnNode}, 1)
	}
	for _, other := range cluster.RequestedWithAffinity {
		for i := range other.AffinityTerms {
			if other != pod.Pod {
				filterFor(&other.AffinityTerms[i])
			}
		}
	}
	// The index's order differs from run to run.
	slices.SortFunc(filters, func(a, b Filter) int {
		return cmp.Compare(a.(*antiAffinityFilter).counts.Key, b.(*antiAffinityFilter).counts.Key)
	})
	return filters
}

func newOthersTermsFilter(cluster *Cluster, pod *workload.PodSet, key string) *antiAffinityFilter {
	conflicts := func(other *model.Pod) model.Match {
		match := model.No
		for i := range other.AffinityTerms {
			term := &other.AffinityTerms[i]
			// The pod's own terms have their own filters.
			if term.IsRequiredAntiAffinity() && term.TopologyKey == key && other != pod.Pod {
				match = max(match, term.Selects(pod.Pod, cluster.Objects))
			}
		}
		return match
	}
	return &antiAffinityFilter{counts: newDomainCounts(cluster, key), conflicts: conflicts}
}

func (f *antiAffinityFilter) Count(pod PlacedPod, delta int) {
	match := min(f.last.of(pod.Pod, f.conflicts), willBeOnNode(pod.Pod, f.counts.Domains))
	f.counts.add(pod.PodOnNode, match, delta)
}

func (f *antiAffinityFilter) verdictAt(node int) reason.Verdict {
	domain := f.counts.OfNode[node]
	switch {
	case domain == index.NoDomain && f.counts.domainUnknown(node):
		return reason.MayFail
	case domain == index.NoDomain || f.counts.possible[domain] == 0:
		return reason.Fits
	case f.counts.sure[domain] == 0:
		return reason.MayFail
	}
	return reason.NoFit
}

func (f *antiAffinityFilter) Filter(info NodeInfo) Result {
	verdict := f.verdictAt(info.Number)
	domain := f.counts.OfNode[info.Number]
	switch {
	case verdict == reason.Fits:
		return Result{}
	case domain == index.NoDomain:
		return doubted(LabelUnknown{Key: f.counts.Key})
	case verdict == reason.MayFail:
		return mayCount("pod anti-affinity", f.counts.example[domain])
	}
	return refused(AntiAffinityConflict{
		OwnTerm:     f.ownTerm,
		TopologyKey: f.counts.Key,
		Domain:      f.counts.Values[domain],
		Pod:         f.counts.example[domain].Name,
	})
}

func (*antiAffinityFilter) laterPodsCanSatisfy() bool { return false }

func (f *antiAffinityFilter) affectsOtherNodes() bool {
	return f.conflictsWithItself && !f.counts.AreNodes()
}

// AntiAffinityConflict means that required anti-affinity keeps the pod out of a domain that has another pod.
type AntiAffinityConflict struct {
	// OwnTerm is set when the anti-affinity is the new pod's, and not the other pod's.
	OwnTerm             bool
	TopologyKey, Domain string
	Pod                 string
}

// RefusalKind implements reason.Cause.
func (AntiAffinityConflict) RefusalKind() reason.RefusalKind { return reason.RefusedPodAntiAffinity }

// WithoutNodeDetails implements reason.NodeSpecific.
func (c AntiAffinityConflict) WithoutNodeDetails() reason.Cause {
	return AntiAffinityConflict{OwnTerm: c.OwnTerm, TopologyKey: c.TopologyKey}
}
