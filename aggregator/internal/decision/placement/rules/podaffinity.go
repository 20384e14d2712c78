package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// PodAffinity refuses a node unless each of the pod's required affinity terms finds a pod in the node's domain.
// Only a pod that all of the terms select counts. While there is none, a pod that its own terms select may go anywhere.
type PodAffinity struct{}

// PreFilter applies to a pod that has required affinity, and that the scheduler places.
func (PodAffinity) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	f := &podAffinityFilter{objects: cluster.Objects}
	for i := range pod.Pod.AffinityTerms {
		if term := &pod.Pod.AffinityTerms[i]; term.IsRequiredAffinity() {
			f.terms = append(f.terms, term)
			f.counts = append(f.counts, newDomainCounts(cluster, term.TopologyKey))
		}
	}
	if f.terms == nil || namesNode(pod) {
		return nil
	}
	f.selectsItself = f.selects(pod.Pod)
	f.selectsOthers = cluster.selectsOtherPodSet(pod, f.selects)
	for _, other := range cluster.PodsMaybeSelected(&f.terms[0].Pods) {
		f.Count(PlacedPod{PodOnNode: other}, 1)
	}
	return f
}

type podAffinityFilter struct {
	objects *kubeobject.Store
	terms   []*model.AffinityTerm
	// counts has one entry for each term.
	counts        []*domainCounts
	last          lastMatch
	selectsItself model.Match
	selectsOthers bool
	// sure, terminating and unsure divide all of the selected pods in the fleet.
	sure, terminating, unsure int
}

func (f *podAffinityFilter) selects(pod *model.Pod) model.Match {
	match := model.Yes
	for _, term := range f.terms {
		match = min(match, term.Selects(pod, f.objects))
	}
	return match
}

func (f *podAffinityFilter) Count(pod PlacedPod, delta int) {
	match := f.last.of(pod.Pod, f.selects)
	inAnyDomain := slices.ContainsFunc(f.counts, func(c *domainCounts) bool { return c.OfNode[pod.Node] != index.NoDomain })
	if match == model.No || !inAnyDomain {
		return
	}
	switch {
	case match == model.Maybe || pod.NominatedNode != "" || pod.Held:
		f.unsure += delta
		match = model.Maybe
	case pod.Fate == model.Terminating:
		f.terminating += delta
		match = model.Maybe
	default:
		f.sure += delta
	}
	for _, counts := range f.counts {
		counts.add(pod.PodOnNode, match, delta)
	}
}

func (f *podAffinityFilter) verdictAt(node int) reason.Verdict {
	surelyFound := true
	possiblyFound := true
	for _, counts := range f.counts {
		domain := counts.OfNode[node]
		if domain == index.NoDomain && counts.domainUnknown(node) {
			return reason.MayFail
		}
		if domain == index.NoDomain {
			return reason.NoFit
		}
		surelyFound = surelyFound && counts.sure[domain] > 0
		possiblyFound = possiblyFound && counts.possible[domain] > 0
	}
	mayBeFirst := f.selectsItself != model.No && f.sure == 0
	isFirstOnceOthersEnd := f.selectsItself == model.Yes && f.sure == 0 && f.unsure == 0
	switch {
	case surelyFound, isFirstOnceOthersEnd && (possiblyFound || f.terminating == 0):
		return reason.Fits
	case possiblyFound, mayBeFirst:
		return reason.MayFail
	}
	return reason.NoFit
}

func (f *podAffinityFilter) Filter(info NodeInfo) Result {
	verdict := f.verdictAt(info.Number)
	if verdict == reason.Fits {
		return Result{}
	}
	// The first term that is not surely met is the one to name.
	at := slices.IndexFunc(f.counts, func(c *domainCounts) bool {
		domain := c.OfNode[info.Number]
		return domain == index.NoDomain || c.sure[domain] == 0
	})
	counts := f.counts[at]
	domain := counts.OfNode[info.Number]
	switch {
	case verdict == reason.NoFit:
		return refused(AffinityNotMet{Selector: f.terms[at].Pods.String(), TopologyKey: counts.Key, NoneAnywhere: f.sure == 0})
	case domain == index.NoDomain:
		return doubted(LabelUnknown{Key: counts.Key})
	}
	return mayCount("pod affinity", cmp.Or(counts.example[domain], cmp.Or(counts.example...)))
}

func (f *podAffinityFilter) laterPodsCanSatisfy() bool { return f.selectsOthers }

func (f *podAffinityFilter) selectsOtherPodSets() bool { return f.selectsOthers }

// affectsOtherNodes is false although the first replica decides the domain of the others, because choices covers that.
func (*podAffinityFilter) affectsOtherNodes() bool { return false }

// choices returns the domains that the first pod of a group may choose from.
func (f *podAffinityFilter) choices() []Choice {
	if f.selectsItself == model.No || f.sure > 0 {
		return nil
	}
	choice := Choice{Doubt: FirstReplicaDecides{TopologyKey: f.counts[0].Key}}
	placeOf := map[string]int{}
	for node := range f.counts[0].OfNode {
		if f.verdictAt(node) == reason.NoFit {
			continue
		}
		var numbers []string
		for _, counts := range f.counts {
			numbers = append(numbers, strconv.Itoa(int(counts.OfNode[node])))
		}
		domains := strings.Join(numbers, " ")
		if _, known := placeOf[domains]; !known {
			placeOf[domains] = len(choice.Places)
			choice.Places = append(choice.Places, nil)
		}
		choice.Places[placeOf[domains]] = append(choice.Places[placeOf[domains]], uint32(node))
	}
	if choice.Places == nil {
		return nil
	}
	return []Choice{choice}
}

// AffinityNotMet means that the node's domain has no pod that the pod's required affinity selects.
type AffinityNotMet struct {
	Selector, TopologyKey string
	// NoneAnywhere is set when no node has such a pod.
	NoneAnywhere bool
}

// RefusalKind implements reason.Cause.
func (AffinityNotMet) RefusalKind() reason.RefusalKind { return reason.RefusedPodAffinity }

// FirstReplicaDecides means that the replicas must share a domain, and only some domains have room for all of them.
type FirstReplicaDecides struct{ TopologyKey string }

// DoubtKind implements reason.Doubt.
func (FirstReplicaDecides) DoubtKind() reason.DoubtKind { return reason.DoubtClusterChoice }
