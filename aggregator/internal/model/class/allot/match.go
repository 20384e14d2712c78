package allot

import (
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// matching is a bipartite matching that assigns units of items to requests.
type matching struct {
	// missing is the number of units that each request still lacks.
	missing []int64
	edges   []edge
	// edgesTo lists, for each item, the indexes of the edges to it.
	edgesTo [][]int
	// usedEdges lists, for each request, the indexes of its edges that have ever carried units.
	usedEdges [][]int
	// deadEnd marks the requests from which no path leads to a request that lacks units. No such path can appear later.
	deadEnd []bool
}

// edge says that a request can use an item, and how many units of the item it has now.
type edge struct {
	request, item int
	units         int64
}

// match serves requests for the given amounts from what is left of the items, and skips a request whose amount is 0.
// The result is exact for plain items. For other items it is only a bound: a shortage is real, but picks may not be
// valid. The sets of devices that can be matched form a matroid, so offering the items in order of preference, and
// keeping each one that can be matched, gives the cheapest picks.
func (s *solver) match(options [][]option, amounts []int64) ([]Pick, *Shortage) {
	m := matching{
		missing:   make([]int64, len(amounts)),
		edgesTo:   make([][]int, len(s.Inventory)),
		usedEdges: make([][]int, len(amounts)),
		deadEnd:   make([]bool, len(amounts)),
	}
	for r, amount := range amounts {
		if amount == 0 {
			continue
		}
		var obtainable int64
		m.missing[r] = wholeUnits(amount)
		for _, o := range options[r] {
			if !s.canTake(o) {
				continue
			}
			m.edgesTo[o.item] = append(m.edgesTo[o.item], len(m.edges))
			m.edges = append(m.edges, edge{request: r, item: o.item})
			obtainable = min(class.MaxAmount, obtainable+o.serves*s.maxRepeats(o))
		}
		if obtainable < amount {
			return nil, &Shortage{Request: r, Need: amount, Have: obtainable}
		}
	}
	for _, i := range s.preferred {
		supply := int64(math.MaxInt64)
		if device := &s.Inventory[i]; hasUnits(device) {
			supply = device.Units - s.used[i].Units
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
			picks = append(picks, Pick{e.request, e.item, class.Use{Units: e.units}})
		}
	}
	return picks, nil
}

// canTake reports whether an option can still be taken.
func (s *solver) canTake(o option) bool {
	device := &s.Inventory[o.item]
	if !device.Fits(s.used[o.item], o.Use) {
		return false
	}
	return device.Draws == nil || !s.ledger.Blocks(device, s.used[o.item])
}

// maxRepeats returns how many times one request could take an option.
func (s *solver) maxRepeats(o option) int64 {
	device := &s.Inventory[o.item]
	if o.serves == class.One && hasUnits(device) {
		return device.Units - s.used[o.item].Units
	}
	return 1
}

// augment gives up to supply units of an item to a request that lacks units, or to a request that can then pass units
// of another item on. It returns the number of units given.
func (m *matching) augment(item int, supply int64) int64 {
	for _, e := range m.edgesTo[item] {
		if r := m.edges[e].request; m.missing[r] > 0 {
			return m.move([]pathStep{{take: e, from: -1}}, 0, supply)
		}
	}
	var path []pathStep
	visit := func(item, release, from int) {
		for _, e := range m.edgesTo[item] {
			if r := m.edges[e].request; !m.deadEnd[r] {
				m.deadEnd[r] = true
				path = append(path, pathStep{take: e, release: release, from: from})
			}
		}
	}
	visit(item, 0, -1)
	for at := 0; at < len(path); at++ { //nolint:intrange // The path grows during the loop.
		r := m.edges[path[at].take].request
		if m.missing[r] > 0 {
			for _, step := range path {
				m.deadEnd[m.edges[step.take].request] = false
			}
			return m.move(path, at, supply)
		}
		for _, held := range m.usedEdges[r] {
			if m.edges[held].units > 0 {
				visit(m.edges[held].item, held, at)
			}
		}
	}
	return 0
}

// pathStep is one step of an augmenting path, in which a request takes units along the edge take. Those units come
// from the request of the step at index from, which gives them up along the edge release. from is -1 for a first step,
// whose units come from the item that is being offered.
type pathStep struct{ take, release, from int }

// move shifts as many units as it can, up to units, along the path that ends at the step last. It returns the number
// shifted.
func (m *matching) move(path []pathStep, last int, units int64) int64 {
	end := m.edges[path[last].take].request
	units = min(units, m.missing[end])
	for step := path[last]; step.from >= 0; step = path[step.from] {
		units = min(units, m.edges[step.release].units)
	}
	m.missing[end] -= units
	for at := last; at >= 0; at = path[at].from {
		step := path[at]
		e := &m.edges[step.take]
		if e.units == 0 {
			m.usedEdges[e.request] = append(m.usedEdges[e.request], step.take)
		}
		e.units += units
		if step.from >= 0 {
			m.edges[step.release].units -= units
		}
	}
	return units
}

// shortage describes the shortage of one request. Its rivals are the requests that hold items that it could use,
// directly or through other requests.
func (m *matching) shortage(short int, amount int64) *Shortage {
	requests := []int{short}
	seen := make([]bool, len(m.edgesTo))
	for at := 0; at < len(requests); at++ {
		for _, e := range m.edges {
			if e.request != requests[at] || seen[e.item] {
				continue
			}
			seen[e.item] = true
			for _, other := range m.edgesTo[e.item] {
				if rival := m.edges[other]; rival.units > 0 && !slices.Contains(requests, rival.request) {
					requests = append(requests, rival.request)
				}
			}
		}
	}
	slices.Sort(requests[1:])
	return &Shortage{
		Request:   short,
		Need:      amount,
		Have:      max(0, amount-m.missing[short]*class.One),
		Competing: requests[1:],
	}
}
