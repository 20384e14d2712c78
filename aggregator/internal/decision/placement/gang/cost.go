package gang

import (
	"math"
	"math/bits"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// cost packs several numbers into machine words, so that costs add and compare as the lists of numbers would. The
// numbers are the objective of each level, and then the capacity of each level's used units.
type cost interface {
	[2]uint64 | [4]uint64 | [2 * (network.MaxLevels + 1)]uint64
}

// infeasible in a cost's first word marks a number of pods that cannot be placed.
const infeasible = math.MaxUint64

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

// field is the position of one number in a cost.
type field struct{ word, shift, width int }

// costLayout gives the fields of a cost, indexed by depth. The root's fields are not used.
type costLayout struct {
	objective, capacity []field
	words               int
}

func newCostLayout(b *bounds) costLayout {
	l := costLayout{objective: make([]field, b.leafDepth+1), capacity: make([]field, b.leafDepth+1), words: 1}
	freeBits := 63 // The top bit stays clear, so that no sum equals infeasible.
	nextField := func(largest int) field {
		width := bits.Len(uint(largest))
		if width > freeBits {
			l.words++
			freeBits = 63
		}
		freeBits -= width
		return field{l.words - 1, freeBits, width}
	}
	for depth := 1; depth <= b.leafDepth; depth++ {
		l.objective[depth] = nextField(max(b.Size, b.Rules[depth-1].cost(b.Size)))
	}
	for depth := 1; depth <= b.leafDepth; depth++ {
		l.capacity[depth] = nextField(int(b.capacity[0][0]))
	}
	return l
}

// put returns a cost with n added to one of its fields.
func put[C cost](c C, f field, n int) C {
	c[f.word] += uint64(n) << f.shift
	return c
}

// table holds the least cost of each number of pods, starting at lo.
type table[C cost] struct {
	lo    int
	costs []C
}

func newTable[C cost](lo, hi int) table[C] {
	t := table[C]{lo, make([]C, max(0, hi-lo+1))}
	for i := range t.costs {
		t.costs[i][0] = infeasible
	}
	return t
}

func (t table[C]) hi() int { return t.lo + len(t.costs) - 1 }

func (t table[C]) at(count int) (c C, possible bool) {
	if count < t.lo || count > t.hi() {
		return c, false
	}
	return t.costs[count-t.lo], t.costs[count-t.lo][0] != infeasible
}

// keepCheaper adds count pods and the cost extra to each entry of from, and stores the result in t wherever it is
// cheaper.
func (t table[C]) keepCheaper(from table[C], count int, extra C) {
	first := max(from.lo, t.lo-count)
	last := min(from.hi(), t.hi()-count)
	if first > last {
		return
	}
	into := t.costs[first+count-t.lo:]
	for i, c := range from.costs[first-from.lo : last-from.lo+1] {
		if c[0] == infeasible {
			continue
		}
		c = add(c, extra)
		if less(c, into[i]) {
			into[i] = c
		}
	}
}
