package cpu

import (
	"iter"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/budget"
	"github.com/headroom/headroom/internal/cpuset"
)

// distribute splits count evenly over as few NUMA nodes as allow it, choosing
// those that leave the free CPUs most level. Failing that, it packs.
func (m Manager) distribute(from cpuset.Set, count int, steps *budget.Steps) cpuset.Set {
	step := 1
	if m.FullCores {
		step = m.Threads()
	}
	if count%step != 0 {
		return m.pack(from, count)
	}
	nodes := m.packer(from, count).numaNodes()
	s := splitter{step: step, count: count, steps: steps}
	for _, node := range nodes {
		s.free = append(s.free, node.Overlap(from))
	}
	stepsPerNode := ceilDiv(ceilDiv(len(m.Cores)*m.Threads(), step), m.Populated().Width())
	for width := ceilDiv(count/step, stepsPerNode); width <= min(count/step, len(nodes)); width++ {
		shares := s.levelest(width)
		if shares == nil {
			continue
		}
		// The even part is packed at once and the remainder step by step, which
		// can pick other CPUs than packing their sum would.
		even, left := s.evenShare(width), from
		for i, share := range shares {
			for size := even; share > 0; share, size = share-size, step {
				left = left.Minus(m.pack(left.Intersect(nodes[i]), size))
			}
		}
		return from.Minus(left)
	}
	return m.pack(from, count)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// splitter divides count CPUs, in multiples of step, among nodes with so many free.
type splitter struct {
	free        []int
	step, count int
	steps       *budget.Steps
}

func (s splitter) evenShare(width int) int { return s.count / width / s.step * s.step }

// levelest returns each node's share in the best split over width nodes, or
// nil. The first of equally level splits wins.
func (s splitter) levelest(width int) (best []int) {
	even, lowest := s.evenShare(width), math.MaxInt
	for chosen := range s.combinations(s.having(even, nil), width) {
		for shares := range s.splits(chosen, even) {
			// The CPUs left are the same in all, so their variance ranks as this does.
			squares := 0
			for i, free := range s.free {
				squares += (free - shares[i]) * (free - shares[i])
			}
			if squares < lowest {
				best, lowest = shares, squares
			}
		}
	}
	return best
}

// having lists the nodes of among (all when nil) with at least so many free CPUs.
func (s splitter) having(cpus int, among []int) (nodes []int) {
	for i, free := range s.free {
		if free >= cpus && (among == nil || slices.Contains(among, i)) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// splits yields the ways to give each chosen node an even share and deal the
// remainder in turn to some of them, the most takers first.
func (s splitter) splits(chosen []int, even int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		base := make([]int, len(s.free))
		for _, i := range chosen {
			base[i] = even
		}
		remainder := s.count - even*len(chosen)
		if remainder == 0 {
			yield(base)
			return
		}
		roomy := s.having(even+s.step, chosen)
		for n := len(roomy); n > 0; n-- {
			for takers := range s.combinations(roomy, n) {
				if shares := s.deal(base, takers, remainder); shares != nil && !yield(shares) {
					return
				}
			}
		}
	}
}

// deal returns nil if the takers lack room for the remainder.
func (s splitter) deal(base, takers []int, remainder int) []int {
	shares := slices.Clone(base)
	for remainder > 0 {
		before := remainder
		for _, i := range takers {
			if remainder > 0 && shares[i]+s.step <= s.free[i] {
				shares[i] += s.step
				remainder -= s.step
			}
		}
		if remainder == before {
			return nil
		}
	}
	return shares
}

// combinations yields every n of items, in dictionary order, in one reused slice.
func (s splitter) combinations(items []int, n int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		var extend func(chosen, rest []int) bool
		extend = func(chosen, rest []int) bool {
			if len(chosen) == n {
				return s.steps.Spend() && yield(chosen)
			}
			for i := 0; len(rest)-i >= n-len(chosen); i++ {
				if !extend(append(chosen, rest[i]), rest[i+1:]) {
					return false
				}
			}
			return true
		}
		extend(make([]int, 0, n), items)
	}
}
