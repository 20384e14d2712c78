package gang

// bounds is what can be told of every unit in one pass from the leaves up. Its slices are by depth and then unit.
type bounds struct {
	Problem
	leafDepth int
	// room is a unit's under no rule. most is at least the most that it can
	// take, and exactly that where all rules from its depth down are loose.
	room, most [][]int32
	pinned     []map[int32]int
	// led is the unit of each depth that has the leader.
	led []int32
	// looseFrom tells for each depth whether all rules below it are loose.
	looseFrom []bool
	// widest is the largest most of any leaf.
	widest int
	// impossible is set when the pinned alone break a rule.
	impossible bool
}

const noLimit = 1 << 30

func newBounds(p Problem) *bounds {
	depths := len(p.Tree.Units)
	b := &bounds{
		Problem:   p,
		leafDepth: depths - 1,
		room:      make([][]int32, depths),
		most:      make([][]int32, depths),
		pinned:    make([]map[int32]int, depths),
		looseFrom: make([]bool, depths),
	}
	b.placePinned()
	for depth := b.leafDepth; depth >= 0; depth-- {
		b.looseFrom[depth] = depth == b.leafDepth || b.looseFrom[depth+1] && p.Rules[depth].Loose()
		units := p.Tree.Units[depth]
		b.room[depth] = p.Capacity
		b.most[depth] = make([]int32, len(units))
		if depth == b.leafDepth {
			copy(b.most[depth], p.Capacity)
			for leaf, count := range b.pinned[depth] {
				b.most[depth][leaf] += int32(count)
			}
		} else {
			b.room[depth] = make([]int32, len(units))
			for u := range units {
				b.room[depth][u], b.most[depth][u] = b.sum(depth, int32(u))
			}
		}
		b.limit(depth)
	}
	return b
}

func (b *bounds) placePinned() {
	for _, pin := range b.Pinned {
		for depth, u := b.leafDepth, pin.Unit; depth >= 0; depth-- {
			if b.pinned[depth] == nil {
				b.pinned[depth] = map[int32]int{}
			}
			b.pinned[depth][u] += pin.Count
			u = b.Tree.Units[depth][u].Parent
		}
	}
	if b.Leader != nil {
		b.led = make([]int32, b.leafDepth+1)
		for depth, u := b.leafDepth, *b.Leader; depth >= 0; depth-- {
			b.led[depth] = u
			u = b.Tree.Units[depth][u].Parent
		}
	}
}

func (b *bounds) pinnedIn(depth int, u int32) int {
	if b.Pinned == nil {
		return 0
	}
	return b.pinned[depth][u]
}

// single reports whether only one of a unit's children can be used.
func (b *bounds) single(depth int, u int32) bool {
	rule := b.Rules[depth]
	return rule.One || rule.Partitions == 1 || b.Apart != nil && b.Apart(&b.Tree.Units[depth][u])
}

func (b *bounds) sum(depth int, u int32) (room, most int32) {
	unit := &b.Tree.Units[depth][u]
	var largest int32
	for _, own := range b.room[depth+1][unit.First:unit.End] {
		room = min(noLimit, room+own)
	}
	for _, own := range b.most[depth+1][unit.First:unit.End] {
		most = min(noLimit, most+own)
		largest = max(largest, own)
	}
	if !b.single(depth, u) {
		return room, most
	}
	if pinned := b.pinnedIn(depth, u); pinned > 0 {
		largest = 0
		for child := unit.First; child < unit.End; child++ {
			if b.pinnedIn(depth+1, child) == pinned {
				largest = b.most[depth+1][child]
			}
		}
	}
	return room, largest
}

// limit holds the units of a depth to their level's rule.
func (b *bounds) limit(depth int) {
	var rule Rule
	if depth > 0 {
		rule = b.Rules[depth-1]
	}
	ceiling := int32(b.Size)
	widest := int32(0)
	if rule.Max > 0 {
		ceiling = min(ceiling, int32(rule.Max))
	}
	for u, most := range b.most[depth] {
		most = min(most, ceiling)
		if !rule.Loose() {
			for most > 0 && !b.allows(depth, int32(u), int(most)) {
				most--
			}
		}
		b.most[depth][u] = most
		widest = max(widest, most)
	}
	if depth == b.leafDepth {
		b.widest = int(widest)
	}
	for u, count := range b.pinned[depth] {
		b.impossible = b.impossible || count > int(b.most[depth][u])
	}
}

// allows reports whether a unit's own level lets it have so many pods, which is not 0.
func (b *bounds) allows(depth int, u int32, count int) bool {
	if depth == 0 {
		return true
	}
	rule := &b.Rules[depth-1]
	workers := count
	if b.led != nil && b.led[depth] == u {
		workers--
	}
	if b.Owed != nil && workers < b.Owed[Place{depth, u}] {
		return false
	}
	return count >= rule.Min && (rule.Max == 0 || count <= rule.Max) && (rule.Factor <= 1 || count%rule.Factor == 0) && (rule.Slice <= 1 || workers%rule.Slice == 0)
}

// window is the numbers of pods, other than 0, that a unit is asked about.
type window struct {
	unit   int32
	lo, hi int
	// pinned is how many it has already. With any, it cannot go unused.
	pinned int
}

// children returns the windows of a unit's children that can be used, each as wide as it can be.
func (b *bounds) children(depth int, u int32, into []window) []window {
	unit := &b.Tree.Units[depth][u]
	for child := unit.First; child < unit.End; child++ {
		if most := b.most[depth+1][child]; most > 0 {
			pinned := b.pinnedIn(depth+1, child)
			into = append(into, window{child, max(1, pinned), int(most), pinned})
		}
	}
	return into
}
