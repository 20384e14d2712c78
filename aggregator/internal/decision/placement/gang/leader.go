package gang

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Leader is a member of the gang whose size differs from that of the workers.
type Leader struct {
	// Capacity is above 0 for each leaf that can take the leader.
	Capacity []int32
	// Beside returns a leaf's capacity for workers once it has the leader.
	Beside func(leaf int32) int32
}

// stepsPerLeaf is the number of steps, for each leaf, that setting up one more search costs.
const stepsPerLeaf = 4

// SolveWithLeader is like Solve, for a problem whose Size counts a leader that has no leaf yet. It also returns the leader's
// leaf. It tries the leader on each leaf, except where the workers alone would do no better than the best so far.
func SolveWithLeader(p Problem, leader Leader, steps *budget.Steps) (best Solution, bestLeaf int32) {
	ls := newLeaderSearch(p, steps)
	workers := ls.solveWorkersIn(Place{})
	if workers.Shares == nil {
		return workers.Solution, Unplaced
	}
	// Leaves without pinned members give the same score if they are of the same kind.
	type leafKind struct{ parent, capacity, besideLeader int32 }
	tried := map[leafKind]bool{}
	capacity := slices.Clone(p.Capacity)
	var bestScore []int
	for _, leaf := range nearestFirst(p.Tree, leader.Capacity, workers.Shares) {
		if p.Stop != nil && p.Stop() {
			return best, bestLeaf
		}
		if ls.cannotImprove(leaf, bestScore, 0) {
			continue
		}
		kind := leafKind{
			parent:       p.Tree.Nodes()[leaf].Parent,
			capacity:     capacity[leaf],
			besideLeader: leader.Beside(leaf),
		}
		_, pinned := slices.BinarySearchFunc(p.Pinned, leaf, byUnit)
		if !pinned {
			if tried[kind] {
				continue
			}
			// A leader that leaves no capacity for workers adds one node to the placement.
			if kind.besideLeader == 0 && ls.cannotImprove(leaf, bestScore, 1) {
				continue
			}
			tried[kind] = true
		}

		capacity[leaf] = kind.besideLeader
		withLeader := p
		withLeader.Capacity = capacity
		withLeader.Leader = &leaf
		withLeader.Pinned = append(slices.Clip(p.Pinned), Share{leaf, 1})
		found := ls.solve(withLeader)
		capacity[leaf] = kind.capacity

		better := bestScore == nil || slices.Compare(found.score, bestScore) < 0
		if found.Shares != nil && better {
			best.Shares = found.Shares
			bestLeaf = leaf
			bestScore = found.score
		}
		if steps.Exhausted() {
			break
		}
	}
	best.Proved = !steps.Exhausted()
	return best, bestLeaf
}

// leaderSearch looks for the leader's leaf. It caches the best placement of the workers alone within each unit.
type leaderSearch struct {
	Problem
	steps *budget.Steps
	// capacityBefore[leaf] is the total capacity of the leaves before that leaf.
	capacityBefore []int
	workersIn      map[Place]scoredSolution
}

// scoredSolution is a solution with its score, of which lower is better. The score lists the objective of each level,
// and then the capacity of the used units of each level above the nodes.
type scoredSolution struct {
	Solution
	score []int
}

func newLeaderSearch(p Problem, steps *budget.Steps) *leaderSearch {
	ls := &leaderSearch{
		Problem:        p,
		steps:          steps,
		capacityBefore: make([]int, len(p.Capacity)+1),
		workersIn:      map[Place]scoredSolution{},
	}
	for leaf, capacity := range p.Capacity {
		ls.capacityBefore[leaf+1] = ls.capacityBefore[leaf] + int(capacity)
	}
	return ls
}

func (ls *leaderSearch) solve(p Problem) scoredSolution {
	ls.steps.SpendMany(stepsPerLeaf * len(p.Capacity))
	scored := scoredSolution{Solution: Solve(p, ls.steps)}
	scored.score = p.Objective(scored.Shares)
	for depth, shares := range Spans(p.Tree, scored.Shares)[1:len(p.Rules)] {
		capacity := 0
		for _, s := range shares {
			u := &p.Tree.Units[depth+1][s.Unit]
			capacity += ls.capacityBefore[u.EndLeaf] - ls.capacityBefore[u.FirstLeaf]
		}
		scored.score = append(scored.score, capacity)
	}
	return scored
}

// solveWorkersIn returns the best placement of the workers alone within one unit. It keeps only the rules that still
// hold without the leader.
func (ls *leaderSearch) solveWorkersIn(at Place) scoredSolution {
	scored, known := ls.workersIn[at]
	if known {
		return scored
	}
	unit := &ls.Tree.Units[at.Depth][at.Unit]
	p := ls.Problem
	p.Size--
	p.Capacity = make([]int32, len(p.Capacity))
	copy(p.Capacity[unit.FirstLeaf:unit.EndLeaf], ls.Capacity[unit.FirstLeaf:])
	p.Rules = slices.Clone(p.Rules)
	for i, r := range p.Rules {
		p.Rules[i] = Rule{Spread: r.Spread, One: r.One, Max: r.Max, Slice: r.Slice}
	}
	scored = ls.solve(p)
	ls.workersIn[at] = scored
	return scored
}

// cannotImprove reports whether no placement with the leader on a leaf can beat bestScore, which may be nil.
// extraNodes is the number of nodes that the leader is known to add to those of the workers.
func (ls *leaderSearch) cannotImprove(leaf int32, bestScore []int, extraNodes int) bool {
	// To win, a placement must lie in one unit for as many levels as the best placement does.
	depth := 0
	for depth < len(ls.Rules)-1 {
		rule := ls.Rules[depth]
		bestIsInOneUnit := bestScore != nil && !rule.Spread && bestScore[depth] == 1
		if !rule.One && !bestIsInOneUnit {
			break
		}
		depth++
	}
	workers := ls.solveWorkersIn(ancestor(ls.Tree, leaf, depth))
	switch {
	case !workers.Proved:
		return false
	case workers.Shares == nil:
		return true
	case bestScore == nil:
		return false
	}
	lowerBound := slices.Clone(workers.score)
	lowerBound[len(ls.Rules)-1] += extraNodes
	return slices.Compare(lowerBound, bestScore) >= 0
}

// nearestFirst returns the leaves that have capacity. Those that share the lowest unit with a used leaf come first,
// and among those the ones with the least capacity.
func nearestFirst(t *network.Tree, capacity []int32, used []Share) (leaves []int32) {
	sharedDepth := make([]int, len(capacity))
	for depth, shares := range Spans(t, used) {
		for _, s := range shares {
			for leaf := t.Units[depth][s.Unit].FirstLeaf; leaf < t.Units[depth][s.Unit].EndLeaf; leaf++ {
				sharedDepth[leaf] = depth
			}
		}
	}
	for leaf, n := range capacity {
		if n > 0 {
			leaves = append(leaves, int32(leaf))
		}
	}
	slices.SortStableFunc(leaves, func(a, b int32) int { return cmp.Or(sharedDepth[b]-sharedDepth[a], int(capacity[a]-capacity[b])) })
	return leaves
}
