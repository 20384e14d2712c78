package gang

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// searcher works out tables from the leaves up, and then reads the placement off them from the root down.
type searcher[C cost] struct {
	*bounds
	layout layout
	steps  *budget.Steps
	shares []Share
	// sizes is room to sort in.
	sizes []int32
}

// part is a unit with its table, its own cost included, and the children that the table was made of.
type part[C cost] struct {
	window
	table[C]
	children []part[C]
	// single is set when only one of them is used.
	single bool
}

// search places as many pods between least and most as it can.
func search[C cost](b *bounds, l layout, least, most int, steps *budget.Steps) []Share {
	s := &searcher[C]{bounds: b, layout: l, steps: steps}
	root := s.plan(0, window{lo: least, hi: most})
	for count := most; count >= least && !steps.Exhausted(); count-- {
		if _, possible := root.at(count); possible {
			s.assign(0, &root, count)
			break
		}
	}
	return s.shares
}

// spend counts a step for each byte of the costs kept, so that the budget bounds memory too.
func (s *searcher[C]) spend(kept, compared int) bool {
	var c C
	return s.steps.SpendMany(len(c) * (8*kept + compared/2))
}

// direct reports whether the best split of a unit needs no table of its children.
func (s *searcher[C]) direct(depth int, u int32) bool {
	return depth == s.leafDepth-1 && s.looseFrom[depth] && !s.single(depth, u)
}

func (s *searcher[C]) plan(depth int, w window) part[C] {
	p := part[C]{window: w}
	if w.lo > w.hi || !s.spend(w.hi-w.lo+1, 0) {
		return p
	}
	switch {
	case depth == s.leafDepth:
		p.table = table[C]{w.lo, make([]C, w.hi-w.lo+1)}
	case s.direct(depth, w.unit):
		p.table = s.directTable(depth, w)
	default:
		s.planChildren(depth, &p)
	}
	for i := range p.costs {
		c := &p.costs[i]
		count := w.lo + i
		switch {
		case depth == 0 || (*c)[0] == never:
		case !s.allows(depth, w.unit, count):
			(*c)[0] = never
		case depth == s.leafDepth: // Ties among leaves are settled only within the parents that are chosen.
			*c = put(*c, s.layout.objective[depth], s.Rules[depth-1].cost(count))
		default:
			*c = put(put(*c, s.layout.objective[depth], s.Rules[depth-1].cost(count)), s.layout.room[depth], int(s.room[depth][w.unit]))
		}
	}
	return p
}

func (s *searcher[C]) directTable(depth int, w window) table[C] {
	var own [64]window
	t := newTable[C](w.lo, w.hi)
	f := s.layout.objective[depth+1]
	leaves := s.children(depth, w.unit, own[:0])
	s.steps.SpendMany(len(leaves))
	leastCosts(leaves, s.Rules[depth].Spread, w.lo, w.hi, func(count, objective int) {
		var c C
		t.costs[count-w.lo] = put(c, f, objective)
	})
	return t
}

func (s *searcher[C]) planChildren(depth int, p *part[C]) {
	if s.Stop != nil && depth < s.leafDepth-1 && s.Stop() {
		s.steps.SpendMany(noLimit)
	}
	windows, single := s.narrow(depth, p.window)
	p.single = single
	if !single {
		p.children = make([]part[C], len(windows))
		for i, w := range windows {
			p.children[i] = s.plan(depth+1, w)
		}
		if rows := s.merge(p.children, p.window.lo, p.window.hi, s.Rules[depth].Partitions, false); rows != nil {
			p.table = rows[len(rows)-1][s.Rules[depth].Partitions]
		}
		return
	}
	p.table = newTable[C](p.window.lo, p.window.hi)
	if s.Rules[depth].Partitions > 1 {
		return
	}
	type candidate struct {
		window
		floor C
	}
	candidates := make([]candidate, len(windows))
	for i, w := range windows {
		candidates[i] = candidate{w, s.floor(depth+1, w)}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return compare(a.floor, b.floor) })
	for _, c := range candidates {
		if best, possible := p.at(p.table.lo); possible && len(p.costs) == 1 && !less(c.floor, best) {
			break
		}
		var none C
		p.children = append(p.children, s.plan(depth+1, c.window))
		p.offer(p.children[len(p.children)-1].table, 0, none)
	}
}

// floor returns a cost that a unit cannot beat with any number in its window.
func (s *searcher[C]) floor(depth int, w window) (c C) {
	if depth < s.leafDepth {
		c = put(c, s.layout.room[depth], int(s.room[depth][w.unit]))
	}
	c = put(c, s.layout.objective[depth], s.Rules[depth-1].cost(w.lo))
	for first, end := w.unit, w.unit+1; depth < s.leafDepth; depth++ {
		first = s.Tree.Units[depth][first].First
		end = s.Tree.Units[depth][end-1].End
		least := w.lo // A square is no less than its root.
		if !s.Rules[depth].Spread {
			least = s.fewest(depth+1, first, end, w.lo)
		}
		c = put(c, s.layout.objective[depth+1], least)
	}
	return c
}

// fewest returns how many of some units it takes at least to hold so many pods.
func (s *searcher[C]) fewest(depth int, first, end int32, count int) (units int) {
	sizes := s.most[depth][first:end]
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

// merge adds the children one at a time. Each row has a table for every number
// of children used or, without partitions, one for any. Unless all are to be
// kept it returns only the last row, and nil if the steps run out.
func (s *searcher[C]) merge(children []part[C], lo, hi, partitions int, keepAll bool) (rows [][]table[C]) {
	if partitions > len(children) {
		return nil
	}
	var soFarLeast, soFarMost, restLeast, restMost int
	for i := range children {
		restLeast += children[i].pinned
		restMost += children[i].window.hi
	}
	row := make([]table[C], partitions+1)
	row[0].costs = make([]C, 1)
	for i := range children {
		child := &children[i]
		if keepAll {
			rows = append(rows, row)
		}
		soFarLeast += child.pinned
		soFarMost += child.window.hi
		restLeast -= child.pinned
		restMost -= child.window.hi
		first := max(soFarLeast, lo-restMost)
		last := min(soFarMost, hi-restLeast)
		if i == len(children)-1 {
			first = lo
			last = hi
		}
		if kept := len(row) * max(1, last-first+1); !s.spend(kept, kept*len(child.costs)) {
			return nil
		}
		next := make([]table[C], len(row))
		for used := range next {
			var none C
			next[used] = newTable[C](first, last)
			if child.pinned == 0 {
				next[used].offer(row[used], 0, none)
			}
			if before := used - min(1, partitions); before >= 0 {
				for at, c := range child.costs {
					if c[0] != never {
						next[used].offer(row[before], child.table.lo+at, c)
					}
				}
			}
		}
		row = next
	}
	if len(children) == 0 {
		return nil
	}
	return append(rows, row)
}

// assign gives a unit so many pods, at the cost that its table has for them.
func (s *searcher[C]) assign(depth int, p *part[C], count int) {
	if s.steps.Exhausted() {
		return
	}
	if depth == s.leafDepth {
		s.shares = append(s.shares, Share{p.unit, count})
		return
	}
	children := p.children
	if depth == s.leafDepth-1 {
		children = s.tightestLeaves(p, count)
		if children == nil {
			s.shares = s.greedy(depth, p.unit, count, s.shares)
			return
		}
	}
	if p.single {
		var best *part[C]
		var least C
		for i := range children {
			if c, possible := children[i].at(count); possible && (best == nil || less(c, least)) {
				best = &children[i]
				least = c
			}
		}
		s.assign(depth+1, best, count)
		return
	}
	used := s.Rules[depth].Partitions
	step := min(1, used)
	rows := s.merge(children, count, count, used, true)
	// From the last child back, so that of equal ways the one with the first children wins.
	for i := len(children) - 1; i >= 0 && rows != nil && count > 0; i-- {
		child := &children[i]
		want, _ := rows[i+1][used].at(count)
		if c, possible := rows[i][used].at(count); possible && c == want && child.pinned == 0 {
			continue
		}
		for share := child.table.lo; share <= child.table.hi(); share++ {
			own, ownPossible := child.at(share)
			if rest, possible := rows[i][used-step].at(count - share); ownPossible && possible && add(rest, own) == want {
				s.assign(depth+1, child, share)
				count -= share
				used -= step
				break
			}
		}
	}
}

// maxTieSteps bounds the search for the tightest of equally good sets of leaves, where one good set is known.
const maxTieSteps = 200_000

// tightestLeaves returns the leaves of a chosen unit with their rooms in their costs, or nil if there are too many.
func (s *searcher[C]) tightestLeaves(p *part[C], count int) []part[C] {
	depth := s.leafDepth - 1
	windows, single := s.narrow(depth, window{unit: p.unit, lo: count, hi: count})
	p.single = single
	if !single && s.direct(depth, p.unit) && len(windows)*count*s.widest > maxTieSteps {
		return nil
	}
	leaves := make([]part[C], len(windows))
	for i, w := range windows {
		leaves[i] = s.plan(s.leafDepth, w)
		for at, c := range leaves[i].costs {
			if c[0] != never {
				leaves[i].costs[at] = put(c, s.layout.room[s.leafDepth], int(s.Capacity[w.unit]))
			}
		}
	}
	if s.steps.Exhausted() {
		return nil
	}
	return leaves
}
