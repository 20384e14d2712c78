package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file has the soft rules that count pods.

// spreadScorer prefers the domains with the fewest pods that the ScheduleAnyway constraints select.
type spreadScorer struct {
	counts []*spreadCounts
	// most is no less than the sum of any node's counts.
	most int32
}

func newSpreadScorer(cluster *Cluster, pod *workload.PodSet) scorer {
	s := &spreadScorer{}
	for i, constraint := range pod.Spec.Spread {
		if constraint.ScheduleAnyway {
			counts := newSpreadCounts(cluster, pod, i)
			s.counts = append(s.counts, counts)
			s.most += slices.Max(append([]int32{0}, counts.possible...))
		}
	}
	if s.counts == nil {
		return nil
	}
	return s
}

func (s *spreadScorer) Count(pod PlacedPod, delta int) {
	for _, counts := range s.counts {
		counts.add(pod.PodOnNode, counts.matchOn(pod.PodOnNode), delta)
		s.most += int32(max(0, delta))
	}
}

func (s *spreadScorer) score(node int) float64 {
	pods := int32(0)
	for _, counts := range s.counts {
		domain := counts.OfNode[node]
		if domain == index.NoDomain {
			return -float64(s.most + 1) // A node without the label comes last.
		}
		pods += counts.possible[domain]
	}
	return -float64(pods)
}

func (*spreadScorer) weight() float64 { return 2 }

// podAffinityScorer sums, for a node's domains, the weights of the preferred terms that
// join the pod to another pod there. The terms of both pods count, and anti-affinity subtracts.
type podAffinityScorer struct {
	cluster *Cluster
	pod     *model.Pod
	sums    []*domainSums
}

type domainSums struct {
	*index.Domains
	weights []int32
}

// weightOf returns what a term adds for each pod that it selects. Required affinity adds a little to other pods' scores.
func weightOf(term *model.AffinityTerm) int32 {
	switch {
	case term.Anti:
		return -term.Weight
	case term.Weight == 0:
		return 1
	}
	return term.Weight
}

func newPodAffinityScorer(cluster *Cluster, pod *workload.PodSet) scorer {
	s := &podAffinityScorer{cluster: cluster, pod: pod.Pod}
	applies := false
	for i := range pod.Pod.AffinityTerms {
		term := &pod.Pod.AffinityTerms[i]
		if term.Weight == 0 {
			continue
		}
		applies = true
		for _, other := range cluster.PodsMaybeSelected(&term.Pods) {
			s.add(term, other.Pod, other.Node, 1)
		}
	}
	for _, found := range cluster.TermsMaybeSelecting(pod.Pod) {
		s.add(found.Term, pod.Pod, found.Node, 1)
	}
	prefersPod := func(term model.AffinityTerm) bool {
		return term.Weight != 0 && term.Selects(pod.Pod, cluster.Objects) == model.Yes
	}
	for _, other := range cluster.RequestedWithAffinity {
		applies = applies || slices.ContainsFunc(other.AffinityTerms, prefersPod)
	}
	if !applies && s.sums == nil {
		return nil
	}
	return s
}

// add adds a term's weight to a node's domain, if the term selects a pod.
func (s *podAffinityScorer) add(term *model.AffinityTerm, selected *model.Pod, node, delta int) {
	if weightOf(term) == 0 || term.Selects(selected, s.cluster.Objects) != model.Yes {
		return
	}
	at := slices.IndexFunc(s.sums, func(sums *domainSums) bool { return sums.Key == term.TopologyKey })
	if at < 0 {
		at = len(s.sums)
		domains := s.cluster.Domains(term.TopologyKey)
		s.sums = append(s.sums, &domainSums{Domains: domains, weights: make([]int32, len(domains.Values))})
	}
	if domain := s.sums[at].OfNode[node]; domain != index.NoDomain {
		s.sums[at].weights[domain] += weightOf(term) * int32(delta)
	}
}

func (s *podAffinityScorer) Count(other PlacedPod, delta int) {
	for i := range s.pod.AffinityTerms {
		if term := &s.pod.AffinityTerms[i]; term.Weight != 0 {
			s.add(term, other.Pod, other.Node, delta)
		}
	}
	for i := range other.AffinityTerms {
		s.add(&other.AffinityTerms[i], s.pod, other.Node, delta)
	}
}

func (s *podAffinityScorer) score(node int) float64 {
	sum := int32(0)
	for _, sums := range s.sums {
		if domain := sums.OfNode[node]; domain != index.NoDomain {
			sum += sums.weights[domain]
		}
	}
	return float64(sum)
}

func (*podAffinityScorer) weight() float64 { return 2 }
