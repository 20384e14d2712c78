package cpu

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/internal/cpuset"
)

// distribute splits count CPUs evenly over as few NUMA nodes as possible, and chooses the nodes that leave the free
// CPUs most balanced. If no even split exists, it packs. It returns no CPUs if the kubelet would end up with NUMA
// nodes that have too few; see asKubeletUses.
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
	stepsOnMachine := ceilDiv(len(m.Cores)*m.Threads(), step)
	stepsPerNode := ceilDiv(stepsOnMachine, m.NodesWithCPUs().Width())
	narrowest := ceilDiv(count/step, stepsPerNode)
	widest := min(count/step, len(nodes))
	for width := narrowest; width <= widest; width++ {
		best := s.mostBalanced(width)
		if best.chosen == nil {
			continue
		}
		used := s.asKubeletUses(best)
		even := s.evenShare(width)
		left := from
		// A node's even share is packed at once and its remainder step by step, which can pick other CPUs than packing
		// their sum would.
		for i, share := range s.shares(used, even) {
			size := step
			if slices.Contains(used.chosen, i) {
				size = even
			}
			for share > 0 {
				taken := m.pack(left.Intersect(nodes[i]), size)
				left = left.Minus(taken)
				share -= size
				size = step
			}
		}
		return from.Minus(left)
	}
	return m.pack(from, count)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// splitter divides count CPUs among NUMA nodes, in multiples of step. free holds each node's number of free CPUs.
type splitter struct {
	free        []int
	step, count int
	steps       *budget.Steps
}

func (s splitter) evenShare(width int) int { return s.count / width / s.step * s.step }

// split gives each chosen NUMA node an even share, and gives the remainder to the remainderNodes in turn.
type split struct {
	chosen, remainderNodes []int
	// perfectlyBalanced is set when the split leaves every NUMA node with the same number of free CPUs.
	perfectlyBalanced bool
}

// mostBalanced returns the best split over width nodes, or the zero split if there is none. Of equally balanced splits
// the first wins, and splits with more remainder nodes are tried first.
func (s splitter) mostBalanced(width int) (best split) {
	even := s.evenShare(width)
	lowest := math.MaxInt
	try := func(chosen, remainderNodes []int) {
		shares := s.shares(split{chosen: chosen, remainderNodes: remainderNodes}, even)
		if shares == nil {
			return
		}
		// Every split leaves the same number of CPUs, so the sum of squares ranks splits as the variance does.
		sum := 0
		squares := 0
		for i, share := range shares {
			left := s.free[i] - share
			sum += left
			squares += left * left
		}
		if squares < lowest {
			best = split{
				chosen:            slices.Clone(chosen),
				remainderNodes:    slices.Clone(remainderNodes),
				perfectlyBalanced: squares*len(shares) == sum*sum,
			}
			lowest = squares
		}
	}
	for chosen := range s.combinations(s.nodesWithFree(even, nil), width) {
		if s.count == even*width {
			try(chosen, nil)
			continue
		}
		withSpace := s.nodesWithFree(even+s.step, chosen)
		for n := len(withSpace); n > 0; n-- {
			for remainderNodes := range s.combinations(withSpace, n) {
				try(chosen, remainderNodes)
			}
		}
	}
	return best
}

// asKubeletUses returns the split that the kubelet really uses in place of its best one. The kubelet keeps each list
// of nodes without copying it, so the lists that it tries later overwrite the end. After a perfectly balanced split,
// it tries only one more list.
func (s splitter) asKubeletUses(best split) split {
	withSpace := s.nodesWithFree(s.evenShare(len(best.chosen))+s.step, best.chosen)
	return split{
		chosen:         overwritten(best.chosen, s.nodesWithFree(0, nil), best.perfectlyBalanced),
		remainderNodes: overwritten(best.remainderNodes, withSpace, false),
	}
}

// overwritten returns a combination of candidates after later combinations have overwritten its end. The start, whose
// length is one more than a power of two, survives. The end becomes that of the last combination with the same start
// or, if once is set, that of the next one.
func overwritten(list, candidates []int, once bool) []int {
	if len(list) < 2 {
		return list
	}
	kept := 1<<(bits.Len(uint(len(list)-1))-1) + 1
	last := slices.Concat(list[:kept], candidates[len(candidates)-len(list)+kept:])
	if !once {
		return last
	}
	for i := len(list) - 1; i >= kept; i-- {
		if list[i] != last[i] {
			next := slices.Index(candidates, list[i]) + 1
			return slices.Concat(list[:i], candidates[next:next+len(list)-i])
		}
	}
	return last
}

// nodesWithFree lists the candidates that have at least so many free CPUs. With nil candidates, it considers all
// nodes.
func (s splitter) nodesWithFree(cpus int, candidates []int) (nodes []int) {
	for i, free := range s.free {
		isCandidate := candidates == nil || slices.Contains(candidates, i)
		if isCandidate && free >= cpus {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// shares returns how many CPUs each NUMA node gives under a split, or nil if some node has too few.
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
		for _, i := range plan.remainderNodes {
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

// combinations yields every choice of n items, in dictionary order. It reuses one slice for all of them.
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
