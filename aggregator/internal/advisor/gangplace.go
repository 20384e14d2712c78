package advisor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/network"
	"github.com/headroom/headroom/aggregator/internal/network/gang"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var followed = admission.Options{Followed: true}

// placeGang places all of a gang's pods or none. last says that nothing comes after it.
func (p *plan) placeGang(ctx context.Context, t *team, last bool) error {
	answer := &headroomv1.GangAdvice{Name: t.name, Topology: t.tree.Name}
	p.advice.Gangs = append(p.advice.Gangs, answer)
	h, err := p.newHunt(ctx, t)
	if err != nil {
		return err
	}
	defer h.release()
	found := h.search(t.terms(-1))
	if err := ctx.Err(); err != nil {
		return err
	}
	if found.Shares != nil {
		return h.acceptGang(answer, found, last)
	}

	shorter, err := t.withoutSkippedLevels(p.fleet.View)
	if err != nil {
		return err
	}
	if shorter == nil {
		return h.refuse(answer, t.terms(-1), found.Proved)
	}
	retry, err := p.newHunt(ctx, shorter)
	if err != nil {
		return err
	}
	defer retry.release()
	again := retry.search(shorter.terms(-1))
	if again.Shares == nil {
		return h.refuse(answer, t.terms(-1), found.Proved && again.Proved)
	}
	return retry.acceptGang(answer, again, last)
}

// acceptGang puts the gang's pods in the place that was found.
func (h *hunt) acceptGang(answer *headroomv1.GangAdvice, found outcome, last bool) error {
	p := h.plan
	t := h.team
	leaves, first := found.roster.Fill(found.Shares), len(p.accepted)
	doubts := append(t.ignoredLevelDoubts(), h.doubts(t.terms(-1), found)...)
	if !h.seatMembers(leaves, doubts, last) {
		return h.refuseShared(answer)
	}
	p.chose, answer.Verdict = true, fits
	if doubts != nil || slices.ContainsFunc(p.accepted[first:], func(a accepted) bool { return a.Verdict == mayFail }) {
		answer.Verdict = mayFail
	}
	p.lower(answer.GetVerdict())
	for _, leaf := range leaves {
		answer.Nodes = append(answer.Nodes, t.tree.Nodes()[leaf].Name)
	}
	h.describe(answer, found, doubts)
	return h.ctx.Err()
}

func (h *hunt) release() {
	if h.fleet.Memo.keep(h.workers.runs); h.leader != nil {
		h.fleet.Memo.keep(h.leader.runs)
	}
}

func (p *plan) seatOf(t *network.Tree, leaf int32) *seat {
	name := t.Nodes()[leaf].Name
	return p.seat(p.fleet.site(name, p.fleet.Get(name)))
}

// seatMembers admits the members that are not running, by rank. It leaves the
// plan as it was, and reports false, if devices that nodes share run out.
func (h *hunt) seatMembers(leaves []int32, doubts []admission.Doubt, last bool) bool {
	p, t := h.plan, h.team
	before, verdict, basis := *p, p.advice.GetVerdict(), p.advice.GetBasis()
	p.seats, p.accepted = maps.Clone(p.seats), slices.Grow(p.accepted, len(leaves))
	replays := map[int32]*replay{}
	for rank, leaf := range leaves {
		if t.roster.Leaves[rank] != gang.Unplaced || h.ctx.Err() != nil {
			continue
		}
		pod, name := t.member(rank)
		r, known := replays[leaf]
		if !known && last && (rank > 0 || t.uniform) {
			r = h.replayOn(t.tree.Nodes()[leaf].Name, h.workers)
		}
		var o *offer
		if replays[leaf] = r; r != nil {
			o = r.next()
		} else {
			s := p.seatOf(t.tree, leaf)
			if o = (&offer{seat: s, Decision: s.decide(pod, p.commons, followed)}); o.Verdict == noFit {
				*p, p.advice.Verdict, p.advice.Basis = before, verdict, basis
				return false
			}
			p.mixed = p.mixed || s.orderMatters(pod)
			p.seats[o.name], p.commons = s.with(pod, o.Decision), o.Commons
		}
		o.Doubt(doubts...)
		p.rate(o, pod)
		p.record(accepted{offer: o, pod: pod, rank: rank, label: name, gang: t.name})
	}
	return true
}

// doubts says what is unknown of the network at a place.
func (h *hunt) doubts(all terms, found outcome) (doubts []admission.Doubt) {
	t := h.team
	if depth := all.lowestCounted(); depth > 0 && len(found.Shares) > 1 {
		spans := gang.Spans(t.tree, found.Shares)
		if i := slices.IndexFunc(spans[depth], func(s gang.Share) bool { return t.tree.Units[depth][s.Unit].Unknown }); i >= 0 {
			node := t.tree.Nodes()[t.tree.Units[depth][spans[depth][i].Unit].FirstLeaf].Name
			doubts = append(doubts, admission.Unknown(fmt.Sprintf("node %s lacks a label, so it may share its %s with another", node, t.levelName(depth))))
		}
	}
	if b := t.breach(leavesOf(found.Shares), all); b != nil {
		doubts = append(doubts, admission.Unknown(fmt.Sprintf("the path between %s and %s is not known to be within the limit", t.tree.Nodes()[b.B].Name, t.tree.Nodes()[b.A].Name)))
	}
	return doubts
}

func (t *team) where(at gang.Place) string {
	if at.Depth == 0 {
		return "topology " + t.tree.Name
	}
	return t.levelName(at.Depth) + " " + t.tree.PathOf(at.Depth, at.Unit)
}

// holder returns the smallest unit that holds some leaves.
func (t *team) holder(shares []gang.Share) (at gang.Place) {
	at.Depth, at.Unit = t.tree.Meet(shares[0].Unit, shares[len(shares)-1].Unit)
	return at
}

func (h *hunt) describe(answer *headroomv1.GangAdvice, found outcome, doubts []admission.Doubt) {
	t := h.team
	spans := gang.Spans(t.tree, found.Shares)
	for level, shares := range spans[1:] {
		answer.Levels = append(answer.Levels, &headroomv1.LevelUse{Level: t.levelName(level + 1), Units: int32(len(shares))})
	}
	parts := []string{fmt.Sprintf("%s in %s", count(t.size, "pod"), t.where(t.holder(found.Shares)))}
	if n := len(spans[t.preferred]); n > 1 {
		parts = append(parts, fmt.Sprintf("one %s was preferred, and it takes %d", t.levelName(t.preferred), n))
	}
	for _, d := range doubts {
		parts = append(parts, d.Message)
	}
	if answer.Optimal = found.Proved; !found.Proved {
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
