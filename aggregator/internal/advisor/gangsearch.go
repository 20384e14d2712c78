package advisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/budget"
	"github.com/headroom/headroom/aggregator/internal/network"
	"github.com/headroom/headroom/aggregator/internal/network/gang"
)

// gangSteps bounds each search for one gang. A core takes under a second for them.
const gangSteps = 200_000_000

// certainty is how much a search may rest on.
type certainty int

const (
	// sure uses only what is known to hold.
	sure certainty = iota
	// possible also uses what is not known to fail.
	possible
)

// hunt is the search for one gang's place, among the pods placed before it.
type hunt struct {
	*plan
	team *team
	ctx  context.Context
	// leader is nil unless one has to be given a place of its own kind.
	workers, leader *rooms
	// beside is the workers' room on a leaf that has taken the leader.
	beside map[int32]room
}

// outcome is the best place that was found, if any.
type outcome struct {
	gang.Solution
	// roster has the leader's leaf too.
	roster gang.Roster
	certainty
}

func (p *plan) newHunt(ctx context.Context, t *team) (h *hunt, err error) {
	h = &hunt{plan: p, team: t, ctx: ctx}
	if h.workers, err = p.measure(ctx, t.tree, t.workers); err == nil && !t.uniform && t.roster.Leaves[0] == gang.Unplaced {
		h.leader, err = p.measure(ctx, t.tree, t.leader)
		h.beside = map[int32]room{}
	}
	return h, err
}

// search prefers any sure place to one that is only possible.
func (h *hunt) search(all terms) outcome {
	found := h.solve(all, sure)
	if found.Shares != nil {
		return found
	}
	hopeful := h.solve(all, possible)
	hopeful.Proved = hopeful.Proved && (found.Proved || hopeful.Shares == nil)
	return hopeful
}

// problem reports false when the running members alone break a slice.
func (h *hunt) problem(all terms, c certainty, roster gang.Roster) (p gang.Problem, open bool) {
	t := h.team
	p = gang.Problem{
		Tree: t.tree, Rules: all.rules, Size: t.size, Room: h.usable(all, c, h.workers),
		Stop: func() bool { return h.ctx.Err() != nil },
	}
	if all.limit != (network.Link{}) {
		p.Apart = func(u *network.Unit) bool {
			return c == sure && !u.Across.Meets(all.limit) || u.Nearest.Misses(all.limit)
		}
	}
	return p, roster.Pin(&p)
}

// usable leaves out, for a sure place, the nodes whose missing label hides whether a level's count is kept.
func (h *hunt) usable(all terms, c certainty, r *rooms) []int32 {
	if c == possible {
		return r.possible
	}
	room := r.sure
	if depth := all.lowestCounted(); depth > 0 {
		room = slices.Clone(room)
		for _, u := range h.team.tree.Units[depth] {
			if u.Unknown {
				room[u.FirstLeaf] = 0
			}
		}
	}
	return room
}

// lowestCounted returns the lowest depth above the nodes where two units that are really one would break a rule.
func (all terms) lowestCounted() int {
	for level, rule := range slices.Backward(all.rules[:len(all.rules)-1]) {
		if rule.Max > 0 || rule.Partitions > 1 {
			return level + 1
		}
	}
	return 0
}

func (h *hunt) solve(all terms, c certainty) outcome {
	roster, steps := h.team.roster, budget.Of(gangSteps)
	p, open := h.problem(all, c, roster)
	switch {
	case !open:
		return outcome{gang.Solution{Proved: true}, roster, c}
	case h.leader == nil:
		return outcome{gang.Solve(p, steps), roster, c}
	}
	return h.solveWithLeader(all, c, p, steps)
}

// solveWithLeader tries the leader on each node that takes it, beginning where the workers alone would go.
func (h *hunt) solveWithLeader(all terms, c certainty, p gang.Problem, steps *budget.Steps) outcome {
	best := outcome{gang.Solution{Proved: true}, h.team.roster, c}
	// Under loose rules, no place with the leader beats the best without it.
	alone := p
	alone.Size, alone.Owed, alone.Rules = p.Size-1, nil, slices.Clone(p.Rules)
	for i, r := range p.Rules {
		alone.Rules[i] = gang.Rule{Spread: r.Spread, One: r.One, Max: r.Max}
	}
	guide := gang.Solve(alone, steps)
	if guide.Shares == nil {
		best.Proved = guide.Proved
		return best
	}
	type standing struct {
		parent, room, beside int32
	}
	floor, tried, room := p.Objective(guide.Shares), map[standing]bool{}, slices.Clone(p.Room)
	var least []int
	for _, leaf := range nearestFirst(p.Tree, h.usable(all, c, h.leader), guide.Shares) {
		own := standing{p.Tree.Nodes()[leaf].Parent, room[leaf], h.besideLeader(leaf, c)}
		if _, pinned := slices.BinarySearchFunc(p.Pinned, leaf, func(s gang.Share, leaf int32) int { return int(s.Unit - leaf) }); !pinned {
			if tried[own] {
				continue
			}
			tried[own] = true
		}
		roster, led := h.team.roster, p
		roster.Leaves = slices.Clone(roster.Leaves)
		roster.Leaves[0], room[leaf] = leaf, own.beside
		led.Room, led.Pinned, led.Owed = room, nil, nil
		roster.Pin(&led)
		found := gang.Solve(led, steps)
		room[leaf] = own.room
		if objective := p.Objective(found.Shares); found.Shares != nil && (least == nil || slices.Compare(objective, least) < 0) {
			best.Shares, best.roster, least = found.Shares, roster, objective
		}
		if guide.Proved && slices.Equal(least, floor) {
			break
		}
		if !steps.SpendMany(leaderSteps*(len(room)+p.Size)) || h.ctx.Err() != nil {
			best.Proved = false
			break
		}
	}
	return best
}

// leaderSteps is what setting up one more search counts for, by node and by pod.
const leaderSteps = 8

func (h *hunt) besideLeader(leaf int32, c certainty) int32 {
	r, known := h.beside[leaf]
	if !known {
		s := h.seatOf(h.team.tree, leaf)
		if d := s.decide(h.team.leader, h.commons, followed); d.Verdict != noFit {
			r, _ = countFits(h.ctx, s.with(h.team.leader, d), h.team.workers, d.Commons, h.team.size) // The caller looks at ctx.
		}
		h.beside[leaf] = r
	}
	if c == sure {
		return int32(r.sure)
	}
	return int32(r.possible)
}

// nearestFirst returns the leaves that have room, by how low they meet some used leaves, and then the tightest first.
func nearestFirst(t *network.Tree, room []int32, used []gang.Share) (leaves []int32) {
	meets := make([]int, len(room))
	for depth, shares := range gang.Spans(t, used) {
		for _, s := range shares {
			for leaf := t.Units[depth][s.Unit].FirstLeaf; leaf < t.Units[depth][s.Unit].EndLeaf; leaf++ {
				meets[leaf] = depth
			}
		}
	}
	for leaf, n := range room {
		if n > 0 {
			leaves = append(leaves, int32(leaf))
		}
	}
	slices.SortStableFunc(leaves, func(a, b int32) int { return cmp.Or(meets[b]-meets[a], int(room[a]-room[b])) })
	return leaves
}
