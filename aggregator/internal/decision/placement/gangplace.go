package placement

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// placeGang places all of a gang's pods or none. isLast says that no other pod follows the gang.
func (p *planner) placeGang(ctx context.Context, g *podGang, isLast bool) error {
	answer := &GangAdvice{Name: g.name, Topology: g.tree.Name, Size: g.size}
	p.advice.Gangs = append(p.advice.Gangs, answer)
	search, err := p.newGangSearch(ctx, g)
	if err != nil {
		return err
	}
	defer search.releaseShapeTables()
	found := search.best(g.allRules())
	if err := ctx.Err(); err != nil {
		return err
	}
	if found.Shares != nil {
		return search.acceptGang(answer, found, isLast)
	}

	inShorterTree, err := g.withoutSkippedLevels(p.fleet.Snapshot)
	if err != nil {
		return err
	}
	if inShorterTree == nil {
		return search.refuse(answer, found.Proved)
	}
	retry, err := p.newGangSearch(ctx, inShorterTree)
	if err != nil {
		return err
	}
	defer retry.releaseShapeTables()
	foundOnRetry := retry.best(inShorterTree.allRules())
	if foundOnRetry.Shares == nil {
		return search.refuse(answer, found.Proved && foundOnRetry.Proved)
	}
	return retry.acceptGang(answer, foundOnRetry, isLast)
}

// acceptGang puts the gang's pods in the place that was found.
func (s *gangSearch) acceptGang(answer *GangAdvice, found foundPlace, isLast bool) error {
	leaves := found.ranks.Fill(found.Shares)
	earlierAssignments := len(s.assignments)
	doubts := append(s.gang.ignoredLevelDoubts(), s.gang.networkDoubts(found)...)
	if !s.assumeMembers(leaves, doubts, isLast) {
		return s.refuseShared(answer)
	}
	s.hadChoice = true
	answer.Verdict = reason.Fits
	isDoubtful := func(a assignment) bool { return a.Verdict == reason.MayFail }
	if doubts != nil || slices.ContainsFunc(s.assignments[earlierAssignments:], isDoubtful) {
		answer.Verdict = reason.MayFail
	}
	s.lowerVerdict(answer.Verdict)
	answer.Place = s.gang.describePlace(found, leaves, doubts)
	return s.ctx.Err()
}

// assumeMembers filters and assumes each member that is not running, in order of rank. leaves has each rank's node.
// If the devices that nodes share run out, it leaves the planner as it was and reports false.
func (s *gangSearch) assumeMembers(leaves []int32, doubts []reason.Doubt, isLast bool) bool {
	restore := s.checkpoint()
	s.assignments = slices.Grow(s.assignments, len(leaves))
	// readers has nil for a node whose decisions must be made again.
	readers := map[int32]*sequenceReader{}
	for rank, leaf := range leaves {
		if s.gang.ranks.Leaves[rank] != gang.Unplaced || s.ctx.Err() != nil {
			continue
		}
		pod, name := s.gang.member(rank)
		reader, nodeHasMember := readers[leaf]
		isLikeWorkers := rank > 0 || s.gang.uniform
		if !nodeHasMember && isLast && isLikeWorkers {
			reader = s.readSequence(s.ctx, s.gang.nodeAt(leaf), s.workers)
		}
		readers[leaf] = reader

		var e *evaluation
		if reader != nil {
			e = reader.next()
		} else {
			node := s.candidateAt(leaf)
			e = &evaluation{candidateNode: node, Decision: node.filter(pod, s.clusterResources, morePodsFollow)}
			if e.Verdict == reason.NoFit {
				restore()
				return false
			}
			s.assume(node, pod, e.Decision)
		}
		e.Doubt(doubts...)
		s.setScore(e, pod)
		s.record(assignment{evaluation: e, pod: pod, rank: rank, podName: name, gang: s.gang.name})
	}
	return true
}

// checkpoint returns a function that undoes every record and assume that follows.
func (p *planner) checkpoint() (restore func()) {
	before := *p
	verdict := p.advice.Verdict
	basis := p.advice.Basis
	p.assumed = maps.Clone(p.assumed)
	return func() {
		*p = before
		p.advice.Verdict = verdict
		p.advice.Basis = basis
	}
}

// networkDoubts says what is unknown of the network at a place.
func (g *podGang) networkDoubts(found foundPlace) []reason.Doubt {
	var doubts []reason.Doubt
	all := g.allRules()
	if depth := all.lowestCountedDepth(); depth > 0 && len(found.Shares) > 1 {
		for _, share := range gang.Spans(g.tree, found.Shares)[depth] {
			unit := g.tree.Units[depth][share.Unit]
			if unit.Unknown {
				doubts = append(doubts, reason.UnitUnknown{Node: g.nodeAt(unit.FirstLeaf), Level: g.levelName(depth)})
				break
			}
		}
	}
	if violation := g.violation(leavesOf(found.Shares), all); violation != nil {
		doubts = append(doubts, reason.PathUnknown{From: g.nodeAt(violation.B), To: g.nodeAt(violation.A)})
	}
	return doubts
}

// nodeAt returns the name of the node at a leaf of the gang's tree.
func (g *podGang) nodeAt(leaf int32) string { return g.tree.Nodes()[leaf].Name }

// smallestUnit returns the smallest unit that contains all nodes of a place.
func (g *podGang) smallestUnit(shares []gang.Share) Unit {
	depth, unit := g.tree.Meet(shares[0].Unit, shares[len(shares)-1].Unit)
	if depth == 0 {
		return Unit{}
	}
	return Unit{Level: g.levelName(depth), Path: g.tree.PathOf(depth, unit)}
}

// describePlace returns a place as an answer has it. leaves has each rank's node.
func (g *podGang) describePlace(found foundPlace, leaves []int32, doubts []reason.Doubt) *GangPlace {
	place := &GangPlace{Unit: g.smallestUnit(found.Shares), Optimal: found.Proved, Doubts: doubts}
	for _, leaf := range leaves {
		place.Nodes = append(place.Nodes, g.nodeAt(leaf))
	}
	unitsByDepth := gang.Spans(g.tree, found.Shares)
	for depth := 1; depth < len(unitsByDepth); depth++ {
		place.Levels = append(place.Levels, LevelUse{Level: g.levelName(depth), Units: len(unitsByDepth[depth])})
	}
	if g.preferred > 0 {
		place.Preferred = place.Levels[g.preferred-1]
	}
	return place
}
