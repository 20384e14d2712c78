// Package numa describes sets of NUMA nodes and searches among them.
package numa

import (
	"iter"
	"math/bits"
)

// MaxNodes is how many NUMA nodes a Mask holds, and as many as a kubelet can align on.
const MaxNodes = 64

// Mask is a set of NUMA nodes. Bit i stands for the machine's i-th node in
// order of id, so masks compare as they would by id.
type Mask uint64

// One returns the set of one node.
func One(index int) Mask { return 1 << index }

// First returns the set of the first n nodes.
func First(n int) Mask { return One(n) - 1 }

// Width returns the number of nodes.
func (m Mask) Width() int { return bits.OnesCount64(uint64(m)) }

// Lowest returns the set that holds only m's first node.
func (m Mask) Lowest() Mask { return m & -m }

// Overlaps reports whether the sets share a node.
func (m Mask) Overlaps(other Mask) bool { return m&other != 0 }

// Within reports whether every node of m is in other.
func (m Mask) Within(other Mask) bool { return m&^other == 0 }

// All yields the indexes of the nodes in rising order.
func (m Mask) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := m; rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros64(uint64(rest))) {
				return
			}
		}
	}
}

// Distances holds the distance that the firmware reports between every two NUMA nodes. It is nil when the distances
// are unknown.
type Distances [][]int32

// Sum adds up the distances of all ordered pairs in m. Among sets of one width, the sum ranks them as their average
// distance does.
func (d Distances) Sum(m Mask) (sum int64) {
	for from := range m.All() {
		for to := range m.All() {
			sum += int64(d[from][to])
		}
	}
	return sum
}

// Longest returns the longest distance within m, or 0 when unknown.
func (d Distances) Longest(m Mask) (longest int32) {
	if d == nil {
		return 0
	}
	for from := range m.All() {
		for to := range m.All() {
			longest = max(longest, d[from][to])
		}
	}
	return longest
}
