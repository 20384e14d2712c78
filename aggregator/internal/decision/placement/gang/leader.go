package gang

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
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

// leaderSearch looks for the leader's leaf.
type leaderSearch struct {
	Problem
	leader Leader
	steps  *budget.Steps
	// workers is the problem of the workers alone. workersIn has its best placement within some units.
	workers   *bounds
	workersIn map[Place]scoredSolution
	tried     map[leafKind]bool
	// best has no score until a placement has been found.
	best     scoredSolution
	bestLeaf int32
}

// leafKind is equal for leaves without pinned members on which the leader gives the same score.
type leafKind struct{ parent, capacity, besideLeader int32 }

// scoredSolution is a solution with its score, of which lower is better. The score lists the objective of each level,
// and then the capacity of the used units of each level above the nodes.
type scoredSolution struct {
	Solution
	score []int
}

// SolveWithLeader is like Solve, for a problem whose Size counts a leader that has no leaf yet. It also returns the leader's
// leaf. It tries the leader on each leaf, except where the workers alone would do no better than the best so far.
// The leaves that share the lowest unit with the workers' own best placement come first.
func SolveWithLeader(p Problem, leader Leader, steps *budget.Steps) (best Solution, bestLeaf int32) {
	ls := &leaderSearch{
		Problem:   p,
		leader:    leader,
		steps:     steps,
		workers:   newBounds(withoutLeader(p)),
		workersIn: map[Place]scoredSolution{},
		tried:     map[leafKind]bool{},
	}
	workers := ls.solveWorkersIn(Place{})
	if workers.Shares == nil {
		return workers.Solution, Unplaced
	}
	ls.Capacity = slices.Clone(p.Capacity)
	seen := make([]bool, len(p.Capacity))
	for depth, used := range slices.Backward(Spans(p.Tree, workers.Shares)) {
		if workers.Proved && slices.Equal(ls.best.score, workers.score) {
			break
		}
		for _, leaves := range ls.unseenLeaves(depth, used, seen) {
			if ls.cannotImprove(leaves[0], noLimit) {
				continue
			}
			slices.SortStableFunc(leaves, func(a, b int32) int { return int(leader.Capacity[a] - leader.Capacity[b]) })
			for _, leaf := range leaves {
				if steps.Exhausted() || p.Stop != nil && p.Stop() {
					return Solution{Shares: ls.best.Shares}, ls.bestLeaf
				}
				ls.tryLeaf(leaf)
			}
		}
	}
	return Solution{Shares: ls.best.Shares, Proved: !steps.Exhausted()}, ls.bestLeaf
}

// withoutLeader returns the problem of the workers alone. It keeps only the rules that still hold for them.
func withoutLeader(p Problem) Problem {
	p.Size--
	p.Rules = slices.Clone(p.Rules)
	for i, r := range p.Rules {
		p.Rules[i] = Rule{Spread: r.Spread, One: r.One, Max: r.Max, Slice: r.Slice}
	}
	return p
}

// unseenLeaves returns the unseen leaves of some units that can take the leader, grouped by their parents.
// The groups in the tightest units come first, since a placement there rules out most of the others.
func (ls *leaderSearch) unseenLeaves(depth int, units []Share, seen []bool) (groups [][]int32) {
	nodes := ls.Tree.Nodes()
	for _, share := range units {
		unit := &ls.Tree.Units[depth][share.Unit]
		leaves := make([]int32, 0, unit.EndLeaf-unit.FirstLeaf)
		for leaf := unit.FirstLeaf; leaf < unit.EndLeaf; leaf++ {
			if !seen[leaf] && ls.leader.Capacity[leaf] > 0 {
				leaves = append(leaves, leaf)
			}
			seen[leaf] = true
			endsGroup := leaf+1 == unit.EndLeaf || nodes[leaf+1].Parent != nodes[leaf].Parent
			if endsGroup && len(leaves) > 0 {
				groups = append(groups, leaves)
				leaves = leaves[len(leaves):]
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b []int32) int { return ls.compareAncestors(a[0], b[0]) })
	return groups
}

// compareAncestors orders two leaves by the capacity of the units that they lie in, from the top level down.
func (ls *leaderSearch) compareAncestors(a, b int32) int {
	for depth := 1; depth < len(ls.Rules); depth++ {
		capacity := ls.workers.capacity[depth]
		order := cmp.Compare(capacity[ancestor(ls.Tree, a, depth).Unit], capacity[ancestor(ls.Tree, b, depth).Unit])
		if order != 0 {
			return order
		}
	}
	return 0
}

// tryLeaf solves the problem with the leader on a leaf, unless that cannot improve the score.
func (ls *leaderSearch) tryLeaf(leaf int32) {
	if ls.cannotImprove(leaf, noLimit) {
		return
	}
	kind := leafKind{
		parent:       ls.Tree.Nodes()[leaf].Parent,
		capacity:     ls.Capacity[leaf],
		besideLeader: ls.leader.Beside(leaf),
	}
	if ls.workers.pinnedIn(ls.workers.leafDepth, leaf) == 0 {
		if ls.tried[kind] || ls.cannotImprove(leaf, int(kind.besideLeader)) {
			return
		}
		ls.tried[kind] = true
	}

	withLeader := ls.Problem
	withLeader.Leader = &leaf
	withLeader.Pinned = append(slices.Clip(ls.Pinned), Share{leaf, 1})
	ls.steps.SpendMany(stepsPerLeaf * len(ls.Capacity))
	ls.Capacity[leaf] = kind.besideLeader
	found := ls.scored(Solve(withLeader, ls.steps))
	ls.Capacity[leaf] = kind.capacity

	isBetter := ls.best.score == nil || slices.Compare(found.score, ls.best.score) < 0
	if found.Shares != nil && isBetter {
		ls.best = found
		ls.bestLeaf = leaf
	}
}

func (ls *leaderSearch) scored(solution Solution) scoredSolution {
	if solution.Shares == nil {
		return scoredSolution{Solution: solution}
	}
	score := ls.Objective(solution.Shares)
	for depth, shares := range Spans(ls.Tree, solution.Shares)[1:len(ls.Rules)] {
		capacity := 0
		for _, s := range shares {
			capacity += int(ls.workers.capacity[depth+1][s.Unit])
		}
		score = append(score, capacity)
	}
	return scoredSolution{Solution: solution, score: score}
}

// solveWorkersIn returns the best placement of the workers alone within one unit.
func (ls *leaderSearch) solveWorkersIn(at Place) scoredSolution {
	scored, known := ls.workersIn[at]
	if !known {
		scored = ls.scored(ls.workers.solve(at, ls.workers.Size, ls.steps))
		ls.workersIn[at] = scored
	}
	return scored
}

// cannotImprove reports whether no placement with the leader on a leaf can beat the best so far, if at most so many workers fit beside the leader.
func (ls *leaderSearch) cannotImprove(leaf int32, besideLeader int) bool {
	// To win, a placement must lie in one unit for as many levels as the best placement does.
	nodeLevel := len(ls.Rules) - 1
	depth := 0
	for depth < nodeLevel {
		rule := ls.Rules[depth]
		bestIsInOneUnit := ls.best.score != nil && !rule.Spread && ls.best.score[depth] == 1
		if !rule.One && !bestIsInOneUnit {
			break
		}
		depth++
	}
	if ls.losesOnCapacity(leaf, depth) {
		return true
	}
	workers := ls.solveWorkersIn(ancestor(ls.Tree, leaf, depth))
	switch {
	case !workers.Proved:
		return false
	case workers.Shares == nil:
		return true
	case ls.best.score == nil:
		return false
	}

	lowerBound := workers.score
	switch {
	case besideLeader == 0:
		// A leader that leaves no capacity for workers adds one node to the placement.
		lowerBound = slices.Clone(lowerBound)
		lowerBound[nodeLevel]++
	case depth == nodeLevel && besideLeader < ls.workers.Size:
		// Within one parent of leaves, only the number of nodes can differ. The other workers need nodes of their own.
		otherNodes := (ls.workers.Size - besideLeader + ls.workers.largestLeaf - 1) / ls.workers.largestLeaf
		lowerBound = slices.Clone(lowerBound)
		lowerBound[nodeLevel] = max(lowerBound[nodeLevel], 1+otherNodes)
	}
	return slices.Compare(lowerBound, ls.best.score) >= 0
}

// losesOnCapacity reports whether the best placement has an objective that none can beat, and lies in
// tighter units than a leaf's ancestors down to a depth. It saves solving the problem in most units.
func (ls *leaderSearch) losesOnCapacity(leaf int32, depth int) bool {
	levels := len(ls.Rules)
	anywhere := ls.workersIn[Place{}]
	if ls.best.score == nil || !anywhere.Proved || !slices.Equal(ls.best.score[:levels], anywhere.score[:levels]) {
		return false
	}
	for level, best := range ls.best.score[levels:][:depth] {
		at := ancestor(ls.Tree, leaf, level+1)
		if own := int(ls.workers.capacity[at.Depth][at.Unit]); own != best {
			return own > best
		}
	}
	return depth == levels-1
}
