package network

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// Between returns the figures between two different leaves. Nodes' own figures win over their level's.
func (t *Tree) Between(a, b int32) Link {
	depth, _ := t.Meet(a, b)
	if depth == 0 && t.Disconnected || t.MayMeetLower(a, b) {
		return Link{}
	}
	link, _ := t.through(a, b, depth)
	return link
}

// levelLink returns what the levels say of nodes that meet at a depth. Their
// traffic passes the levels below too, and any of those may be narrower.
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

// narrower takes a bandwidth of 0 for unknown.
func narrower(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// leg returns a leaf's own figures for its switch at a depth, and the worst of those for any on the way there.
func (t *Tree) leg(leaf int32, depth int) (own, worst Link) {
	if t.switches == nil {
		return own, worst
	}
	for at, u := len(t.Levels), leaf; at > depth; at-- {
		u = t.Units[at][u].Parent
		own = t.switches[leaf][t.Units[at-1][u].Name]
		worst.Latency = max(worst.Latency, own.Latency)
		worst.Bandwidth = narrower(worst.Bandwidth, own.Bandwidth)
	}
	return own, worst
}

// through returns the figures of two leaves that meet at a depth, and the best that they could be where they are unknown.
func (t *Tree) through(a, b int32, depth int) (link, best Link) {
	ownA, worstA := t.leg(a, depth)
	ownB, worstB := t.leg(b, depth)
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

// extremePairs yields pairs of some leaves of one unit, in order, that meet in
// it. For each figure, a worst pair is among them, and an unknown one if there is any.
func (t *Tree) extremePairs(leaves []int32, depth int) iter.Seq2[int32, int32] {
	meet := func(a, b int32) bool {
		at, _ := t.Meet(a, b)
		return at == depth
	}
	picked := []int32{leaves[0], leaves[len(leaves)-1]}
	var scores [][6]float64
	if t.switches != nil {
		for _, leaf := range leaves {
			own, worst := t.leg(leaf, depth)
			scores = append(scores, [6]float64{
				float64(own.Hops), float64(worst.Latency), -cmp.Or(worst.Bandwidth, math.Inf(1)), -float64(own.Hops), -float64(own.Latency), -own.Bandwidth,
			})
		}
		for figure := range len(scores[0]) {
			first := 0
			second := -1
			for i := range leaves {
				if scores[i][figure] > scores[first][figure] {
					first = i
				}
			}
			for i := range leaves {
				if (second < 0 || scores[i][figure] > scores[second][figure]) && meet(leaves[i], leaves[first]) {
					second = i
				}
			}
			picked = append(picked, leaves[first], leaves[max(0, second)])
		}
	}
	picked = slices.Compact(slices.Sorted(slices.Values(picked)))
	return func(yield func(a, b int32) bool) {
		for i, a := range picked {
			for _, b := range picked[:i] {
				if meet(a, b) && !yield(a, b) {
					return
				}
			}
		}
	}
}

func (t *Tree) measure() {
	leaves := make([]int32, len(t.Nodes()))
	for i := range leaves {
		leaves[i] = int32(i)
	}
	for depth, units := range t.Units[:len(t.Levels)] {
		for i := range units {
			u := &units[i]
			u.Across = t.levelLink(depth)
			u.Uneven = t.switches != nil && u.End-u.First > 1
			if !u.Uneven {
				continue
			}
			u.Across = Link{Hops: 1, Latency: 1, Bandwidth: math.Inf(1)}
			for a, b := range t.extremePairs(leaves[u.FirstLeaf:u.EndLeaf], depth) {
				link, _ := t.through(a, b, depth)
				u.Across = Link{worse(u.Across.Hops, link.Hops), worse(u.Across.Latency, link.Latency), min(u.Across.Bandwidth, link.Bandwidth)}
			}
			u.Uneven = slices.ContainsFunc(leaves[u.FirstLeaf:u.EndLeaf], func(leaf int32) bool {
				_, worst := t.leg(leaf, depth)
				return worst != Link{}
			})
		}
	}
}

// worse returns the larger figure, or 0 if either is unknown.
func worse[T int | time.Duration](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// Severed returns the Uneven units in which any two nodes that meet are known to miss a limit.
func (t *Tree) Severed(limit Link) map[*Unit]bool {
	severed := map[*Unit]bool{}
	for depth, units := range t.Units[:len(t.Levels)] {
		for i, u := range units {
			if !u.Uneven {
				continue
			}
			var quickest []time.Duration
			for _, child := range t.Units[depth+1][u.First:u.End] {
				var legs []time.Duration
				for leaf := child.FirstLeaf; leaf < child.EndLeaf; leaf++ {
					if _, worst := t.leg(leaf, depth); !worst.Misses(limit) {
						legs = append(legs, worst.Latency)
					}
				}
				if legs != nil {
					quickest = append(quickest, slices.Min(legs))
				}
			}
			slices.Sort(quickest)
			severed[&units[i]] = len(quickest) < 2 || Link{Latency: quickest[0] + quickest[1]}.Misses(limit)
		}
	}
	return severed
}

// Breach is two nodes that are not known to be within a limit of each other.
type Breach struct {
	A, B int32
	// Certain is set when they are known not to be.
	Certain bool
}

// Breach returns one among some leaves in order, a certain one if there is any, or nil.
func (t *Tree) Breach(leaves []int32, limit Link) (found *Breach) {
	for depth, units := range t.Units[:len(t.Levels)] {
		for _, u := range units {
			first, _ := slices.BinarySearch(leaves, u.FirstLeaf)
			end, _ := slices.BinarySearch(leaves, u.EndLeaf)
			if end-first < 2 {
				continue
			}
			for a, b := range t.extremePairs(leaves[first:end], depth) {
				link, best := t.through(a, b, depth)
				if best.Misses(limit) {
					return &Breach{a, b, true}
				}
				if found == nil && !link.Meets(limit) {
					found = &Breach{A: a, B: b}
				}
			}
		}
	}
	return found
}

// Culprits returns the leaves that are as much to blame for a certain breach as the worse of its two that can be spared.
func (t *Tree) Culprits(breach *Breach, limit Link, spare func(leaf int32) bool) (leaves []int32) {
	depth, unit := t.Meet(breach.A, breach.B)
	blame := func(leaf int32) time.Duration {
		_, worst := t.leg(leaf, depth)
		if worst.Misses(limit) {
			return math.MaxInt64
		}
		return worst.Latency
	}
	least := time.Duration(-1)
	for _, leaf := range []int32{breach.A, breach.B} {
		if spare(leaf) {
			least = max(least, blame(leaf))
		}
	}
	for leaf := t.Units[depth][unit].FirstLeaf; leaf < t.Units[depth][unit].EndLeaf && least >= 0; leaf++ {
		if spare(leaf) && blame(leaf) >= least {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}
