package placement

import (
	"context"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	// maxGangSteps bounds the time of each search for one gang, and bounds its memory to as many bytes.
	maxGangSteps = 200_000_000
	// maxGangRetries bounds how often a search is repeated without the nodes that broke a limit on latency or bandwidth.
	maxGangRetries = 32
)

// certainty says which facts a search may rest on.
type certainty int

const (
	// sure uses only what is known to hold.
	sure certainty = iota
	// possible also uses what is not known to fail.
	possible
)

// gangSearch is the search for one gang's place, among the pods that were placed before it.
type gangSearch struct {
	*planner
	gang    *podGang
	ctx     context.Context
	workers *leafCapacity
	// leader is nil unless the gang has a leader that differs from its workers and is not running yet.
	leader *leafCapacity
	// besideLeader has, by leaf, how many workers a node takes once it has taken the leader.
	besideLeader map[int32]nodeCapacity
	// workerLimits is nil, or has the most workers that each leaf may be given.
	workerLimits []int32
}

// foundPlace is the best place that was found. Its Shares are nil if none was found.
type foundPlace struct {
	gang.Solution
	// ranks has the leaves of the running members and of the leader.
	ranks gang.Ranks
	// breaksPodRules is set when places were found, and each broke the pods' own rules. mostUnderPodRules is then how many members those let start.
	breaksPodRules    bool
	mostUnderPodRules int
}

// newGangSearch counts what each node takes of the gang's pods. The caller must call releaseShapeTables when it is done.
func (p *planner) newGangSearch(ctx context.Context, g *podGang) (*gangSearch, error) {
	g = p.prefilterGang(g)
	workers, err := p.countLeavesCached(ctx, g, g.workers)
	if err != nil {
		return nil, err
	}
	s := &gangSearch{planner: p, gang: g, ctx: ctx, workers: workers}
	if g.uniform || g.ranks.Leaves[0] != gang.Unplaced {
		return s, nil
	}
	s.leader, err = p.countLeavesCached(ctx, g, g.leader)
	s.besideLeader = p.besideLeaderOf(g)
	return s, err
}

// releaseShapeTables gives the ShapeCache back what the search borrowed.
func (s *gangSearch) releaseShapeTables() {
	s.fleet.Shapes.giveBack(s.workers.table)
	if s.leader != nil {
		s.fleet.Shapes.giveBack(s.leader.table)
	}
}

func (s *gangSearch) candidateAt(leaf int32) *candidateNode {
	name := s.gang.nodeAt(leaf)
	return s.candidate(name, s.fleet.Get(name))
}

// bestAllowed returns the best place on the nodes that the planner is kept to. That place is optimal only if no other nodes have a better one.
func (s *gangSearch) bestAllowed() foundPlace {
	workerLimits := s.leafLimits(s.gang.workers)
	if workerLimits == nil {
		return s.bestUnderPodRules()
	}
	unlimited := s.best(s.gang.allRules())
	s.workerLimits = workerLimits
	s.workers = s.workers.atMost(workerLimits)
	if s.leader != nil {
		s.leader = s.leader.atMost(s.leafLimits(s.gang.leader))
	}
	found := s.bestUnderPodRules()
	if found.Shares != nil {
		found.Proved = unlimited.Proved && unlimited.Shares != nil && s.usesAsFewUnits(found, unlimited)
	}
	return found
}

// leafLimits returns the most copies of one of the gang's pods that each leaf may get, or nil if the planner has no such limits.
func (s *gangSearch) leafLimits(pod *podInfo) []int32 {
	counts := s.limits[s.gang.keyOf(pod)]
	if counts == nil && s.within == nil {
		return nil
	}
	limits := make([]int32, len(s.gang.tree.Nodes()))
	for node, leaf := range s.gang.tree.Leaves {
		switch {
		case leaf < 0, s.within != nil && !s.within.Test(uint(node)):
		case counts == nil:
			limits[leaf] = math.MaxInt32
		default:
			limits[leaf] = int32(counts[node])
		}
	}
	return limits
}

// best prefers any sure place to a place that is only possible.
func (s *gangSearch) best(all solverRules) foundPlace {
	surePlace := s.solve(all, sure)
	if surePlace.Shares != nil {
		return surePlace
	}
	found := s.solve(all, possible)
	if found.Shares != nil && !surePlace.Proved {
		found.Proved = false // A sure place may exist that was not found.
	}
	return found
}

// solve checks each place against the latency and bandwidth of its nodes' own links. If a place breaks
// a limit, solve tries again without the nodes to blame, and what it then finds is not proved to be the best.
func (s *gangSearch) solve(all solverRules, c certainty) foundPlace {
	running := s.gang.runningLeaves()
	if violation := s.gang.violation(running, all); violation != nil && violation.Certain {
		return s.provedNoPlace()
	}
	canBeLeftOut := func(leaf int32) bool {
		_, isRunning := slices.BinarySearch(running, leaf)
		return !isRunning
	}
	steps := budget.Of(maxGangSteps)
	for range maxGangRetries {
		found := s.solveOnce(all, c, steps)
		found.Proved = found.Proved && all.excludedLeaves == nil
		violation := s.gang.violation(leavesOf(found.Shares), all)
		if violation == nil || !violation.Certain && c == possible {
			return found
		}
		toBlame := s.gang.tree.LeavesToExclude(violation, all.limit, canBeLeftOut)
		if toBlame == nil {
			break
		}
		all.excludedLeaves = append(slices.Clip(all.excludedLeaves), toBlame...)
	}
	return foundPlace{ranks: s.gang.ranks}
}

func (s *gangSearch) provedNoPlace() foundPlace {
	return foundPlace{Solution: gang.Solution{Proved: true}, ranks: s.gang.ranks}
}

func (s *gangSearch) solveOnce(all solverRules, c certainty, steps *budget.Steps) foundPlace {
	problem, solvable := s.problem(all, c)
	breaksFactor := func(rule gang.Rule) bool { return rule.Factor > 0 && problem.Size%rule.Factor != 0 }
	if !solvable || slices.ContainsFunc(problem.Rules, breaksFactor) {
		return s.provedNoPlace()
	}
	ranks := s.gang.ranks
	if s.leader == nil {
		return foundPlace{Solution: gang.Solve(problem, steps), ranks: ranks}
	}
	leader := gang.Leader{
		Capacity: s.usableCapacity(all, c, s.leader),
		Beside:   func(leaf int32) int32 { return s.workersBesideLeader(leaf, c) },
	}
	solution, leaderLeaf := gang.SolveWithLeader(problem, leader, steps)
	ranks.Leaves = slices.Concat([]int32{leaderLeaf}, ranks.Leaves[1:])
	return foundPlace{Solution: solution, ranks: ranks}
}

// problem states the search for the solver. It reports false if the running members alone break a slice.
func (s *gangSearch) problem(all solverRules, c certainty) (_ gang.Problem, solvable bool) {
	problem := gang.Problem{
		Tree:     s.gang.tree,
		Rules:    all.rules,
		Size:     s.gang.size,
		Capacity: s.usableCapacity(all, c, s.workers),
		Stop:     func() bool { return s.ctx.Err() != nil },
	}
	if all.limit != (network.Link{}) {
		outsideLimit := s.gang.tree.UnitsOutsideLimit(all.limit)
		problem.Apart = func(unit *network.Unit) bool {
			if outsideLimit[unit] {
				return true
			}
			if unit.Uneven {
				return false
			}
			return unit.Across.Misses(all.limit) || c == sure && !unit.Across.Meets(all.limit)
		}
	}
	solvable = s.gang.ranks.Pin(&problem)
	return problem, solvable
}

// usableCapacity returns each leaf's capacity, with none for the excluded leaves. For a sure
// place it also gives none to the nodes whose missing label hides whether a rule is kept.
func (s *gangSearch) usableCapacity(all solverRules, c certainty, leaves *leafCapacity) []int32 {
	capacity := leaves.possible
	depth := 0
	if c == sure {
		capacity = leaves.sure
		depth = all.lowestCountedDepth()
	}
	if depth == 0 && all.excludedLeaves == nil {
		return capacity
	}
	capacity = slices.Clone(capacity)
	for _, unit := range s.gang.tree.Units[depth] {
		if unit.Unknown {
			capacity[unit.FirstLeaf] = 0
		}
	}
	for _, leaf := range all.excludedLeaves {
		capacity[leaf] = 0
	}
	return capacity
}

func (s *gangSearch) workersBesideLeader(leaf int32, c certainty) int32 {
	capacity, known := s.besideLeader[leaf]
	if !known {
		node := s.candidateAt(leaf)
		decision := node.filterLocally(s.gang.leader, s.clusterResources, morePodsFollow)
		if decision.Verdict != reason.NoFit {
			withLeader := node.assume(s.gang.leader, decision)
			capacity, _ = countCopies(s.ctx, withLeader, s.gang.workers, decision.Cluster, s.gang.size) // The caller checks ctx.
			capacity.possible = capacity.atMost(s.gang.workers, s.gang.size)
			capacity = s.limitBesideLeader(capacity)
		}
		s.besideLeader[leaf] = capacity
	}
	workers := int32(capacity.possible)
	if c == sure {
		workers = int32(capacity.sure)
	}
	if s.workerLimits != nil {
		return min(workers, s.workerLimits[leaf])
	}
	return workers
}

// lowestCountedDepth returns the deepest level above the nodes at which a missing label could hide a broken constraint.
func (all solverRules) lowestCountedDepth() int {
	for level, rule := range slices.Backward(all.rules) {
		aboveNodes := level < len(all.rules)-1
		if aboveNodes && (rule.Max > 0 || rule.Partitions > 1) {
			return level + 1
		}
		countsUnitsPerParent := rule.One || rule.Partitions > 0
		if level > 0 && countsUnitsPerParent && !all.rules[level-1].One {
			return level
		}
	}
	return 0
}

func leavesOf(shares []gang.Share) []int32 {
	leaves := make([]int32, len(shares))
	for i, share := range shares {
		leaves[i] = share.Unit
	}
	return leaves
}

// runningLeaves returns the leaves that have running members, in order.
func (g *podGang) runningLeaves() []int32 {
	leaves := slices.DeleteFunc(slices.Clone(g.ranks.Leaves), func(leaf int32) bool { return leaf == gang.Unplaced })
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

// violation returns two of some leaves that are not known to be within the gang's limits on latency and bandwidth, or nil.
func (g *podGang) violation(leaves []int32, all solverRules) *network.LimitViolation {
	if all.limit == (network.Link{}) {
		return nil
	}
	return g.tree.FindViolation(leaves, all.limit)
}
