package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// placeGang places all of a gang's pods or none. isLast says that no other pod follows the gang.
func (p *planner) placeGang(ctx context.Context, g *podGang, isLast bool) error {
	if p.keepRunningGang(g) {
		return nil
	}
	answer := &GangAdvice{Name: g.name, Group: g.spec.Group.Name, Topology: g.tree.Name, Size: g.size, position: g.position}
	p.advice.Gangs = append(p.advice.Gangs, answer)
	if p.lastGang == nil || p.lastGang.firstAlike != g.firstAlike {
		p.triedMoreThanAlikeGangs = p.triedMoreThanAlikeGangs || p.lastGang != nil
		p.lastGang = &triedGang{firstAlike: g.firstAlike, updateDoubts: p.stopOldMembers(g), rooms: map[roomKey]*savedRoom{}}
	}
	if earlier := p.lastGang.answer; earlier != nil && earlier.Refusal != nil && p.limits == nil {
		answer.Verdict = earlier.Verdict
		answer.Refusal = new(*earlier.Refusal)
		p.advice.Unplaced += g.size
		return nil
	}
	p.lastGang.answer = answer
	updateDoubts := p.lastGang.updateDoubts
	search, err := p.newGangSearch(ctx, g)
	if err != nil {
		return err
	}
	defer search.releaseShapeTables()
	if refusal := search.refusalByGates(); refusal != nil {
		return search.refuseByGate(answer, *refusal)
	}
	found := search.bestAllowed()
	if err := ctx.Err(); err != nil {
		return err
	}
	if found.Shares != nil {
		return search.acceptGang(answer, found, updateDoubts, isLast)
	}
	inShorterTree, err := g.withoutSkippedLevels(p.fleet.Snapshot)
	if err != nil {
		return err
	}
	if inShorterTree != nil {
		retry, err := p.newGangSearch(ctx, inShorterTree)
		if err != nil {
			return err
		}
		defer retry.releaseShapeTables()
		foundOnRetry := retry.bestAllowed()
		if foundOnRetry.Shares != nil {
			return retry.acceptGang(answer, foundOnRetry, updateDoubts, isLast)
		}
		found.Proved = found.Proved && foundOnRetry.Proved
	}
	preempted, err := search.placeByPreempting(answer, updateDoubts)
	if preempted || err != nil {
		return err
	}
	return search.refuse(answer, found)
}

// placeByPreempting finds a place on the fleet without its pods of a lower priority, and evicts only what the members need there.
func (s *gangSearch) placeByPreempting(answer *GangAdvice, doubts []reason.Doubt) (placed bool, _ error) {
	if !s.mayPreempt(s.gang.workers) {
		return false, nil
	}
	emptied := s.fork()
	emptied.removePods(emptied.lowerPriorityPods(s.gang.workers.priority()))
	search, err := emptied.newGangSearch(s.ctx, s.gang)
	if err != nil {
		return false, err
	}
	defer search.releaseShapeTables()
	found := search.bestAllowed()
	if found.Shares == nil {
		return false, s.ctx.Err()
	}
	found.Proved = false // The scheduler preempts for one pod at a time, and does not know the gang.
	leaves := found.ranks.Fill(found.Shares)
	order, _ := search.memberOrder(leaves)
	return s.assumeGang(answer, found, members{leaves: leaves, order: order, doubts: doubts, preempt: true}), s.ctx.Err()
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
