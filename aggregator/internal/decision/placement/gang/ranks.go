package gang

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Unplaced is the leaf of a rank that has not been placed yet.
const Unplaced = -1

// Slice requires each run of Size consecutive workers to lie within one unit at Depth.
type Slice struct{ Depth, Size int }

// Ranks gives the leaf of each member of a gang, by rank.
type Ranks struct {
	Tree   *network.Tree
	Leaves []int32
	// HasLeader is set when rank 0 is a leader, which belongs to no slice.
	HasLeader bool
	// Slices lists the lowest level first. Each slice's size divides that of the next.
	Slices []Slice
}

// Place is one unit of a tree.
type Place struct {
	Depth int
	Unit  int32
}

// ancestor returns the unit at a depth that contains a leaf.
func ancestor(t *network.Tree, leaf int32, depth int) Place {
	at := Place{len(t.Levels), leaf}
	for at.Depth > depth {
		at = Place{at.Depth - 1, t.Units[at.Depth][at.Unit].Parent}
	}
	return at
}

func (r Ranks) firstWorker() int {
	if r.HasLeader {
		return 1
	}
	return 0
}

// Pin adds the members that are already placed to a problem. It returns false if those members already split a slice
// that the problem's rules keep together.
func (r Ranks) Pin(p *Problem) bool {
	counts := map[int32]int{}
	for _, leaf := range r.Leaves {
		if leaf != Unplaced {
			counts[leaf]++
		}
	}
	for _, leaf := range slices.Sorted(maps.Keys(counts)) {
		p.Pinned = append(p.Pinned, Share{leaf, counts[leaf]})
	}
	if r.HasLeader && r.Leaves[0] != Unplaced {
		p.Leader = &r.Leaves[0]
	}
	for _, s := range r.Slices {
		if p.Rules[s.Depth-1].Slice == 0 {
			continue
		}
		for members := range slices.Chunk(r.Leaves[r.firstWorker():], s.Size) {
			first := slices.IndexFunc(members, isPlaced)
			if first < 0 {
				continue
			}
			sliceUnit := ancestor(r.Tree, members[first], s.Depth)
			isOutside := func(leaf int32) bool { return isPlaced(leaf) && ancestor(r.Tree, leaf, s.Depth) != sliceUnit }
			if slices.ContainsFunc(members, isOutside) {
				return false
			}
			if p.RequiredWorkers == nil {
				p.RequiredWorkers = map[Place]int{}
			}
			p.RequiredWorkers[sliceUnit] += s.Size
		}
	}
	return true
}

func isPlaced(leaf int32) bool { return leaf != Unplaced }

// Fill returns the leaf of every rank under a solution's shares. Each unplaced rank takes the free place nearest to
// the rank before it, so one unit is filled before the next is begun.
func (r Ranks) Fill(shares []Share) []int32 {
	leaves := slices.Clone(r.Leaves)
	free := slices.Clone(shares)
	for _, leaf := range leaves {
		if isPlaced(leaf) {
			at, _ := slices.BinarySearchFunc(free, leaf, byUnit)
			free[at].Count--
		}
	}
	free = slices.DeleteFunc(free, func(s Share) bool { return s.Count == 0 })
	fill := func(run []int32) {
		first := slices.IndexFunc(run, isPlaced)
		near := shares[0].Unit
		if first >= 0 {
			near = run[first]
		}
		for i := range run {
			if !isPlaced(run[i]) {
				run[i], free = r.takeNearest(free, near)
			}
			near = run[i]
		}
	}
	// A slice that has a placed member can be finished in only one unit, so those slices choose first.
	for _, s := range r.Slices {
		for members := range slices.Chunk(leaves[r.firstWorker():], s.Size) {
			if slices.ContainsFunc(members, isPlaced) {
				fill(members)
			}
		}
	}
	fill(leaves)
	return leaves
}

func byUnit(s Share, unit int32) int { return int(s.Unit - unit) }

// takeNearest removes from free the place that is nearest to a leaf. It returns that place's leaf and the remaining places.
func (r Ranks) takeNearest(free []Share, near int32) (leaf int32, rest []Share) {
	at := 0
	u := near
	for depth := len(r.Tree.Levels); depth > 0; depth-- {
		unit := &r.Tree.Units[depth][u]
		i, _ := slices.BinarySearchFunc(free, unit.FirstLeaf, byUnit)
		if i < len(free) && free[i].Unit < unit.EndLeaf {
			at = i
			break
		}
		u = unit.Parent
	}
	leaf = free[at].Unit
	free[at].Count--
	switch {
	case free[at].Count > 0:
		return leaf, free
	case at == 0:
		return leaf, free[1:]
	}
	return leaf, slices.Delete(free, at, at+1)
}
