// Package gang splits a gang's pods among the units of a tree.
//
// The objective adds up over subtrees and is compared level by level, so the
// best way to put each number of pods in a unit follows from the best ways for
// its children. Most of that table is never needed: each unit is asked only
// about the numbers that an optimal placement could give it.
package gang

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Rule governs how each parent's pods are split among its units of one level.
// The zero value packs them, and a number that is 0 does not apply.
type Rule struct {
	Spread bool
	// One allows only one unit.
	One                          bool
	Partitions, Min, Max, Factor int
	// Slice is a Factor that does not count the leader.
	Slice int
}

// Loose reports whether whatever can be split by the rule can be with fewer pods too.
func (r Rule) Loose() bool { return r.Partitions <= 1 && r.Min <= 1 && r.Factor <= 1 && r.Slice <= 1 }

// Problem is a gang and the room for it.
type Problem struct {
	Tree *network.Tree
	// Rules has one for each of the tree's levels.
	Rules []Rule
	// Size includes the Pinned.
	Size int
	// Capacity is how many more pods each leaf takes.
	Capacity []int32
	// Pinned is the members whose leaves are given.
	Pinned []Share
	// Leader is the leaf of a pinned member that is of no slice, or nil.
	Leader *int32
	// Owed is the workers that a unit must have to finish the slices begun in it.
	Owed map[Place]int
	// Apart, if set, reports whether a unit's children are too far apart to share the gang.
	Apart func(*network.Unit) bool
	// Stop, if set, ends the search as running out of steps does.
	Stop func() bool
}

// Share is how many pods one unit has.
type Share struct {
	Unit  int32
	Count int
}

// Solution is a placement, or none.
type Solution struct {
	// Shares is by leaf in order, with the Pinned. It is nil if no placement was found.
	Shares []Share
	// Proved says that there is no better placement or, without Shares, none at all.
	Proved bool
}

// Solve finds the best placement or, when that takes too many steps, any that it can.
func Solve(p Problem, steps *budget.Steps) Solution {
	return solve(p, p.Size, steps)
}

// Largest is Solve for as many of the gang's pods as can be placed.
func Largest(p Problem, steps *budget.Steps) Solution { return solve(p, 1, steps) }

func solve(p Problem, least int, steps *budget.Steps) Solution {
	b := newBounds(p)
	most := min(p.Size, int(b.most[0][0]))
	least = max(least, b.pinnedIn(0, 0))
	if most < least || b.impossible {
		return Solution{Proved: true}
	}
	if b.looseFrom[0] {
		least = most
	}
	var shares []Share
	switch l := newLayout(b); {
	case l.words <= 2:
		shares = search[[2]uint64](b, l, least, most, steps)
	case l.words <= 4:
		shares = search[[4]uint64](b, l, least, most, steps)
	default:
		shares = search[[2 * (network.MaxLevels + 1)]uint64](b, l, least, most, steps)
	}
	proved := !steps.Exhausted()
	if !proved {
		shares = b.greedy(0, 0, most, nil)
	}
	slices.SortFunc(shares, func(a, b Share) int { return int(a.Unit - b.Unit) })
	return Solution{Shares: shares, Proved: proved}
}

// Spans returns the shares of every depth, given those of the leaves.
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

// Objective returns what each level minimises, from the top down.
func (p *Problem) Objective(leaves []Share) []int {
	costs := make([]int, len(p.Rules))
	for level, shares := range Spans(p.Tree, leaves)[1:] {
		for _, s := range shares {
			costs[level] += p.Rules[level].cost(s.Count)
		}
	}
	return costs
}

func (r Rule) cost(count int) int {
	if r.Spread {
		return count * count
	}
	return 1
}
