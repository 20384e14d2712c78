package gang

import "slices"

// greedy places count pods in a unit and appends the leaves' shares. It splits the pods level by level and never
// backtracks, so it returns nil if a split breaks a rule. Under monotone rules no split does, and each split is the
// best for its own level.
func (b *bounds) greedy(depth int, u int32, count int, shares []Share) []Share {
	if !b.allows(depth, u, count) {
		return nil
	}
	if depth == b.leafDepth {
		return append(shares, Share{u, count})
	}
	split := b.split(depth, u, count)
	if split == nil {
		return nil
	}
	for _, share := range split {
		shares = b.greedy(depth+1, share.Unit, share.Count, shares)
		if shares == nil {
			return nil
		}
	}
	return shares
}

// shareRule returns what the rules from a depth down require of the share of a unit at that depth. The share must be a
// multiple of step, and no smaller than least.
func (b *bounds) shareRule(depth int) (step, least int) {
	step = 1
	least = 1
	for _, rule := range slices.Backward(b.Rules[depth-1:]) {
		step = commonMultiple(step, rule.Factor, b.Size)
		step = commonMultiple(step, rule.Slice, b.Size)
		least = max(least, rule.Min)
		least = (least + step - 1) / step * step
		if rule != b.Rules[depth-1] {
			least = min(noLimit, least*max(1, rule.Partitions))
		}
	}
	return step, least
}

// commonMultiple returns the smallest multiple of base that factor divides, or the first multiple above limit.
func commonMultiple(base, factor, limit int) int {
	if factor <= 1 {
		return base
	}
	multiple := base
	for multiple%factor != 0 && multiple <= limit {
		multiple += base
	}
	return multiple
}

// split divides count pods among the children of a unit, or returns nil if it finds no way to.
func (b *bounds) split(depth int, u int32, count int) []Share {
	rule := b.Rules[depth]
	ranges := b.children(depth, u, nil)
	step, least := b.shareRule(depth + 1)
	slices.SortStableFunc(ranges, pinnedThenLargest)
	pinnedUnits := slices.IndexFunc(ranges, func(child countRange) bool { return child.pinned == 0 })
	if pinnedUnits < 0 {
		pinnedUnits = len(ranges)
	}
	// Use every child with pinned members, and then the largest children until the pods fit.
	used := 0
	capacity := 0
	for _, child := range ranges {
		if capacity >= count && used >= pinnedUnits {
			break
		}
		capacity += child.hi
		used++
	}
	single := b.single(depth, u)
	switch {
	case capacity < count:
		return nil
	case single && max(used, rule.Partitions) > 1:
		return nil
	case rule.Partitions > 0:
		if rule.Partitions < used || rule.Partitions > len(ranges) {
			return nil
		}
		used = rule.Partitions
	case rule.Spread && !single:
		unpinnedPods := count - b.pinnedIn(depth, u)
		usable := min(len(ranges), pinnedUnits+unpinnedPods/least)
		used = max(used, usable)
	case used > pinnedUnits:
		// Replace the last used child with the smallest child that takes the rest.
		inOthers := capacity - ranges[used-1].hi
		rest := max(least, count-inOthers)
		for last := len(ranges) - 1; last >= used; last-- {
			if ranges[last].hi >= rest {
				ranges[used-1] = ranges[last]
				break
			}
		}
	}
	return distribute(ranges[:used], count, step, least, rule.Spread)
}

// distribute gives each unit least pods, and then gives out the rest in multiples of step. If spread is set, the
// emptiest units get a step each in turn. Otherwise each unit is filled before the next. It returns nil if that does
// not place exactly count pods.
func distribute(ranges []countRange, count, step, least int, spread bool) []Share {
	shares := make([]Share, len(ranges))
	for i, child := range ranges {
		shares[i] = Share{child.unit, max(child.pinned, least)}
		count -= shares[i].Count
		if shares[i].Count > child.hi || count < 0 {
			return nil
		}
	}
	for level := least; count >= step; level += step {
		anyHadSpace := false
		for i, child := range ranges {
			more := min(count, child.hi-shares[i].Count) / step * step
			if more > 0 {
				anyHadSpace = true
			}
			if spread {
				if shares[i].Count > level {
					continue
				}
				more = min(more, step)
			}
			shares[i].Count += more
			count -= more
		}
		if !spread || !anyHadSpace {
			break
		}
	}
	if count > 0 {
		return nil
	}
	return shares
}
