package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file has the soft rules, which only rank the nodes that a pod may go to.

// fullPreference is the score of the node that a pod prefers most.
const fullPreference = 100

// scorer is one soft rule, prepared for one pod.
type scorer interface {
	// score is higher for a better node. Its scale does not matter.
	score(node int) float64
	// weight is the rule's share among the soft rules, which is that of the scheduler's default profile.
	weight() float64
	Count(pod PlacedPod, delta int)
}

func preScore(cluster *Cluster, pod *workload.PodSet) []scorer {
	if namesNode(pod) {
		return nil
	}
	scorers := []scorer{
		newTaintScorer(cluster, pod),
		newNodeAffinityScorer(cluster, pod),
		newSpreadScorer(cluster, pod),
		newPodAffinityScorer(cluster, pod),
	}
	return slices.DeleteFunc(scorers, func(s scorer) bool { return s == nil })
}

// HasPreferences reports whether any soft rule applies to the pod.
func (f *Filters) HasPreferences() bool { return len(f.scorers) > 0 }

// Preferences scores some nodes against each other, from 0 to 100. Each rule's scores are scaled to that range before they are weighed.
func (f *Filters) Preferences(nodes []int) []float64 {
	preferences := make([]float64, len(nodes))
	scores := make([]float64, len(nodes))
	weights := 0.0
	for _, s := range f.scorers {
		weights += s.weight()
	}
	for _, s := range f.scorers {
		for i, node := range nodes {
			scores[i] = s.score(node)
		}
		lowest := slices.Min(scores)
		span := slices.Max(scores) - lowest
		for i, score := range scores {
			share := 1.0
			if span > 0 {
				share = (score - lowest) / span
			}
			preferences[i] += fullPreference * share * s.weight() / weights
		}
	}
	return preferences
}

// fixedScorer has scores that no placed pod changes.
type fixedScorer struct {
	scores     []float64
	ruleWeight float64
}

func (s *fixedScorer) score(node int) float64 { return s.scores[node] }
func (s *fixedScorer) weight() float64        { return s.ruleWeight }
func (*fixedScorer) Count(PlacedPod, int)     {}

// newTaintScorer prefers the nodes with the fewest PreferNoSchedule taints that the pod does not tolerate.
func newTaintScorer(cluster *Cluster, pod *workload.PodSet) scorer {
	discourages := func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule && !pod.Tolerates(taint)
	}
	tainted := cluster.WithTaint(discourages)
	if tainted.None() {
		return nil
	}
	s := &fixedScorer{scores: make([]float64, cluster.Len()), ruleWeight: 3}
	for row := range cluster.RowsIn(tainted) {
		for _, taint := range row.Node.Taints {
			if discourages(taint) {
				s.scores[row.Number]--
			}
		}
	}
	return s
}

// newNodeAffinityScorer sums the weights of the preferred terms that a node matches.
func newNodeAffinityScorer(cluster *Cluster, pod *workload.PodSet) scorer {
	if len(pod.Spec.PreferredNodeAffinity) == 0 {
		return nil
	}
	s := &fixedScorer{scores: make([]float64, cluster.Len()), ruleWeight: 2}
	for _, term := range pod.Spec.PreferredNodeAffinity {
		for node := range matchingNodes(cluster.Index, term.Preference).EachSet() {
			s.scores[node] += float64(term.Weight)
		}
	}
	return s
}

func matchingNodes(nodes *index.Index, term corev1.NodeSelectorTerm) *index.NodeSet {
	if len(term.MatchFields) == 0 {
		return surelyMatching(nodes, term)
	}
	matching := nodes.EmptySet()
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	for row := range nodes.Rows() {
		matches, _ := selector.Match(nodeObject(row.Name, row.Node.Labels)) // A malformed term matches no node.
		matching.SetTo(uint(row.Number), matches)
	}
	return matching
}
