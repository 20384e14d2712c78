package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// placeGang places all of a gang's pods or none. last says that nothing comes after it.
func (p *planner) placeGang(ctx context.Context, t *podGang, last bool) error {
	answer := &headroomv1.GangAdvice{Name: t.name, Topology: t.tree.Name}
	p.advice.Gangs = append(p.advice.Gangs, answer)
	h, err := p.newGangSearch(ctx, t)
	if err != nil {
		return err
	}
	defer h.returnDecisions()
	found := h.search(t.rulesWithout(-1))
	if err := ctx.Err(); err != nil {
		return err
	}
	if found.Shares != nil {
		return h.acceptGang(answer, found, last)
	}

	shorter, err := t.withoutSkippedLevels(p.fleet.Snapshot)
	if err != nil {
		return err
	}
	if shorter == nil {
		return h.refuse(answer, t.rulesWithout(-1), found.Proved)
	}
	retry, err := p.newGangSearch(ctx, shorter)
	if err != nil {
		return err
	}
	defer retry.returnDecisions()
	again := retry.search(shorter.rulesWithout(-1))
	if again.Shares == nil {
		return h.refuse(answer, t.rulesWithout(-1), found.Proved && again.Proved)
	}
	return retry.acceptGang(answer, again, last)
}

// acceptGang puts the gang's pods in the place that was found.
func (h *gangSearch) acceptGang(answer *headroomv1.GangAdvice, found gangPlace, last bool) error {
	p := h.planner
	t := h.gang
	leaves := found.ranks.Fill(found.Shares)
	first := len(p.assignments)
	doubts := append(t.ignoredLevelDoubts(), h.doubts(t.rulesWithout(-1), found)...)
	if !h.assumeMembers(leaves, doubts, last) {
		return h.refuseShared(answer)
	}
	p.hadChoice = true
	answer.Verdict = fits
	if doubts != nil || slices.ContainsFunc(p.assignments[first:], func(a assignment) bool { return a.Verdict == mayFail }) {
		answer.Verdict = mayFail
	}
	p.lowerVerdict(answer.GetVerdict())
	for _, leaf := range leaves {
		answer.Nodes = append(answer.Nodes, t.tree.Nodes()[leaf].Name)
	}
	h.describe(answer, found, doubts)
	return h.ctx.Err()
}

func (h *gangSearch) returnDecisions() {
	h.fleet.Shapes.giveBack(h.workers.known)
	if h.leader != nil {
		h.fleet.Shapes.giveBack(h.leader.known)
	}
}

func (p *planner) candidateAt(t *network.Tree, leaf int32) *candidateNode {
	name := t.Nodes()[leaf].Name
	return p.candidate(name, p.fleet.Get(name))
}

// assumeMembers admits the members that are not running, by rank. It leaves the
// plan as it was, and reports false, if devices that nodes share run out.
func (h *gangSearch) assumeMembers(leaves []int32, doubts []kubelet.Doubt, last bool) bool {
	p := h.planner
	t := h.gang
	before := *p
	verdict := p.advice.GetVerdict()
	basis := p.advice.GetBasis()
	p.assumed = maps.Clone(p.assumed)
	p.assignments = slices.Grow(p.assignments, len(leaves))
	replays := map[int32]*sequenceReader{}
	for rank, leaf := range leaves {
		if t.ranks.Leaves[rank] != gang.Unplaced || h.ctx.Err() != nil {
			continue
		}
		pod, name := t.member(rank)
		r, known := replays[leaf]
		if !known && last && (rank > 0 || t.uniform) {
			r = h.readSequence(h.ctx, t.tree.Nodes()[leaf].Name, h.workers)
		}
		var o *evaluation
		replays[leaf] = r
		if r != nil {
			o = r.next()
		} else {
			s := p.candidateAt(t.tree, leaf)
			o = (&evaluation{candidateNode: s, Decision: s.filter(pod, p.clusterResources, morePodsFollow)})
			if o.Verdict == noFit {
				*p, p.advice.Verdict, p.advice.Basis = before, verdict, basis
				return false
			}
			p.assume(s, pod, o.Decision)
		}
		o.Doubt(doubts...)
		p.setScore(o, pod)
		p.record(assignment{evaluation: o, pod: pod, rank: rank, podName: name, gang: t.name})
	}
	return true
}

// doubts says what is unknown of the network at a place.
func (h *gangSearch) doubts(all gangRules, found gangPlace) (doubts []kubelet.Doubt) {
	t := h.gang
	if depth := all.lowestCounted(); depth > 0 && len(found.Shares) > 1 {
		spans := gang.Spans(t.tree, found.Shares)
		if i := slices.IndexFunc(spans[depth], func(s gang.Share) bool { return t.tree.Units[depth][s.Unit].Unknown }); i >= 0 {
			node := t.tree.Nodes()[t.tree.Units[depth][spans[depth][i].Unit].FirstLeaf].Name
			doubts = append(doubts, kubelet.Unknown(fmt.Sprintf("node %s lacks a label, so it may share its %s with another", node, t.levelName(depth))))
		}
	}
	if b := t.breach(leavesOf(found.Shares), all); b != nil {
		doubts = append(doubts, kubelet.Unknown(fmt.Sprintf("the path between %s and %s is not known to be within the limit", t.tree.Nodes()[b.B].Name, t.tree.Nodes()[b.A].Name)))
	}
	return doubts
}

func (t *podGang) where(at gang.Place) string {
	if at.Depth == 0 {
		return "topology " + t.tree.Name
	}
	return t.levelName(at.Depth) + " " + t.tree.PathOf(at.Depth, at.Unit)
}

// smallestUnit returns the smallest unit that holds some leaves.
func (t *podGang) smallestUnit(shares []gang.Share) (at gang.Place) {
	at.Depth, at.Unit = t.tree.Meet(shares[0].Unit, shares[len(shares)-1].Unit)
	return at
}

func (h *gangSearch) describe(answer *headroomv1.GangAdvice, found gangPlace, doubts []kubelet.Doubt) {
	t := h.gang
	spans := gang.Spans(t.tree, found.Shares)
	for level, shares := range spans[1:] {
		answer.Levels = append(answer.Levels, &headroomv1.LevelUse{Level: t.levelName(level + 1), Units: int32(len(shares))})
	}
	parts := []string{fmt.Sprintf("%s in %s", count(t.size, "pod"), t.where(t.smallestUnit(found.Shares)))}
	if n := len(spans[t.preferred]); n > 1 {
		parts = append(parts, fmt.Sprintf("one %s was preferred, and it takes %d", t.levelName(t.preferred), n))
	}
	for _, d := range doubts {
		parts = append(parts, d.Message)
	}
	answer.Optimal = found.Proved
	if !found.Proved {
		parts = append(parts, "not every place could be tried, so a better one may exist")
	}
	answer.Message = strings.Join(parts, "; ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
