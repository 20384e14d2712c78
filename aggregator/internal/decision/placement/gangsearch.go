package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// gangSteps bounds the time of each search for one gang, and its memory to as many bytes.
const gangSteps = 200_000_000

// certainty is how much a search may rest on.
type certainty int

const (
	// sure uses only what is known to hold.
	sure certainty = iota
	// possible also uses what is not known to fail.
	possible
)

// gangSearch is the search for one gang's place, among the pods placed before it.
type gangSearch struct {
	*planner
	gang *podGang
	ctx  context.Context
	// leader is nil unless one has to be given a place of its own kind.
	workers, leader *leafCapacity
	// beside is the workers' room on a leaf that has taken the leader.
	beside map[int32]nodeCapacity
}

// gangPlace is the best place that was found, if any.
type gangPlace struct {
	gang.Solution
	// ranks has the leader's leaf too.
	ranks gang.Ranks
}

func (p *planner) newGangSearch(ctx context.Context, t *podGang) (h *gangSearch, err error) {
	h = &gangSearch{planner: p, gang: t, ctx: ctx}
	h.workers, err = p.countLeaves(ctx, t.tree, t.workers)
	if err == nil && !t.uniform && t.ranks.Leaves[0] == gang.Unplaced {
		h.leader, err = p.countLeaves(ctx, t.tree, t.leader)
		h.beside = map[int32]nodeCapacity{}
	}
	return h, err
}

// maxRetries bounds how often a search is repeated without the nodes that broke a limit.
const maxRetries = 32

// search prefers any sure place to one that is only possible.
func (h *gangSearch) search(all gangRules) gangPlace {
	found := h.solve(all, sure)
	if found.Shares != nil {
		return found
	}
	hopeful := h.solve(all, possible)
	hopeful.Proved = hopeful.Proved && (found.Proved || hopeful.Shares == nil)
	return hopeful
}

// solve holds each place to the nodes' own figures. Where one breaks a limit, it tries without the nodes to blame, which proves nothing.
func (h *gangSearch) solve(all gangRules, c certainty) gangPlace {
	t := h.gang
	steps := budget.Of(gangSteps)
	running := t.runningLeaves()
	if b := t.breach(running, all); b != nil && b.Certain {
		return gangPlace{gang.Solution{Proved: true}, t.ranks}
	}
	for range maxRetries {
		found := h.solveOnce(all, c, steps)
		found.Proved = found.Proved && all.excludedLeaves == nil
		b := t.breach(leavesOf(found.Shares), all)
		if b == nil || !b.Certain && c == possible {
			return found
		}
		culprits := t.tree.Culprits(b, all.limit, func(leaf int32) bool {
			_, runs := slices.BinarySearch(running, leaf)
			return !runs
		})
		if culprits == nil {
			break
		}
		all.excludedLeaves = append(slices.Clip(all.excludedLeaves), culprits...)
	}
	return gangPlace{ranks: t.ranks}
}

func leavesOf(shares []gang.Share) []int32 {
	leaves := make([]int32, len(shares))
	for i, s := range shares {
		leaves[i] = s.Unit
	}
	return leaves
}

func (t *podGang) runningLeaves() []int32 {
	leaves := slices.DeleteFunc(slices.Clone(t.ranks.Leaves), func(leaf int32) bool { return leaf == gang.Unplaced })
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

func (t *podGang) breach(leaves []int32, all gangRules) *network.Breach {
	if all.limit == (network.Link{}) {
		return nil
	}
	return t.tree.Breach(leaves, all.limit)
}

// problem reports false when the running members alone break a slice.
func (h *gangSearch) problem(all gangRules, c certainty) (p gang.Problem, open bool) {
	t := h.gang
	p = gang.Problem{
		Tree:     t.tree,
		Rules:    all.rules,
		Size:     t.size,
		Capacity: h.usable(all, c, h.workers),
		Stop:     func() bool { return h.ctx.Err() != nil },
	}
	if all.limit != (network.Link{}) {
		severed := t.tree.Severed(all.limit)
		p.Apart = func(u *network.Unit) bool {
			return severed[u] || !u.Uneven && (c == sure && !u.Across.Meets(all.limit) || u.Across.Misses(all.limit))
		}
	}
	return p, t.ranks.Pin(&p)
}

// usable leaves out the shunned and, for a sure place, the nodes whose missing label hides whether a rule is kept.
func (h *gangSearch) usable(all gangRules, c certainty, r *leafCapacity) []int32 {
	room := r.possible
	depth := 0
	if c == sure {
		room = r.sure
		depth = all.lowestCounted()
	}
	if depth == 0 && all.excludedLeaves == nil {
		return room
	}
	room = slices.Clone(room)
	for _, u := range h.gang.tree.Units[depth] {
		if u.Unknown {
			room[u.FirstLeaf] = 0
		}
	}
	for _, leaf := range all.excludedLeaves {
		room[leaf] = 0
	}
	return room
}

// lowestCounted returns the lowest depth above the nodes where two units that are really one could break a rule.
func (all gangRules) lowestCounted() int {
	for level, rule := range slices.Backward(all.rules) {
		if level < len(all.rules)-1 && (rule.Max > 0 || rule.Partitions > 1) {
			return level + 1
		}
		// These count units within each parent.
		if level > 0 && (rule.One || rule.Partitions > 0) && !all.rules[level-1].One {
			return level
		}
	}
	return 0
}

func (h *gangSearch) solveOnce(all gangRules, c certainty, steps *budget.Steps) gangPlace {
	roster := h.gang.ranks
	p, open := h.problem(all, c)
	switch {
	case !open || slices.ContainsFunc(p.Rules, func(r gang.Rule) bool { return r.Factor > 0 && p.Size%r.Factor != 0 }):
		return gangPlace{gang.Solution{Proved: true}, roster}
	case h.leader == nil:
		return gangPlace{gang.Solve(p, steps), roster}
	}
	seats := gang.Leader{Capacity: h.usable(all, c, h.leader), Beside: func(leaf int32) int32 { return h.besideLeader(leaf, c) }}
	found, leaf := gang.SolveLed(p, seats, steps)
	roster.Leaves = slices.Concat([]int32{leaf}, roster.Leaves[1:])
	return gangPlace{found, roster}
}

func (h *gangSearch) besideLeader(leaf int32, c certainty) int32 {
	r, known := h.beside[leaf]
	if !known {
		s := h.candidateAt(h.gang.tree, leaf)
		if d := s.filter(h.gang.leader, h.clusterResources, morePodsFollow); d.Verdict != noFit {
			r, _ = countCopies(h.ctx, s.assume(h.gang.leader, d), h.gang.workers, d.Cluster, h.gang.size) // The caller looks at ctx.
		}
		h.beside[leaf] = r
	}
	if c == sure {
		return int32(r.sure)
	}
	return int32(r.atMost(h.gang.workers, h.gang.size))
}
