package network

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// Between returns the link between two different leaves. What the nodes say of their own links overrides their level's
// link.
func (t *Tree) Between(a, b int32) Link {
	depth, _ := t.Meet(a, b)
	disconnected := depth == 0 && t.Disconnected
	if disconnected || t.MayMeetLower(a, b) {
		return Link{}
	}
	link, _ := t.linkThrough(a, b, depth)
	return link
}

// levelLink returns the link that the topology's levels give to nodes that meet at a depth. Their traffic passes
// through the lower levels too, and any of those may have less bandwidth.
func (t *Tree) levelLink(depth int) Link {
	link := t.Cluster
	if depth > 0 {
		link = t.Levels[depth-1].Link
	}
	for _, below := range t.Levels[depth:] {
		if below.Bandwidth > 0 {
			link.Bandwidth = min(link.Bandwidth, below.Bandwidth)
		}
	}
	return link
}

// narrower returns the lower of two bandwidths. It ignores a bandwidth of 0, which means unknown.
func narrower(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// uplink returns a leaf's own link to its switch at a depth, and the worst of its own links to any switch on the way
// there.
func (t *Tree) uplink(leaf int32, depth int) (own, worst Link) {
	if t.switches == nil {
		return own, worst
	}
	u := leaf
	for at := len(t.Levels); at > depth; at-- {
		u = t.Units[at][u].Parent
		own = t.switches[leaf][t.Units[at-1][u].Name]
		worst.Latency = max(worst.Latency, own.Latency)
		worst.Bandwidth = narrower(worst.Bandwidth, own.Bandwidth)
	}
	return own, worst
}

// linkThrough returns the link between two leaves that meet at a depth. best is the same link, with each unknown value
// replaced by the best that it could be.
func (t *Tree) linkThrough(a, b int32, depth int) (link, best Link) {
	ownA, worstA := t.uplink(a, depth)
	ownB, worstB := t.uplink(b, depth)
	link = joined(ownA, ownB).or(t.levelLink(depth))
	best.Latency = max(link.Latency, worstA.Latency+worstB.Latency)
	best.Bandwidth = narrower(link.Bandwidth, narrower(worstA.Bandwidth, worstB.Bandwidth))
	if link.Latency > 0 {
		link.Latency = best.Latency
	}
	if link.Bandwidth > 0 {
		link.Bandwidth = best.Bandwidth
	}
	return link, best
}

// extremePairs takes some sorted leaves of one unit at a depth, and yields a few pairs of them that meet in that unit.
// For each of hops, latency and bandwidth, the pairs include a worst one, and one whose value is unknown if there is
// any.
func (t *Tree) extremePairs(leaves []int32, depth int) iter.Seq2[int32, int32] {
	extremes := []int32{leaves[0], leaves[len(leaves)-1]}
	if t.switches != nil {
		extremes = t.appendExtremeLeaves(extremes, leaves, depth)
	}
	extremes = slices.Compact(slices.Sorted(slices.Values(extremes)))
	return func(yield func(a, b int32) bool) {
		for i, a := range extremes {
			for _, b := range extremes[:i] {
				if t.meetAt(a, b, depth) && !yield(a, b) {
					return
				}
			}
		}
	}
}

// appendExtremeLeaves scores the leaves' uplinks in several ways. For each score, it appends the leaf that scores
// highest, and the highest-scoring leaf that meets that one at the depth.
func (t *Tree) appendExtremeLeaves(extremes, leaves []int32, depth int) []int32 {
	var scores [][6]float64
	for _, leaf := range leaves {
		own, worst := t.uplink(leaf, depth)
		scores = append(scores, [6]float64{
			// These three are highest for the worst known value.
			float64(own.Hops),
			float64(worst.Latency),
			-cmp.Or(worst.Bandwidth, math.Inf(1)),
			// These three are highest for an unknown value, which is 0.
			-float64(own.Hops),
			-float64(own.Latency),
			-own.Bandwidth,
		})
	}
	for score := range len(scores[0]) {
		first := 0
		for i := range leaves {
			if scores[i][score] > scores[first][score] {
				first = i
			}
		}
		second := -1
		for i := range leaves {
			higher := second < 0 || scores[i][score] > scores[second][score]
			if higher && t.meetAt(leaves[i], leaves[first], depth) {
				second = i
			}
		}
		extremes = append(extremes, leaves[first], leaves[max(0, second)])
	}
	return extremes
}

// meetAt reports whether the lowest common unit of two leaves is at a depth.
func (t *Tree) meetAt(a, b int32, depth int) bool {
	at, _ := t.Meet(a, b)
	return at == depth
}

// computeAcrossLinks sets Across and Uneven for every unit above the leaves.
func (t *Tree) computeAcrossLinks() {
	leaves := make([]int32, len(t.Nodes()))
	for i := range leaves {
		leaves[i] = int32(i)
	}
	for depth, units := range t.Units[:len(t.Levels)] {
		for i := range units {
			u := &units[i]
			if t.switches == nil || u.End-u.First <= 1 {
				u.Across = t.levelLink(depth)
				continue
			}
			own := leaves[u.FirstLeaf:u.EndLeaf]
			u.Across = t.worstLink(own, depth)
			u.Uneven = slices.ContainsFunc(own, func(leaf int32) bool {
				_, worst := t.uplink(leaf, depth)
				return worst != Link{}
			})
		}
	}
}

// worstLink returns the worst hops, latency and bandwidth between any two of a unit's leaves that meet at its depth.
func (t *Tree) worstLink(leaves []int32, depth int) Link {
	worst := Link{Hops: 1, Latency: 1, Bandwidth: math.Inf(1)}
	for a, b := range t.extremePairs(leaves, depth) {
		link, _ := t.linkThrough(a, b, depth)
		worst.Hops = worse(worst.Hops, link.Hops)
		worst.Latency = worse(worst.Latency, link.Latency)
		worst.Bandwidth = min(worst.Bandwidth, link.Bandwidth)
	}
	return worst
}

// worse returns the larger value, or 0 if either is unknown.
func worse[T int | time.Duration](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}
