package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// refuse answers for a gang that found no place.
func (s *gangSearch) refuse(answer *GangAdvice, notFound foundPlace) error {
	refusal := s.largestPart(s.gang.allRules())
	answer.Refusal = refusal
	if notFound.breaksPodRules {
		refusal.Fits = notFound.mostUnderPodRules + s.gang.size - countUnplaced(s.gang.ranks.Leaves)
		refusal.Unit = Unit{}
		refusal.FitsUnproved = !notFound.Proved
	}
	if !notFound.Proved {
		return s.giveUpGang(answer, SearchIncomplete)
	}
	if s.hadChoice && !s.followsOnlyItsLike() {
		start := newPlanner(s.withoutPlaced())
		start.within = s.within
		alone, err := start.newGangSearch(s.ctx, s.gang)
		if err != nil {
			return err
		}
		defer alone.releaseShapeTables()
		found := alone.bestAllowed()
		if found.Shares != nil || !found.Proved {
			return s.giveUpGang(answer, OnlyInOtherOrder)
		}
	}
	if !notFound.breaksPodRules {
		refusal.Blocking = s.blockingConstraints()
	}
	if notFound.breaksPodRules || refusal.Blocking == nil && s.workers.limitedByRules {
		refusal.Blocking = []reason.GangLimit{{Kind: reason.PodRules}}
	}
	refusal.UnlabelledNodes = s.countUnlabelledNodes()
	refusal.NodesOutside = s.fleet.Len() - len(s.gang.tree.Nodes())
	return s.giveUpGang(answer, NoPlace)
}

// followsOnlyItsLike reports whether only like gangs came before this one, and no other places for those could leave it one.
// That is so if each has a domain to itself, or if each takes any room within one unit and so leaves the same amount there.
func (s *gangSearch) followsOnlyItsLike() bool {
	g := s.gang
	if s.triedMoreThanAlikeGangs {
		return false
	}
	onlyOneUnit := !slices.ContainsFunc(g.constraints, func(c gangConstraint) bool { return c.limit.Kind != reason.AllInOneUnit })
	takesAnyRoom := onlyOneUnit && g.uniform && !g.hasCountingRules() && !g.workers.Shares()
	return takesAnyRoom || g.spec.Exclusive.TopologyKey != ""
}

// refuseByGate answers for a gang of which the API server would refuse a member.
func (s *gangSearch) refuseByGate(answer *GangAdvice, refusal reason.Refusal) error {
	answer.Verdict = reason.NoFit
	answer.Refusal = &GangRefusal{Cause: NotAdmitted, Unconstrained: s.workers.total(), ByAPIServer: refusal}
	if s.advice.Verdict != reason.NoFit {
		refused := s.refuseEverywhere(refusal)
		s.advice.Rejections = refused.rejections()
		s.advice.NearestMiss = nil
	}
	s.advice.Unplaced += countUnplaced(s.gang.ranks.Leaves)
	s.lowerVerdict(reason.NoFit)
	return s.ctx.Err()
}

// refuseShared answers for a gang whose nodes each had room, but not all at once.
func (s *gangSearch) refuseShared(answer *GangAdvice) error {
	workers := s.gang.workers
	capacities, err := s.countCapacities(s.ctx, workers, s.gang.size)
	if err != nil {
		return err
	}
	copies := 0
	for _, capacity := range capacities {
		copies += capacity.possible
	}
	missing := countUnplaced(s.gang.ranks.Leaves[s.gang.size-workers.Count:])
	running := workers.Count - missing
	answer.Refusal = &GangRefusal{
		Unconstrained: copies + running,
		FitsUnproved:  true,
		Blocking:      []reason.GangLimit{{Kind: reason.SharedDevices}},
		Workers:       workers.Count,
	}
	if copies >= missing {
		return s.giveUpGang(answer, SharedDevicesOutOfReach)
	}
	return s.giveUpGang(answer, TooFewSharedDevices)
}

func countUnplaced(leaves []int32) int {
	unplaced := 0
	for _, leaf := range leaves {
		if leaf == gang.Unplaced {
			unplaced++
		}
	}
	return unplaced
}

// giveUpGang records a gang that was not placed. For the request's first unplaced pods, it also says why nodes refuse them.
func (s *gangSearch) giveUpGang(answer *GangAdvice, cause GangCause) error {
	answer.Refusal.Cause = cause
	answer.Verdict = reason.MayFail
	if cause == NoPlace || cause == TooFewSharedDevices {
		answer.Verdict = reason.NoFit
	}
	isFirstUnplaced := s.advice.Unplaced == 0
	s.advice.Unplaced += countUnplaced(s.gang.ranks.Leaves)
	s.lowerVerdict(answer.Verdict)
	if !isFirstUnplaced {
		return s.ctx.Err()
	}
	capacity := s.workers
	pod := s.gang.workers
	if s.noNodeTakesLeader() {
		capacity = s.leader
		pod = s.gang.leader
	}
	scan, err := s.scanNodes(s.ctx, pod, 1)
	if err != nil {
		return err
	}
	s.advice.Rejections = s.rejections(pod, &scan.refused)
	if capacity.total() == 0 {
		s.advice.NearestMiss, err = s.nearestMiss(s.ctx, pod, &scan.refused)
	}
	return err
}

func (s *gangSearch) noNodeTakesLeader() bool { return s.leader != nil && s.leader.total() == 0 }

// largestPart finds how many of the gang's pods fit under some rules, and names the unit in which they do.
// It leaves out a leader that differs from the workers and is not running.
func (s *gangSearch) largestPart(all solverRules) *GangRefusal {
	problem, solvable := s.problem(all, possible)
	refusal := &GangRefusal{Unconstrained: s.workers.total()}
	for _, running := range problem.Pinned {
		refusal.Unconstrained += running.Count
	}
	if !solvable {
		return refusal
	}
	if s.leader != nil {
		problem.Size--
	}
	found := gang.Largest(problem, budget.Of(maxGangSteps))
	if violation := s.gang.violation(leavesOf(found.Shares), all); violation != nil && violation.Certain {
		found = gang.Solution{}
	}
	refusal.FitsUnproved = !found.Proved
	if found.Shares == nil {
		return refusal
	}
	for _, share := range found.Shares {
		refusal.Fits += share.Count
	}
	refusal.Unit = s.gang.smallestUnit(found.Shares)
	return refusal
}

// blockingConstraints returns each constraint without which the gang would have a place. If no single one is to blame,
// it returns all of them. It returns none if the nodes lack room even without any constraint.
func (s *gangSearch) blockingConstraints() []reason.GangLimit {
	if s.noNodeTakesLeader() {
		return []reason.GangLimit{{Kind: reason.LeaderFitsNowhere}}
	}
	noRules := s.gang.noRules()
	unconstrained := s.solve(noRules, possible)
	if unconstrained.Shares == nil && unconstrained.Proved {
		if s.leader == nil {
			return nil
		}
		withoutLeader := s.largestPart(noRules)
		if withoutLeader.Fits == s.gang.size-1 {
			return []reason.GangLimit{{Kind: reason.LeaderTakesWorkersRoom}}
		}
		return nil
	}
	var named, blocking []reason.GangLimit
	for i, constraint := range s.gang.constraints {
		if constraint.limit == (reason.GangLimit{}) {
			continue
		}
		named = append(named, constraint.limit)
		if s.solve(s.gang.rulesWithout(i), possible).Shares != nil {
			blocking = append(blocking, constraint.limit)
		}
	}
	if blocking == nil {
		return named
	}
	return slices.Compact(blocking)
}

// countUnlabelledNodes counts the nodes that would take a worker, but lack a label of the topology.
func (s *gangSearch) countUnlabelledNodes() int {
	tree := s.gang.tree
	nodes := 0
	for _, unit := range tree.Units[len(tree.Levels)-1] {
		if unit.Unknown && s.workers.possible[unit.FirstLeaf] > 0 {
			nodes++
		}
	}
	return nodes
}
