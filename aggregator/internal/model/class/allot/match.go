package allot

import (
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// matching assigns units of items to wants.
type matching struct {
	// missing is by want, and takers lists the edges to each item.
	missing []int64
	edges   []edge
	takers  [][]int
	// holds lists each want's edges that have had units.
	holds [][]int
	// closed marks wants from which no path leads to one that is missing units. None ever will.
	closed []bool
}

type edge struct {
	want, item int
	units      int64
}

// match serves wants of these amounts, of which 0 is none, from what is left.
// It is exact for plain items, and for others a bound: what it refuses is impossible.
//
// Sets of devices that can be matched form a matroid, so offering the items
// from least to most prized, and keeping each that can be matched, gives the
// cheapest answer.
func (s *solver) match(options [][]option, amounts []int64) ([]Pick, *Shortage) {
	m := matching{
		missing: make([]int64, len(amounts)),
		takers:  make([][]int, len(s.Stock)),
		holds:   make([][]int, len(amounts)),
		closed:  make([]bool, len(amounts)),
	}
	for w, amount := range amounts {
		if amount == 0 {
			continue
		}
		var reach int64
		m.missing[w] = (amount + class.One - 1) / class.One
		for _, o := range options[w] {
			if !s.open(o) {
				continue
			}
			m.takers[o.item] = append(m.takers[o.item], len(m.edges))
			m.edges = append(m.edges, edge{want: w, item: o.item})
			reach = min(class.MaxAmount, reach+o.gives*s.repeats(o))
		}
		if reach < amount {
			return nil, &Shortage{Want: w, Need: amount, Have: reach}
		}
	}
	for _, i := range s.preferred {
		supply := int64(math.MaxInt64)
		if it := &s.Stock[i]; it.Form == class.Whole || it.Form == class.Many {
			supply = it.Units - s.used[i].Units
		}
		for supply > 0 {
			moved := m.augment(i, supply)
			if moved == 0 {
				break
			}
			supply -= moved
		}
	}
	if short := slices.IndexFunc(m.missing, func(units int64) bool { return units > 0 }); short >= 0 {
		return nil, m.shortage(short, amounts[short])
	}
	picks := []Pick{}
	for _, e := range m.edges {
		if e.units > 0 {
			picks = append(picks, Pick{e.want, e.item, class.Use{Units: e.units}})
		}
	}
	return picks, nil
}

// open reports whether an option can still be taken.
func (s *solver) open(o option) bool {
	it := &s.Stock[o.item]
	return it.Fits(s.used[o.item], o.Use) && (it.Draws == nil || !s.ledger.Blocks(it, s.used[o.item]))
}

// repeats returns how often one want could take an option.
func (s *solver) repeats(o option) int64 {
	if it := &s.Stock[o.item]; o.gives == class.One && (it.Form == class.Whole || it.Form == class.Many) {
		return it.Units - s.used[o.item].Units
	}
	return 1
}

// augment gives up to supply units of an item to a want that misses them, or
// to one that can pass units of another item on. It returns how many.
func (m *matching) augment(item int, supply int64) int64 {
	for _, e := range m.takers[item] {
		if w := m.edges[e].want; m.missing[w] > 0 {
			return m.move([]hop{{take: e, from: -1}}, 0, supply)
		}
	}
	var hops []hop
	reach := func(item, release, from int) {
		for _, e := range m.takers[item] {
			if w := m.edges[e].want; !m.closed[w] {
				m.closed[w] = true
				hops = append(hops, hop{e, release, from})
			}
		}
	}
	reach(item, 0, -1)
	for at := 0; at < len(hops); at++ { //nolint:intrange // hops grows meanwhile.
		w := m.edges[hops[at].take].want
		if m.missing[w] > 0 {
			for _, h := range hops {
				m.closed[m.edges[h.take].want] = false
			}
			return m.move(hops, at, supply)
		}
		for _, held := range m.holds[w] {
			if m.edges[held].units > 0 {
				reach(m.edges[held].item, held, at)
			}
		}
	}
	return 0
}

// hop is a want taking units along one edge, which the want of an earlier hop releases along another.
type hop struct{ take, release, from int }

func (m *matching) move(hops []hop, last int, units int64) int64 {
	end := m.edges[hops[last].take].want
	units = min(units, m.missing[end])
	for h := hops[last]; h.from >= 0; h = hops[h.from] {
		units = min(units, m.edges[h.release].units)
	}
	m.missing[end] -= units
	for at := last; at >= 0; at = hops[at].from {
		h := hops[at]
		e := &m.edges[h.take]
		if e.units == 0 {
			m.holds[e.want] = append(m.holds[e.want], h.take)
		}
		e.units += units
		if h.from >= 0 {
			m.edges[h.release].units -= units
		}
	}
	return units
}

// shortage finds the wants that hold what the short one could use, directly or in turn.
func (m *matching) shortage(short int, amount int64) *Shortage {
	wants := []int{short}
	seen := make([]bool, len(m.takers))
	for at := 0; at < len(wants); at++ {
		for _, e := range m.edges {
			if e.want != wants[at] || seen[e.item] {
				continue
			}
			seen[e.item] = true
			for _, other := range m.takers[e.item] {
				if rival := m.edges[other]; rival.units > 0 && !slices.Contains(wants, rival.want) {
					wants = append(wants, rival.want)
				}
			}
		}
	}
	slices.Sort(wants[1:])
	return &Shortage{
		Want:   short,
		Need:   amount,
		Have:   max(0, amount-m.missing[short]*class.One),
		Rivals: wants[1:],
	}
}
