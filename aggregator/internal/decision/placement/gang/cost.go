package gang

import (
	"math"
	"math/bits"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// cost packs the objective of each level, and after those the room of each
// level's used units, into words that add and compare as the whole list would.
type cost interface {
	[2]uint64 | [4]uint64 | [2 * (network.MaxLevels + 1)]uint64
}

// never marks, in a cost's first word, a number of pods that cannot be placed.
const never = math.MaxUint64

func add[C cost](a, b C) C {
	for i := range len(a) {
		a[i] += b[i]
	}
	return a
}

func less[C cost](a, b C) bool {
	for i := range len(a) {
		if a[i] != b[i] {
			return a[i] < b[i]
		}
	}
	return false
}

func compare[C cost](a, b C) int {
	switch {
	case less(a, b):
		return -1
	case a == b:
		return 0
	}
	return 1
}

// field is the place of one number in a cost.
type field struct{ word, shift, width int }

// layout has the fields by depth. Those of the root are not used.
type layout struct {
	objective, room []field
	words           int
}

func newLayout(b *bounds) layout {
	l := layout{objective: make([]field, b.leafDepth+1), room: make([]field, b.leafDepth+1), words: 1}
	free := 63 // One bit fewer keeps a sum from ever being never.
	next := func(largest int) field {
		width := bits.Len(uint(largest))
		if width > free {
			l.words++
			free = 63
		}
		free -= width
		return field{l.words - 1, free, width}
	}
	for depth := 1; depth <= b.leafDepth; depth++ {
		l.objective[depth] = next(max(b.Size, b.Rules[depth-1].cost(b.Size)))
	}
	for depth := 1; depth <= b.leafDepth; depth++ {
		l.room[depth] = next(int(b.room[0][0]))
	}
	return l
}

func put[C cost](c C, f field, n int) C {
	c[f.word] += uint64(n) << f.shift
	return c
}

// table is the least cost of each number of pods from lo on.
type table[C cost] struct {
	lo    int
	costs []C
}

func newTable[C cost](lo, hi int) table[C] {
	t := table[C]{lo, make([]C, max(0, hi-lo+1))}
	for i := range t.costs {
		t.costs[i][0] = never
	}
	return t
}

func (t table[C]) hi() int { return t.lo + len(t.costs) - 1 }

func (t table[C]) at(count int) (c C, possible bool) {
	if count < t.lo || count > t.hi() {
		return c, false
	}
	return t.costs[count-t.lo], t.costs[count-t.lo][0] != never
}

// offer lowers t by each of from's costs, moved up by count pods and their cost.
func (t table[C]) offer(from table[C], count int, extra C) {
	first := max(from.lo, t.lo-count)
	last := min(from.hi(), t.hi()-count)
	if first > last {
		return
	}
	into := t.costs[first+count-t.lo:]
	for i, c := range from.costs[first-from.lo : last-from.lo+1] {
		if c[0] != never {
			c = add(c, extra)
			if less(c, into[i]) {
				into[i] = c
			}
		}
	}
}
