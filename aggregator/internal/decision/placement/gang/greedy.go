package gang

import "slices"

// greedy appends the leaves' shares of so many pods in a unit, splitting them
// level by level and never going back. It returns nil if that breaks a rule.
// Under loose rules it never does, and each split is the best for its own level.
func (b *bounds) greedy(depth int, u int32, count int, shares []Share) []Share {
	if !b.allows(depth, u, count) {
		return nil
	}
	if depth == b.leafDepth {
		return append(shares, Share{u, count})
	}
	split := b.split(depth, u, count)
	for _, share := range split {
		shares = b.greedy(depth+1, share.Unit, share.Count, shares)
		if shares == nil {
			return nil
		}
	}
	if split == nil {
		return nil
	}
	return shares
}

// grain returns what the shares of a depth's units are multiples of, and the least of them, by the rules from there down.
func (b *bounds) grain(depth int) (step, least int) {
	step = 1
	least = 1
	for _, rule := range slices.Backward(b.Rules[depth-1:]) {
		for _, factor := range []int{rule.Factor, rule.Slice} {
			for base := step; factor > 1 && step%factor != 0 && step <= b.Size; {
				step += base
			}
		}
		least = (max(least, rule.Min) + step - 1) / step * step
		if rule != b.Rules[depth-1] {
			least = min(noLimit, least*max(1, rule.Partitions))
		}
	}
	return step, least
}

func (b *bounds) split(depth int, u int32, count int) []Share {
	rule := b.Rules[depth]
	windows := b.children(depth, u, nil)
	step, least := b.grain(depth + 1)
	slices.SortStableFunc(windows, pinnedThenLargest)
	pinned := len(windows)
	if first := slices.IndexFunc(windows, func(c window) bool { return c.pinned == 0 }); first >= 0 {
		pinned = first
	}
	used := 0
	room := 0
	for ; used < len(windows) && (room < count || used < pinned); used++ {
		room += windows[used].hi
	}
	switch single := b.single(depth, u); {
	case room < count, single && (used > 1 || rule.Partitions > 1), rule.Partitions > len(windows), rule.Partitions > 0 && used > rule.Partitions:
		return nil
	case rule.Partitions > 0:
		used = rule.Partitions
	case rule.Spread && !single:
		used = max(used, min(len(windows), pinned+(count-b.pinnedIn(depth, u))/least))
	case used > pinned: // The last is the tightest that takes the rest.
		rest := max(least, count-(room-windows[used-1].hi))
		for last := len(windows) - 1; last >= used; last-- {
			if windows[last].hi >= rest {
				windows[used-1] = windows[last]
				break
			}
		}
	}
	return deal(windows[:used], count, step, least, rule.Spread)
}

// deal gives each unit its least, and then the rest in steps: to the emptiest in turn, or to one until it is full.
func deal(windows []window, count, step, least int, spread bool) []Share {
	shares := make([]Share, len(windows))
	for i, c := range windows {
		shares[i] = Share{c.unit, max(c.pinned, least)}
		count -= shares[i].Count
		if shares[i].Count > c.hi || count < 0 {
			return nil
		}
	}
	for level, open := least, true; count >= step && open; level += step {
		open = false
		for i, c := range windows {
			more := min(count, c.hi-shares[i].Count) / step * step
			open = open || spread && more > 0
			if spread && shares[i].Count > level {
				more = 0
			} else if spread {
				more = min(more, step)
			}
			shares[i].Count += more
			count -= more
		}
	}
	if count > 0 {
		return nil
	}
	return shares
}
