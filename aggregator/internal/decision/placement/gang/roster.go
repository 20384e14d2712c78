package gang

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Unplaced is the leaf of a rank that has none yet.
const Unplaced = -1

// Slice keeps each run of Size workers' ranks within one unit of a depth.
type Slice struct{ Depth, Size int }

// Ranks is a gang's members by rank.
type Ranks struct {
	Tree   *network.Tree
	Leaves []int32
	// Led is set when rank 0 is a leader, which is of no slice.
	Led bool
	// Slices has the lowest level first, and each size divides the next.
	Slices []Slice
}

// Place is one unit of a tree.
type Place struct {
	Depth int
	Unit  int32
}

// Above returns the unit of a depth that holds a leaf.
func Above(t *network.Tree, leaf int32, depth int) Place {
	at := Place{len(t.Levels), leaf}
	for at.Depth > depth {
		at = Place{at.Depth - 1, t.Units[at.Depth][at.Unit].Parent}
	}
	return at
}

func (r Ranks) firstWorker() int {
	if r.Led {
		return 1
	}
	return 0
}

// Pin gives a problem the members that have their leaves, and reports false
// if those already split a slice that its rules keep.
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
	if r.Led && r.Leaves[0] != Unplaced {
		p.Leader = &r.Leaves[0]
	}
	for _, s := range r.Slices {
		if p.Rules[s.Depth-1].Slice == 0 {
			continue
		}
		for mates := range slices.Chunk(r.Leaves[r.firstWorker():], s.Size) {
			first := slices.IndexFunc(mates, isPlaced)
			if first < 0 {
				continue
			}
			home := Above(r.Tree, mates[first], s.Depth)
			if slices.ContainsFunc(mates, func(leaf int32) bool { return isPlaced(leaf) && Above(r.Tree, leaf, s.Depth) != home }) {
				return false
			}
			if p.Owed == nil {
				p.Owed = map[Place]int{}
			}
			p.Owed[home] += s.Size
		}
	}
	return true
}

func isPlaced(leaf int32) bool { return leaf != Unplaced }

// Fill returns every rank's leaf. Each unplaced rank takes the free place of a
// solution that is nearest to its neighbour, so a unit is filled before it is left.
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
				run[i], free = r.take(free, near)
			}
			near = run[i]
		}
	}
	// A slice that has begun can be finished in one unit only, so it chooses first.
	for _, s := range r.Slices {
		for mates := range slices.Chunk(leaves[r.firstWorker():], s.Size) {
			if slices.ContainsFunc(mates, isPlaced) {
				fill(mates)
			}
		}
	}
	fill(leaves)
	return leaves
}

func byUnit(s Share, unit int32) int { return int(s.Unit - unit) }

func (r Ranks) take(free []Share, near int32) (leaf int32, rest []Share) {
	at := 0
	for depth, u := len(r.Tree.Levels), near; depth > 0; depth-- {
		unit := &r.Tree.Units[depth][u]
		if i, _ := slices.BinarySearchFunc(free, unit.FirstLeaf, byUnit); i < len(free) && free[i].Unit < unit.EndLeaf {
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
