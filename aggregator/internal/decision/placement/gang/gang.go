// Package gang splits a gang's pods among the units of a topology tree, such as blocks, racks and nodes.
//
// The objective adds up over subtrees and is compared level by level. So the best way to put each number of pods in a
// unit follows from the best ways for its children, which is dynamic programming. Most entries of a unit's table are
// never needed: the search computes only the numbers of pods that an optimal placement could give the unit.
package gang

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Rule governs how a parent's pods are split among its units of one level. The zero value packs them into as few units
// as possible. A number that is 0 does not apply.
type Rule struct {
	// Spread splits the pods as evenly as possible instead of packing them.
	Spread bool
	// One allows only one unit under each parent.
	One bool
	// Partitions is the exact number of units to use under each parent.
	Partitions int
	// Min and Max bound the number of pods in each used unit.
	Min, Max int
	// Factor requires the number of pods in each used unit to be a multiple of it.
	Factor int
	// Slice is like Factor, but does not count the leader.
	Slice int
}

// Monotone reports whether the rule allows every smaller number of pods wherever it allows some number.
func (r Rule) Monotone() bool { return max(r.Partitions, r.Min, r.Factor, r.Slice) <= 1 }

// Problem is a gang and the capacity that is available for it.
type Problem struct {
	Tree *network.Tree
	// Rules has a rule for each of the tree's levels.
	Rules []Rule
	// Size is the number of pods in the gang, including those that are Pinned.
	Size int
	// Capacity is how many more pods each leaf takes.
	Capacity []int32
	// Pinned lists the members whose leaves are already chosen.
	Pinned []Share
	// Leader is the leaf of a pinned member that belongs to no slice, or nil.
	Leader *int32
	// RequiredWorkers is the number of workers that a unit must have to finish the slices that were begun in it.
	RequiredWorkers map[Place]int
	// Apart reports whether a unit's children are too far apart to share the gang. It may be nil.
	Apart func(*network.Unit) bool
	// Stop reports whether to end the search as if it had run out of steps. It may be nil.
	Stop func() bool
}

// Share is how many pods one unit has.
type Share struct {
	Unit  int32
	Count int
}

// Solution is a placement of the gang, or the lack of one.
type Solution struct {
	// Shares lists the used leaves in order, and includes the pinned members. It is nil if no placement was found.
	Shares []Share
	// Proved is set when no better placement exists or, if Shares is nil, when no placement exists at all.
	Proved bool
}

// Solve finds the best placement. If that takes too many steps, it returns a greedy placement if there is one.
func Solve(p Problem, steps *budget.Steps) Solution {
	return newBounds(p).solve(Place{}, p.Size, steps)
}

// Largest is like Solve, but places as many of the gang's pods as it can.
func Largest(p Problem, steps *budget.Steps) Solution { return newBounds(p).solve(Place{}, 1, steps) }

// solve places as many of the gang's pods as it can within one unit, provided that this is at least least.
// It ignores the rules of the levels above that unit.
func (b *bounds) solve(at Place, least int, steps *budget.Steps) Solution {
	most := min(b.Size, int(b.maxPods[at.Depth][at.Unit]))
	least = max(least, b.pinnedIn(0, 0))
	hasAllPinned := b.pinnedIn(at.Depth, at.Unit) == b.pinnedIn(0, 0)
	if most < least || b.impossible || !hasAllPinned {
		return Solution{Proved: true}
	}
	if b.monotoneFrom[0] {
		least = most
	}
	var shares []Share
	// The search is quickest with the smallest cost type that holds the layout.
	l := newCostLayout(b)
	switch {
	case l.words <= 2:
		shares = search[[2]uint64](b, l, at, least, most, steps)
	case l.words <= 4:
		shares = search[[4]uint64](b, l, at, least, most, steps)
	default:
		shares = search[[2 * (network.MaxLevels + 1)]uint64](b, l, at, least, most, steps)
	}
	proved := !steps.Exhausted()
	if !proved {
		shares = b.greedy(at.Depth, at.Unit, most, nil)
	}
	slices.SortFunc(shares, func(a, b Share) int { return int(a.Unit - b.Unit) })
	return Solution{Shares: shares, Proved: proved}
}

// Spans returns the shares of the units at every depth, given the shares of the leaves.
func Spans(t *network.Tree, leaves []Share) [][]Share {
	all := make([][]Share, len(t.Units))
	all[len(all)-1] = leaves
	for depth := len(all) - 1; depth > 0; depth-- {
		for _, s := range all[depth] {
			above := all[depth-1]
			parent := t.Units[depth][s.Unit].Parent
			if len(above) == 0 || above[len(above)-1].Unit != parent {
				above = append(above, Share{Unit: parent})
			}
			above[len(above)-1].Count += s.Count
			all[depth-1] = above
		}
	}
	return all
}

// Objective returns the value that each level minimises, from the top level down.
func (p *Problem) Objective(leaves []Share) []int {
	costs := make([]int, len(p.Rules))
	for level, shares := range Spans(p.Tree, leaves)[1:] {
		for _, s := range shares {
			costs[level] += p.Rules[level].cost(s.Count)
		}
	}
	return costs
}

// cost returns what a unit with count pods adds to its level's objective. Counting the used units packs the pods, and
// summing squares spreads them.
func (r Rule) cost(count int) int {
	if r.Spread {
		return count * count
	}
	return 1
}
