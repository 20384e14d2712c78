package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// placeGang places all of a gang's pods or none. isLast says that no other pod follows the gang.
func (p *planner) placeGang(ctx context.Context, g *podGang, isLast bool) error {
	answer := &headroomv1.GangAdvice{Name: g.name, Topology: g.tree.Name}
	p.advice.Gangs = append(p.advice.Gangs, answer)
	search, err := p.newGangSearch(ctx, g)
	if err != nil {
		return err
	}
	defer search.returnDecisions()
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
	defer retry.returnDecisions()
	foundOnRetry := retry.best(inShorterTree.allRules())
	if foundOnRetry.Shares == nil {
		return search.refuse(answer, found.Proved && foundOnRetry.Proved)
	}
	return retry.acceptGang(answer, foundOnRetry, isLast)
}

// acceptGang puts the gang's pods in the place that was found.
func (s *gangSearch) acceptGang(answer *headroomv1.GangAdvice, found gangPlace, isLast bool) error {
	leaves := found.ranks.Fill(found.Shares)
	earlierAssignments := len(s.assignments)
	doubts := append(s.gang.ignoredLevelDoubts(), s.gang.networkDoubts(found)...)
	if !s.assumeMembers(leaves, doubts, isLast) {
		return s.refuseShared(answer)
	}
	s.hadChoice = true
	answer.Verdict = fits
	isDoubtful := func(a assignment) bool { return a.Verdict == mayFail }
	if doubts != nil || slices.ContainsFunc(s.assignments[earlierAssignments:], isDoubtful) {
		answer.Verdict = mayFail
	}
	s.lowerVerdict(answer.GetVerdict())
	for _, leaf := range leaves {
		answer.Nodes = append(answer.Nodes, s.gang.nodeAt(leaf))
	}
	s.gang.describePlace(answer, found, doubts)
	return s.ctx.Err()
}

// assumeMembers filters and assumes each member that is not running, in order of rank. leaves has each rank's node.
// If the devices that nodes share run out, it leaves the planner as it was and reports false.
func (s *gangSearch) assumeMembers(leaves []int32, doubts []kubelet.Doubt, isLast bool) bool {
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
			if e.Verdict == noFit {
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
	verdict := p.advice.GetVerdict()
	basis := p.advice.GetBasis()
	p.assumed = maps.Clone(p.assumed)
	return func() {
		*p = before
		p.advice.Verdict = verdict
		p.advice.Basis = basis
	}
}

// networkDoubts says what is unknown of the network at a place.
func (g *podGang) networkDoubts(found gangPlace) []kubelet.Doubt {
	var doubts []kubelet.Doubt
	all := g.allRules()
	if depth := all.lowestCountedDepth(); depth > 0 && len(found.Shares) > 1 {
		for _, share := range gang.Spans(g.tree, found.Shares)[depth] {
			unit := g.tree.Units[depth][share.Unit]
			if unit.Unknown {
				const format = "node %s lacks a label, so it may share its %s with another"
				doubts = append(doubts, kubelet.Unknown(fmt.Sprintf(format, g.nodeAt(unit.FirstLeaf), g.levelName(depth))))
				break
			}
		}
	}
	if breach := g.breach(leavesOf(found.Shares), all); breach != nil {
		const format = "the path between %s and %s is not known to be within the limit"
		doubts = append(doubts, kubelet.Unknown(fmt.Sprintf(format, g.nodeAt(breach.B), g.nodeAt(breach.A))))
	}
	return doubts
}

// nodeAt returns the name of the node at a leaf of the gang's tree.
func (g *podGang) nodeAt(leaf int32) string { return g.tree.Nodes()[leaf].Name }

// smallestUnit returns the smallest unit that contains all nodes of a place.
func (g *podGang) smallestUnit(shares []gang.Share) gang.Place {
	depth, unit := g.tree.Meet(shares[0].Unit, shares[len(shares)-1].Unit)
	return gang.Place{Depth: depth, Unit: unit}
}

func (g *podGang) describeUnit(unit gang.Place) string {
	if unit.Depth == 0 {
		return "topology " + g.tree.Name
	}
	return g.levelName(unit.Depth) + " " + g.tree.PathOf(unit.Depth, unit.Unit)
}

func (g *podGang) describePlace(answer *headroomv1.GangAdvice, found gangPlace, doubts []kubelet.Doubt) {
	unitsByDepth := gang.Spans(g.tree, found.Shares)
	for depth := 1; depth < len(unitsByDepth); depth++ {
		answer.Levels = append(answer.Levels, &headroomv1.LevelUse{Level: g.levelName(depth), Units: int32(len(unitsByDepth[depth]))})
	}
	parts := []string{counted(g.size, "pod") + " in " + g.describeUnit(g.smallestUnit(found.Shares))}
	if units := len(unitsByDepth[g.preferred]); units > 1 {
		parts = append(parts, fmt.Sprintf("one %s was preferred, and it takes %d", g.levelName(g.preferred), units))
	}
	for _, doubt := range doubts {
		parts = append(parts, doubt.Message)
	}
	if !found.Proved {
		parts = append(parts, "not every place could be tried, so a better one may exist")
	}
	answer.Optimal = found.Proved
	answer.Message = strings.Join(parts, "; ")
}

// counted returns a number with its noun, such as "3 pods".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
