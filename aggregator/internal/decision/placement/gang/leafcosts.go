package gang

import "slices"

// leastCosts calls each with the least objective of every number of pods from lo to hi that fits the leaves under a
// monotone rule. It reorders the leaves.
func leastCosts(leaves []countRange, spread bool, lo, hi int, each func(count, objective int)) {
	count := 0
	objective := 0
	addPods := func(more, costOfEach int) {
		for n := max(lo, count+1); n <= min(hi, count+more); n++ {
			each(n, objective+(n-count)*costOfEach)
		}
		count += more
		objective += more * costOfEach
	}
	for _, leaf := range leaves {
		if leaf.pinned > 0 {
			count += leaf.pinned
			objective += Rule{Spread: spread}.cost(leaf.pinned)
		}
	}
	if count >= lo && count <= hi {
		each(count, objective)
	}
	if spread {
		// Each round adds one pod to every leaf that has exactly level pods and can take another.
		for level := 0; count < hi; level++ {
			growing := 0
			allFull := true
			for _, leaf := range leaves {
				if level >= leaf.hi {
					continue
				}
				allFull = false
				if leaf.pinned <= level {
					growing++
				}
			}
			if allFull {
				return
			}
			addPods(growing, 2*level+1) // This is how much the square of level grows.
		}
		return
	}
	slices.SortFunc(leaves, pinnedThenLargest)
	for _, leaf := range leaves {
		if leaf.pinned == 0 {
			objective++
		}
		addPods(leaf.hi-leaf.pinned, 0)
		if count >= hi {
			return
		}
	}
}

// pinnedThenLargest orders the units with pinned members first, and then by falling capacity.
func pinnedThenLargest(a, b countRange) int {
	used := min(1, b.pinned) - min(1, a.pinned)
	if used != 0 {
		return used
	}
	return b.hi - a.hi
}
