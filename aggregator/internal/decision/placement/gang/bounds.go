package gang

// bounds holds what one pass from the leaves up can tell about every unit. Its slices are indexed by depth and then by
// unit.
type bounds struct {
	Problem
	leafDepth int
	// capacity is how many more pods a unit could take under no rule.
	capacity [][]int32
	// maxPods is an upper bound on the pods that a unit can have under the rules. It is exact if all rules from the
	// unit's depth down are monotone.
	maxPods [][]int32
	// pinned counts the pinned members in each unit.
	pinned []map[int32]int
	// leaderUnit gives, for each depth, the unit that has the leader.
	leaderUnit []int32
	// monotoneFrom says, for each depth, whether all rules below that depth are monotone.
	monotoneFrom []bool
	// largestLeaf is the largest maxPods of any leaf.
	largestLeaf int
	// impossible is set when the pinned members alone break a rule.
	impossible bool
}

// noLimit is larger than any real capacity, and caps sums so that they cannot overflow.
const noLimit = 1 << 30

func newBounds(p Problem) *bounds {
	depths := len(p.Tree.Units)
	b := &bounds{
		Problem:      p,
		leafDepth:    depths - 1,
		capacity:     make([][]int32, depths),
		maxPods:      make([][]int32, depths),
		pinned:       make([]map[int32]int, depths),
		monotoneFrom: make([]bool, depths),
	}
	b.placePinned()
	b.boundLeaves()
	for depth := b.leafDepth - 1; depth >= 0; depth-- {
		b.boundParents(depth)
	}
	return b
}

func (b *bounds) boundLeaves() {
	depth := b.leafDepth
	b.monotoneFrom[depth] = true
	b.capacity[depth] = b.Capacity
	b.maxPods[depth] = make([]int32, len(b.Tree.Units[depth]))
	copy(b.maxPods[depth], b.Capacity)
	for leaf, count := range b.pinned[depth] {
		b.maxPods[depth][leaf] += int32(count)
	}
	b.applyRule(depth)
}

// boundParents computes the bounds of the units at a depth from those of their children.
func (b *bounds) boundParents(depth int) {
	units := len(b.Tree.Units[depth])
	b.monotoneFrom[depth] = b.monotoneFrom[depth+1] && b.Rules[depth].Monotone()
	b.capacity[depth] = make([]int32, units)
	b.maxPods[depth] = make([]int32, units)
	for u := range units {
		b.capacity[depth][u], b.maxPods[depth][u] = b.sumChildren(depth, int32(u))
	}
	b.applyRule(depth)
}

// placePinned counts the pinned members in every unit, and finds the units that have the leader.
func (b *bounds) placePinned() {
	for _, pin := range b.Pinned {
		u := pin.Unit
		for depth := b.leafDepth; depth >= 0; depth-- {
			if b.pinned[depth] == nil {
				b.pinned[depth] = map[int32]int{}
			}
			b.pinned[depth][u] += pin.Count
			u = b.Tree.Units[depth][u].Parent
		}
	}
	if b.Leader == nil {
		return
	}
	b.leaderUnit = make([]int32, b.leafDepth+1)
	u := *b.Leader
	for depth := b.leafDepth; depth >= 0; depth-- {
		b.leaderUnit[depth] = u
		u = b.Tree.Units[depth][u].Parent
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
	if rule.One || rule.Partitions == 1 {
		return true
	}
	return b.Apart != nil && b.Apart(&b.Tree.Units[depth][u])
}

// sumChildren returns a unit's capacity and maxPods from those of its children.
func (b *bounds) sumChildren(depth int, u int32) (capacity, most int32) {
	unit := &b.Tree.Units[depth][u]
	var largest int32
	for _, own := range b.capacity[depth+1][unit.First:unit.End] {
		capacity = min(noLimit, capacity+own)
	}
	for _, own := range b.maxPods[depth+1][unit.First:unit.End] {
		most = min(noLimit, most+own)
		largest = max(largest, own)
	}
	if !b.single(depth, u) {
		return capacity, most
	}
	pinned := b.pinnedIn(depth, u)
	if pinned > 0 {
		largest = 0
		for child := unit.First; child < unit.End; child++ {
			if b.pinnedIn(depth+1, child) == pinned {
				largest = b.maxPods[depth+1][child]
			}
		}
	}
	return capacity, largest
}

// applyRule lowers the maxPods of the units at a depth to what their level's rule allows.
func (b *bounds) applyRule(depth int) {
	var rule Rule
	if depth > 0 {
		rule = b.Rules[depth-1]
	}
	ceiling := int32(b.Size)
	largest := int32(0)
	if rule.Max > 0 {
		ceiling = min(ceiling, int32(rule.Max))
	}
	for u, most := range b.maxPods[depth] {
		most = min(most, ceiling)
		if !rule.Monotone() {
			for most > 0 && !b.allows(depth, int32(u), int(most)) {
				most--
			}
		}
		b.maxPods[depth][u] = most
		largest = max(largest, most)
	}
	if depth == b.leafDepth {
		b.largestLeaf = int(largest)
	}
	for u, count := range b.pinned[depth] {
		if count > int(b.maxPods[depth][u]) {
			b.impossible = true
		}
	}
}

// allows reports whether the rule of a unit's own level lets the unit have count pods. count must not be 0.
func (b *bounds) allows(depth int, u int32, count int) bool {
	if depth == 0 {
		return true
	}
	workers := count
	if b.leaderUnit != nil && b.leaderUnit[depth] == u {
		workers--
	}
	if b.RequiredWorkers != nil && workers < b.RequiredWorkers[Place{depth, u}] {
		return false
	}
	rule := &b.Rules[depth-1]
	switch {
	case count < rule.Min:
		return false
	case rule.Max != 0 && count > rule.Max:
		return false
	case rule.Factor > 1 && count%rule.Factor != 0:
		return false
	}
	return rule.Slice <= 1 || workers%rule.Slice == 0
}

// countRange is the numbers of pods, from lo to hi, that the search considers for a unit besides 0.
type countRange struct {
	unit   int32
	lo, hi int
	// pinned is the number of pinned members in the unit. A unit that has any cannot go unused.
	pinned int
}

// children appends to into the widest range of each child of a unit that can take any pod.
func (b *bounds) children(depth int, u int32, into []countRange) []countRange {
	unit := &b.Tree.Units[depth][u]
	for child := unit.First; child < unit.End; child++ {
		most := b.maxPods[depth+1][child]
		if most > 0 {
			pinned := b.pinnedIn(depth+1, child)
			into = append(into, countRange{unit: child, lo: max(1, pinned), hi: int(most), pinned: pinned})
		}
	}
	return into
}
