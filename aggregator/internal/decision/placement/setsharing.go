package placement

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file has the two halves of a setSearch: what one node takes, and how the nodes add up.

// podCounts has a number of pods for each set of a search.
type podCounts []int

// podMixesOn returns each combination of pods that a node takes. The last set has as many pods as fit beside the others.
func (s *setSearch) podMixesOn(number int) []podCounts {
	if known, found := s.choices[number]; found {
		return known
	}
	row := s.fleet.RowAt(number)
	node := s.candidate(row.Name, row.Node)
	key := s.nodeKey(node)
	choices, found := s.podMixesByKey[key]
	if !found || key == "" {
		choices = s.appendPodMixes(nil, node, nil)
		s.podMixesByKey[key] = choices
	}
	s.choices[number] = choices
	return choices
}

// nodeKey is equal for nodes that take the same combinations. It is empty for a node that must be asked on its own.
func (s *setSearch) nodeKey(node *candidateNode) string {
	if node.Stale || len(node.Assumed) > 0 {
		return ""
	}
	key := fmt.Append(nil, node.Node.KubeletSignature, node.Node.DeviceSignature, node.Kubelet.Totals)
	for _, set := range s.sets {
		if set.pod.filters.Counts() || !s.canShareDecisions(set.pod) {
			return ""
		}
		key = fmt.Append(key, " ", set.pod.filters.Filter(node.NodeInfo).Verdict())
	}
	return string(key)
}

// appendPodMixes appends the combinations that begin with some counts. node has those pods on it.
func (s *setSearch) appendPodMixes(choices []podCounts, node *candidateNode, counts podCounts) []podCounts {
	set := s.sets[len(counts)]
	isLastSet := len(counts) == len(s.sets)-1
	var placed []rules.PlacedPod
	for {
		withSet := append(slices.Clip(counts), len(placed))
		if !isLastSet {
			choices = s.appendPodMixes(choices, node, withSet)
		}
		var next *candidateNode
		if len(placed) < set.count {
			next = s.withOneMore(node, set.pod)
		}
		if next == nil && isLastSet {
			choices = append(choices, withSet)
		}
		if next == nil {
			break
		}
		node = next
		placed = append(placed, set.pod.filters.Place(node.Number))
		s.countInAllSets(placed[len(placed)-1], 1)
	}
	for _, pod := range slices.Backward(placed) {
		s.countInAllSets(pod, -1)
	}
	return choices
}

func (s *setSearch) countInAllSets(pod rules.PlacedPod, delta int) {
	for _, set := range s.sets {
		set.pod.filters.Count(pod, delta)
	}
}

// withOneMore returns the node with another pod on it, or nil if the node does not take the pod.
func (s *setSearch) withOneMore(node *candidateNode, pod *podInfo) *candidateNode {
	s.budget.admissions--
	if s.budget.isExhausted() || s.ctx.Err() != nil {
		return nil
	}
	decision := node.filter(pod, s.clusterResources, morePodsFollow)
	if s.certainty.allowed(decision.Verdict) {
		return node.assume(pod, decision)
	}
	refusedByLayout := decision.Verdict == reason.NoFit && node.orderMatters(pod) && decision.Refusals[0].DependsOnLayout()
	if refusedByLayout || decision.Unproven {
		s.isIncomplete = true
	}
	return nil
}

// partialPlacement is one way to place some pods on the nodes so far. It names the last of those nodes that got any.
type partialPlacement struct {
	// lastSetPods counts the pods of the last set.
	lastSetPods int
	node        int
	counts      podCounts
	earlier     *partialPlacement
}

// share returns the pods for each node so that every set is placed on the nodes that it is allowed, or nil.
//
// The method is dynamic programming over the nodes. A combination says how many pods of each set, other than the last set,
// have a node so far. For each combination, best keeps the placement that has the most pods of the last set.
// A combination's index in best is a mixed-radix number, with one digit from 0 to the set's count for each set.
func (s *setSearch) share(allowed []*index.NodeSet) map[int]podCounts {
	last := len(s.sets) - 1
	combinations := 1
	for _, set := range s.sets[:last] {
		combinations *= set.count + 1
		if combinations > s.budget.steps {
			s.isIncomplete = true
			return nil
		}
	}
	nodes := s.fleet.EmptySet()
	for _, some := range allowed {
		nodes.InPlaceUnion(some)
	}

	best := make([]*partialPlacement, combinations)
	best[0] = &partialPlacement{}
	for number := range nodes.EachSet() {
		before := slices.Clone(best)
		for _, counts := range s.podMixesOn(int(number)) {
			if usable := onlyAllowed(counts, allowed, number); usable != nil {
				s.addNode(best, before, int(number), usable)
			}
		}
		if s.budget.isExhausted() || s.ctx.Err() != nil {
			return nil
		}
		if whole := best[combinations-1]; whole != nil && whole.lastSetPods >= s.sets[last].count {
			return whole.byNode()
		}
	}
	return nil
}

// onlyAllowed returns nil for counts that put a set on a node that it may not use. The last set's pods are just left out.
func onlyAllowed(counts podCounts, allowed []*index.NodeSet, node uint) podCounts {
	last := len(counts) - 1
	for set, count := range counts[:last] {
		if count > 0 && !allowed[set].Test(node) {
			return nil
		}
	}
	if !allowed[last].Test(node) {
		return append(slices.Clip(counts[:last]), 0)
	}
	return counts
}

// addNode extends each way in before by some pods on one more node, and keeps it in best if it is better.
func (s *setSearch) addNode(best, before []*partialPlacement, node int, counts podCounts) {
	last := len(counts) - 1
	s.budget.steps -= len(before)
	for combination, earlier := range before {
		if earlier == nil {
			continue
		}
		next, isPossible := s.combinationWith(combination, counts[:last])
		lastSetPods := min(earlier.lastSetPods+counts[last], s.sets[last].count)
		if isPossible && (best[next] == nil || best[next].lastSetPods < lastSetPods) {
			best[next] = &partialPlacement{lastSetPods: lastSetPods, node: node, counts: counts, earlier: earlier}
		}
	}
}

// combinationWith adds pods to a combination. It reports false if some set would have too many.
func (s *setSearch) combinationWith(combination int, counts podCounts) (next int, isPossible bool) {
	weight := 1
	for set, count := range counts {
		base := s.sets[set].count + 1
		if combination/weight%base+count >= base {
			return 0, false
		}
		next += count * weight
		weight *= base
	}
	return combination + next, true
}

func (share *partialPlacement) byNode() map[int]podCounts {
	byNode := map[int]podCounts{}
	for ; share.earlier != nil; share = share.earlier {
		byNode[share.node] = share.counts
	}
	return byNode
}
