package gang

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// searcher computes the units' tables from the leaves up, and then reads the placement from those tables from the root
// down.
type searcher[C cost] struct {
	*bounds
	layout costLayout
	steps  *budget.Steps
	shares []Share
	// sizes is a buffer that fewest sorts in.
	sizes []int32
}

// unitPlan is a unit with its table, which includes the unit's own cost, and the plans of the children that the table
// was computed from.
type unitPlan[C cost] struct {
	countRange
	table[C]
	children []unitPlan[C]
	// single is set when only one of the children is used.
	single bool
}

// search places as many pods in a unit as it can between least and most, and returns the leaves' shares.
func search[C cost](b *bounds, l costLayout, at Place, least, most int, steps *budget.Steps) []Share {
	s := &searcher[C]{bounds: b, layout: l, steps: steps}
	root := s.plan(at.Depth, countRange{unit: at.Unit, lo: least, hi: most})
	for count := most; count >= least && !steps.Exhausted(); count-- {
		_, possible := root.at(count)
		if possible {
			s.assign(at.Depth, &root, count)
			break
		}
	}
	return s.shares
}

// spend charges the budget for storing and comparing so many costs. Each stored byte counts as a step, so that the
// budget bounds memory too.
func (s *searcher[C]) spend(kept, compared int) bool {
	var c C
	return s.steps.SpendMany(len(c) * (8*kept + compared/2))
}

// needsNoChildTables reports whether a unit's table can be computed straight from the capacities of its leaves.
func (s *searcher[C]) needsNoChildTables(depth int, u int32) bool {
	isParentOfLeaves := depth == s.leafDepth-1
	return isParentOfLeaves && s.monotoneFrom[depth] && !s.single(depth, u)
}

// plan computes a unit's table for a range of counts.
func (s *searcher[C]) plan(depth int, counts countRange) unitPlan[C] {
	p := unitPlan[C]{countRange: counts}
	entries := counts.hi - counts.lo + 1
	if entries <= 0 || !s.spend(entries, 0) {
		return p
	}
	switch {
	case depth == s.leafDepth:
		p.table = table[C]{counts.lo, make([]C, entries)}
	case s.needsNoChildTables(depth, counts.unit):
		p.table = s.directTable(depth, counts)
	default:
		s.planChildren(depth, &p)
	}
	if depth > 0 {
		s.addOwnCosts(depth, counts, p.costs)
	}
	return p
}

// addOwnCosts adds a unit's own cost to each entry of its table, and marks the counts that its level's rule forbids.
func (s *searcher[C]) addOwnCosts(depth int, counts countRange, costs []C) {
	for i, c := range costs {
		if c[0] == infeasible {
			continue
		}
		count := counts.lo + i
		if !s.allows(depth, counts.unit, count) {
			costs[i][0] = infeasible
			continue
		}
		c = put(c, s.layout.objective[depth], s.Rules[depth-1].cost(count))
		// A leaf's capacity breaks ties only within the parents that are chosen; see tightestLeaves.
		if depth < s.leafDepth {
			c = put(c, s.layout.capacity[depth], int(s.capacity[depth][counts.unit]))
		}
		costs[i] = c
	}
}

// directTable returns the table of a unit for which needsNoChildTables is true.
func (s *searcher[C]) directTable(depth int, counts countRange) table[C] {
	var own [64]countRange
	t := newTable[C](counts.lo, counts.hi)
	f := s.layout.objective[depth+1]
	leaves := s.children(depth, counts.unit, own[:0])
	s.steps.SpendMany(len(leaves))
	leastCosts(leaves, s.Rules[depth].Spread, counts.lo, counts.hi, func(count, objective int) {
		var c C
		t.costs[count-counts.lo] = put(c, f, objective)
	})
	return t
}

// planChildren computes a unit's table from the tables of its children.
func (s *searcher[C]) planChildren(depth int, p *unitPlan[C]) {
	checksStop := s.Stop != nil && depth < s.leafDepth-1
	if checksStop && s.Stop() {
		s.steps.SpendMany(noLimit)
	}
	ranges, single := s.narrow(depth, p.countRange)
	p.single = single
	if single {
		s.planOneChild(depth, p, ranges)
		return
	}
	p.children = make([]unitPlan[C], len(ranges))
	for i, counts := range ranges {
		p.children[i] = s.plan(depth+1, counts)
	}
	partitions := s.Rules[depth].Partitions
	rows := s.merge(p.children, p.countRange.lo, p.countRange.hi, partitions, false)
	if rows != nil {
		p.table = rows[len(rows)-1][partitions]
	}
}

// planOneChild computes the table of a unit that uses only one of its children. It tries the children in order of
// their lower bounds. If the table has a single entry, it stops once no further child can beat that entry.
func (s *searcher[C]) planOneChild(depth int, p *unitPlan[C], ranges []countRange) {
	p.table = newTable[C](p.countRange.lo, p.countRange.hi)
	if s.Rules[depth].Partitions > 1 {
		return
	}
	type candidate struct {
		countRange
		lowerBound C
	}
	candidates := make([]candidate, len(ranges))
	for i, counts := range ranges {
		candidates[i] = candidate{counts, s.lowerBound(depth+1, counts)}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return compare(a.lowerBound, b.lowerBound) })
	for _, c := range candidates {
		best, possible := p.at(p.table.lo)
		solved := possible && len(p.costs) == 1
		if solved && !less(c.lowerBound, best) {
			break
		}
		child := s.plan(depth+1, c.countRange)
		p.children = append(p.children, child)
		var none C
		p.keepCheaper(child.table, 0, none)
	}
}

// lowerBound returns a cost that a unit cannot beat with any count in its range.
func (s *searcher[C]) lowerBound(depth int, counts countRange) (c C) {
	if depth < s.leafDepth {
		c = put(c, s.layout.capacity[depth], int(s.capacity[depth][counts.unit]))
	}
	c = put(c, s.layout.objective[depth], s.Rules[depth-1].cost(counts.lo))
	first := counts.unit
	end := counts.unit + 1
	for ; depth < s.leafDepth; depth++ {
		first = s.Tree.Units[depth][first].First
		end = s.Tree.Units[depth][end-1].End
		least := counts.lo // A sum of squares is at least the number of pods.
		if !s.Rules[depth].Spread {
			least = s.fewest(depth+1, first, end, counts.lo)
		}
		c = put(c, s.layout.objective[depth+1], least)
	}
	return c
}

// fewest returns how many of the units from first to end it takes, at least, to hold count pods.
func (s *searcher[C]) fewest(depth int, first, end int32, count int) (units int) {
	sizes := s.maxPods[depth][first:end]
	s.steps.SpendMany(len(sizes))
	if count == 1 || int(slices.Max(sizes)) >= count {
		return 1
	}
	s.sizes = append(s.sizes[:0], sizes...)
	slices.Sort(s.sizes)
	for _, size := range slices.Backward(s.sizes) {
		if count > 0 && size > 0 {
			count -= int(size)
			units++
		}
	}
	return units
}
