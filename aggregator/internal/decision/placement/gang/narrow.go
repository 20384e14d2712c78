package gang

import "slices"

// narrow returns the numbers of pods that an optimal placement could give each
// child of a unit, and whether it uses just one child.
func (b *bounds) narrow(depth int, w window) (windows []window, single bool) {
	windows = b.children(depth, w.unit, nil)
	single = b.single(depth, w.unit)
	pinned := b.pinnedIn(depth, w.unit)
	// A level's objective comes before all below it, so with loose rules its optimum alone narrows the choice.
	switch {
	case single && pinned > 0:
		windows = slices.DeleteFunc(windows, func(c window) bool { return c.pinned != pinned })
	case single, !b.looseFrom[depth]:
	case b.Rules[depth].Spread:
		low := waterLevel(windows, w.lo)
		high := waterLevel(windows, w.hi)
		for i, c := range windows {
			windows[i].lo = max(c.lo, min(c.hi, low))
			windows[i].hi = max(c.pinned, min(c.hi, high+1))
		}
	case pinned > 0:
		if used := slices.DeleteFunc(slices.Clone(windows), func(c window) bool { return c.pinned == 0 }); capacity(used) >= w.hi {
			windows = used
		}
	default:
		var least int
		least, single = leastShare(windows, w)
		for i := range windows {
			windows[i].lo = least
		}
	}
	all := capacity(windows)
	for i, c := range windows {
		windows[i].lo = max(c.lo, w.lo-(all-c.hi))
		if single {
			windows[i].lo = max(c.lo, w.lo)
		}
		windows[i].hi = min(c.hi, w.hi-(pinned-c.pinned))
	}
	return slices.DeleteFunc(windows, func(c window) bool { return c.lo > c.hi && c.pinned == 0 }), single
}

func capacity(windows []window) (sum int) {
	for _, c := range windows {
		sum += c.hi
	}
	return sum
}

// leastShare returns the fewest pods that a used unit has when as few units as
// possible take a number in the window, and whether one unit takes any such number.
func leastShare(windows []window, w window) (least int, single bool) {
	sizes := make([]int, len(windows))
	for i, c := range windows {
		sizes[i] = c.hi
	}
	slices.Sort(sizes)
	others := 0
	for _, size := range slices.Backward(sizes) {
		if others+size >= w.hi {
			break
		}
		others += size
	}
	return max(1, w.lo-others), others == 0
}

// waterLevel returns the highest level up to which the units can all be filled with so many pods.
func waterLevel(windows []window, count int) int {
	low := 0
	high := count
	for low < high {
		level := (low + high + 1) / 2
		filled := 0
		for _, c := range windows {
			filled += max(c.pinned, min(c.hi, level))
		}
		if filled <= count {
			low = level
		} else {
			high = level - 1
		}
	}
	return low
}

// leastCosts gives the least objective of each number of pods from lo to hi
// that fits leaves under a loose rule. It reorders the leaves.
func leastCosts(leaves []window, spread bool, lo, hi int, each func(count, objective int)) {
	count := 0
	objective := 0
	reach := func(more, step int) {
		for n := max(lo, count+1); n <= min(hi, count+more); n++ {
			each(n, objective+(n-count)*step)
		}
		count += more
		objective += more * step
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
		for level, open := 0, true; open && count < hi; level++ {
			rising := 0
			open = false
			for _, leaf := range leaves {
				open = open || level < leaf.hi
				if leaf.pinned <= level && level < leaf.hi {
					rising++
				}
			}
			reach(rising, 2*level+1)
		}
		return
	}
	slices.SortFunc(leaves, pinnedThenLargest)
	for _, leaf := range leaves {
		if leaf.pinned == 0 {
			objective++
		}
		reach(leaf.hi-leaf.pinned, 0)
		if count >= hi {
			return
		}
	}
}

func pinnedThenLargest(a, b window) int {
	if used := min(1, b.pinned) - min(1, a.pinned); used != 0 {
		return used
	}
	return b.hi - a.hi
}
