package cpu

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/internal/cpuset"
)

// distribute splits count evenly over as few NUMA nodes as allow it, choosing
// those that leave the free CPUs most level. Failing that, it packs. It returns
// none where the kubelet ends up with nodes that lack the room.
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
		best := s.levelest(width)
		if best.chosen == nil {
			continue
		}
		kept := s.asKept(best)
		even := s.evenShare(width)
		left := from
		// The even part is packed at once and the remainder step by step, which
		// can pick other CPUs than packing their sum would.
		for i, share := range s.shares(kept, even) {
			size := step
			if slices.Contains(kept.chosen, i) {
				size = even
			}
			for ; share > 0; share, size = share-size, step {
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

// split gives each chosen node an even share, and deals the remainder in turn to the takers.
type split struct {
	chosen, takers []int
	// level is set when it leaves every node with as many CPUs.
	level bool
}

// levelest returns the best split over width nodes, if there is one. The first
// of equally level splits wins, and the most takers come first.
func (s splitter) levelest(width int) (best split) {
	even := s.evenShare(width)
	lowest := math.MaxInt
	try := func(chosen, takers []int) {
		shares := s.shares(split{chosen: chosen, takers: takers}, even)
		// The CPUs left are the same in all, so their variance ranks as this does.
		sum := 0
		squares := 0
		for i, share := range shares {
			sum = sum + s.free[i] - share
			squares = squares + (s.free[i]-share)*(s.free[i]-share)
		}
		if shares != nil && squares < lowest {
			best = split{slices.Clone(chosen), slices.Clone(takers), squares*len(shares) == sum*sum}
			lowest = squares
		}
	}
	for chosen := range s.combinations(s.having(even, nil), width) {
		if s.count == even*width {
			try(chosen, nil)
			continue
		}
		roomy := s.having(even+s.step, chosen)
		for n := len(roomy); n > 0; n-- {
			for takers := range s.combinations(roomy, n) {
				try(chosen, takers)
			}
		}
	}
	return best
}

// asKept returns what the kubelet uses in place of its best split. It keeps
// each list without copying it, so the lists that it tries later overwrite the
// end. A level split stops its search after one more.
func (s splitter) asKept(best split) split {
	roomy := s.having(s.evenShare(len(best.chosen))+s.step, best.chosen)
	return split{chosen: overwritten(best.chosen, s.having(0, nil), best.level), takers: overwritten(best.takers, roomy, false)}
}

// overwritten keeps a list's start, which is one longer than a power of two,
// and ends it as the last list with that start does or, if once, the next.
func overwritten(list, among []int, once bool) []int {
	if len(list) < 2 {
		return list
	}
	kept := 1<<(bits.Len(uint(len(list)-1))-1) + 1
	last := slices.Concat(list[:kept], among[len(among)-len(list)+kept:])
	for i := len(list) - 1; once && i >= kept; i-- {
		if list[i] != last[i] {
			next := slices.Index(among, list[i]) + 1
			return slices.Concat(list[:i], among[next:next+len(list)-i])
		}
	}
	return last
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

// shares returns what each node gives, or nil if some lack the room.
func (s splitter) shares(plan split, even int) []int {
	shares := make([]int, len(s.free))
	for _, i := range plan.chosen {
		shares[i] = even
		if even > s.free[i] {
			return nil
		}
	}
	for remainder := s.count - even*len(plan.chosen); remainder > 0; {
		before := remainder
		for _, i := range plan.takers {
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
