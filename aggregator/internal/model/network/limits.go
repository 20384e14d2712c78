package network

import (
	"math"
	"slices"
	"time"
)

// UnitsOutsideLimit returns the Uneven units in which every two nodes that meet there are known to miss a limit.
func (t *Tree) UnitsOutsideLimit(limit Link) map[*Unit]bool {
	outside := map[*Unit]bool{}
	for depth, units := range t.Units[:len(t.Levels)] {
		for i := range units {
			if units[i].Uneven {
				outside[&units[i]] = t.allPairsMiss(&units[i], depth, limit)
			}
		}
	}
	return outside
}

// allPairsMiss reports whether every two nodes under different children of a unit are known to miss a limit.
func (t *Tree) allPairsMiss(u *Unit, depth int, limit Link) bool {
	// lowest holds, for each child, the lowest latency of an uplink that does not miss the limit by itself.
	var lowest []time.Duration
	for _, child := range t.Units[depth+1][u.First:u.End] {
		var latencies []time.Duration
		for leaf := child.FirstLeaf; leaf < child.EndLeaf; leaf++ {
			_, worst := t.uplink(leaf, depth)
			if !worst.Misses(limit) {
				latencies = append(latencies, worst.Latency)
			}
		}
		if latencies != nil {
			lowest = append(lowest, slices.Min(latencies))
		}
	}
	if len(lowest) < 2 {
		return true
	}
	slices.Sort(lowest)
	return Link{Latency: lowest[0] + lowest[1]}.Misses(limit)
}

// LimitViolation is a pair of nodes whose link is not known to be within a limit.
type LimitViolation struct {
	A, B int32
	// Certain is set when the link is known to miss the limit.
	Certain bool
}

// FindViolation returns a violation among some sorted leaves, or nil if there is none. It prefers a certain violation.
func (t *Tree) FindViolation(leaves []int32, limit Link) (found *LimitViolation) {
	for depth, units := range t.Units[:len(t.Levels)] {
		for _, u := range units {
			first, _ := slices.BinarySearch(leaves, u.FirstLeaf)
			end, _ := slices.BinarySearch(leaves, u.EndLeaf)
			if end-first < 2 {
				continue
			}
			for a, b := range t.extremePairs(leaves[first:end], depth) {
				link, best := t.linkThrough(a, b, depth)
				if best.Misses(limit) {
					return &LimitViolation{A: a, B: b, Certain: true}
				}
				if found == nil && !link.Meets(limit) {
					found = &LimitViolation{A: a, B: b}
				}
			}
		}
	}
	return found
}

// LeavesToExclude returns the leaves to exclude in order to mend a certain violation. It takes the worse of the
// violation's two leaves that can be excluded, and returns every leaf of their unit that can be excluded and has an
// uplink at least as bad.
func (t *Tree) LeavesToExclude(violation *LimitViolation, limit Link, canExclude func(leaf int32) bool) (leaves []int32) {
	depth, unit := t.Meet(violation.A, violation.B)
	uplinkCost := func(leaf int32) time.Duration {
		_, worst := t.uplink(leaf, depth)
		if worst.Misses(limit) {
			return math.MaxInt64
		}
		return worst.Latency
	}
	least := time.Duration(-1)
	for _, leaf := range []int32{violation.A, violation.B} {
		if canExclude(leaf) {
			least = max(least, uplinkCost(leaf))
		}
	}
	if least < 0 {
		return nil // Neither of the two leaves can be excluded.
	}
	for leaf := t.Units[depth][unit].FirstLeaf; leaf < t.Units[depth][unit].EndLeaf; leaf++ {
		if canExclude(leaf) && uplinkCost(leaf) >= least {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}
