package gang

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Leader is a member of a size of its own.
type Leader struct {
	// Capacity is above 0 for the leaves that take it.
	Capacity []int32
	// Beside returns a leaf's room for workers once it has.
	Beside func(leaf int32) int32
}

// stepsPerLeaf is what setting up one more search counts for.
const stepsPerLeaf = 4

// SolveLed is Solve for a problem whose Size counts a leader that has no leaf
// yet. It tries the leader on each leaf, but where the workers alone would do no
// better than the best so far.
func SolveLed(p Problem, leader Leader, steps *budget.Steps) (best Solution, leaf int32) {
	l := newLeading(p, steps)
	guide := l.alone(Place{})
	if guide.Shares == nil {
		return guide.Solution, Unplaced
	}
	type standing struct{ parent, room, beside int32 }
	tried := map[standing]bool{}
	room := slices.Clone(p.Capacity)
	var least []int
	for _, at := range nearestFirst(p.Tree, leader.Capacity, guide.Shares) {
		if p.Stop != nil && p.Stop() {
			return best, leaf
		}
		_, pinned := slices.BinarySearchFunc(p.Pinned, at, byUnit)
		if l.hopeless(at, least, 0) {
			continue
		}
		own := standing{p.Tree.Nodes()[at].Parent, room[at], leader.Beside(at)}
		if !pinned && (tried[own] || own.beside == 0 && l.hopeless(at, least, 1)) {
			continue
		}
		led := p
		tried[own] = tried[own] || !pinned
		room[at] = own.beside
		led.Capacity = room
		led.Leader = &at
		led.Pinned = append(slices.Clip(p.Pinned), Share{at, 1})
		found := l.solve(led)
		room[at] = own.room
		if found.Shares != nil && (least == nil || slices.Compare(found.worth, least) < 0) {
			best.Shares = found.Shares
			leaf = at
			least = found.worth
		}
		if steps.Exhausted() {
			break
		}
	}
	best.Proved = !steps.Exhausted()
	return best, leaf
}

// leading keeps the best that the workers alone can do within each unit.
type leading struct {
	Problem
	steps *budget.Steps
	// before[leaf] is the room of the leaves before it.
	before []int
	within map[Place]valued
}

// valued has the objective of each level, and then the room of the used units of each above the nodes.
type valued struct {
	Solution
	worth []int
}

func newLeading(p Problem, steps *budget.Steps) *leading {
	l := &leading{Problem: p, steps: steps, before: make([]int, len(p.Capacity)+1), within: map[Place]valued{}}
	for leaf, room := range p.Capacity {
		l.before[leaf+1] = l.before[leaf] + int(room)
	}
	return l
}

func (l *leading) solve(p Problem) valued {
	l.steps.SpendMany(stepsPerLeaf * len(p.Capacity))
	v := valued{Solution: Solve(p, l.steps)}
	v.worth = p.Objective(v.Shares)
	for depth, shares := range Spans(p.Tree, v.Shares)[1:len(p.Rules)] {
		room := 0
		for _, s := range shares {
			u := &p.Tree.Units[depth+1][s.Unit]
			room += l.before[u.EndLeaf] - l.before[u.FirstLeaf]
		}
		v.worth = append(v.worth, room)
	}
	return v
}

// alone keeps only the rules that still hold once a leader is taken away.
func (l *leading) alone(at Place) valued {
	v, known := l.within[at]
	if !known {
		p := l.Problem
		u := &l.Tree.Units[at.Depth][at.Unit]
		p.Size--
		p.Rules = slices.Clone(p.Rules)
		p.Capacity = make([]int32, len(p.Capacity))
		copy(p.Capacity[u.FirstLeaf:u.EndLeaf], l.Capacity[u.FirstLeaf:])
		for i, r := range p.Rules {
			p.Rules[i] = Rule{Spread: r.Spread, One: r.One, Max: r.Max, Slice: r.Slice}
		}
		v = l.solve(p)
		l.within[at] = v
	}
	return v
}

// hopeless reports whether a leader on a leaf, adding so many nodes to its workers', cannot beat the least so far.
func (l *leading) hopeless(leaf int32, least []int, nodes int) bool {
	// To win, a placement must lie in one unit for as far down as the least does.
	depth := 0
	for depth < len(l.Rules)-1 && (l.Rules[depth].One || least != nil && !l.Rules[depth].Spread && least[depth] == 1) {
		depth++
	}
	v := l.alone(Above(l.Tree, leaf, depth))
	if !v.Proved || v.Shares == nil || least == nil {
		return v.Proved && v.Shares == nil
	}
	floor := slices.Clone(v.worth)
	floor[len(l.Rules)-1] += nodes
	return slices.Compare(floor, least) >= 0
}

// nearestFirst returns the leaves that have room, by how low they meet some used leaves, and then the tightest first.
func nearestFirst(t *network.Tree, room []int32, used []Share) (leaves []int32) {
	meets := make([]int, len(room))
	for depth, shares := range Spans(t, used) {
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
