package gang

import "slices"

// narrow returns, for each child of a unit, the numbers of pods that an optimal placement could give it. single is set
// if such a placement uses only one child.
func (b *bounds) narrow(depth int, parent countRange) (ranges []countRange, single bool) {
	ranges = b.children(depth, parent.unit, nil)
	single = b.single(depth, parent.unit)
	pinned := b.pinnedIn(depth, parent.unit)
	switch {
	case single && pinned > 0:
		// The one child must be the child that has all of the pinned members.
		ranges = slices.DeleteFunc(ranges, func(child countRange) bool { return child.pinned != pinned })
	case single, !b.monotoneFrom[depth]:
		// The cases below rely on monotone rules. With those, the optimum of this level alone narrows the choice,
		// because a level's objective outranks those of all lower levels.
	case b.Rules[depth].Spread:
		low := evenFillLevel(ranges, parent.lo)
		high := evenFillLevel(ranges, parent.hi)
		for i, child := range ranges {
			ranges[i].lo = max(child.lo, min(child.hi, low))
			ranges[i].hi = max(child.pinned, min(child.hi, high+1))
		}
	case pinned > 0:
		// Packing uses no other child if the children with pinned members can take all pods.
		used := slices.DeleteFunc(slices.Clone(ranges), func(child countRange) bool { return child.pinned == 0 })
		if totalCapacity(used) >= parent.hi {
			ranges = used
		}
	default:
		var least int
		least, single = leastShare(ranges, parent)
		for i := range ranges {
			ranges[i].lo = least
		}
	}
	total := totalCapacity(ranges)
	for i, child := range ranges {
		othersTakeAtMost := total - child.hi
		if single {
			othersTakeAtMost = 0
		}
		othersTakeAtLeast := pinned - child.pinned
		ranges[i].lo = max(child.lo, parent.lo-othersTakeAtMost)
		ranges[i].hi = min(child.hi, parent.hi-othersTakeAtLeast)
	}
	ranges = slices.DeleteFunc(ranges, func(child countRange) bool { return child.lo > child.hi && child.pinned == 0 })
	return ranges, single
}

func totalCapacity(ranges []countRange) (sum int) {
	for _, child := range ranges {
		sum += child.hi
	}
	return sum
}

// leastShare returns the fewest pods that a used child has when the parent's pods are packed into as few children as
// possible. single is set if one child can take any number in the parent's range.
func leastShare(ranges []countRange, parent countRange) (least int, single bool) {
	sizes := make([]int, len(ranges))
	for i, child := range ranges {
		sizes[i] = child.hi
	}
	slices.Sort(sizes)
	others := 0
	for _, size := range slices.Backward(sizes) {
		if others+size >= parent.hi {
			break
		}
		others += size
	}
	return max(1, parent.lo-others), others == 0
}

// evenFillLevel returns the largest number of pods that count pods can give every unit, where a smaller unit is simply
// full.
func evenFillLevel(ranges []countRange, count int) int {
	low := 0
	high := count
	for low < high {
		level := (low + high + 1) / 2
		filled := 0
		for _, child := range ranges {
			filled += max(child.pinned, min(child.hi, level))
		}
		if filled <= count {
			low = level
		} else {
			high = level - 1
		}
	}
	return low
}
