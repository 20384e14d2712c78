package device

import (
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Choice is the freedom that the kubelet has in serving one request. It takes all of Required, and any Count of
// Optional. Both slices hold a number of slots for each Kind.
type Choice struct {
	Required, Optional []int
	Count              int
}

// Choice returns the ways in which the kubelet may serve a request for count slots, which must be Available. The
// kubelet takes reusable slots first, then unused slots local to affinity, then the rest. A plugin may state a
// preference, but only within that freedom.
func (p Pool) Choice(s State, count int, affinity numa.Mask) Choice {
	unused := func(kind int, local bool) int {
		if p.Kinds[kind].Nodes.Overlaps(affinity) != local {
			return 0
		}
		return len(p.Kinds[kind].Free) - s[kind].Allocated - s[kind].Reusable
	}
	// Each source returns how many slots of a kind it offers.
	sources := []func(kind int) int{
		func(kind int) int { return s[kind].Reusable },
		func(kind int) int { return unused(kind, true) },
		func(kind int) int { return unused(kind, false) },
	}
	c := Choice{Required: make([]int, len(s)), Optional: make([]int, len(s)), Count: count}
	for _, source := range sources {
		offered := 0
		for kind := range s {
			c.Optional[kind] = source(kind)
			offered += c.Optional[kind]
		}
		if offered >= c.Count {
			break
		}
		for kind := range s {
			c.Required[kind] += c.Optional[kind]
		}
		c.Count -= offered
	}
	return c
}

// Picks yields every outcome as a number of slots for each Kind. It reuses one slice for all outcomes.
func (c Choice) Picks() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		pick := slices.Clone(c.Required)
		optional := 0
		for _, n := range c.Optional {
			optional += n
		}
		// pickFrom takes count slots from one kind and those after it, which have so many optional slots in all.
		var pickFrom func(kind, count, optional int) bool
		pickFrom = func(kind, count, optional int) bool {
			if kind == len(pick) {
				return yield(pick)
			}
			inLaterKinds := optional - c.Optional[kind]
			most := min(count, c.Optional[kind])
			least := max(0, count-inLaterKinds)
			for n := most; n >= least; n-- {
				pick[kind] = c.Required[kind] + n
				if !pickFrom(kind+1, count-n, inLaterKinds) {
					return false
				}
			}
			return true
		}
		pickFrom(0, c.Count, optional)
	}
}

// Widen adds to nodes the NUMA nodes that the most scattered pick of a choice would need.
func (p Pool) Widen(nodes numa.Mask, c Choice) numa.Mask {
	isElsewhere := func(kind Kind) bool { return kind.Nodes != 0 && !kind.Nodes.Overlaps(nodes) }
	for i, kind := range p.Kinds {
		if c.Required[i] > 0 && isElsewhere(kind) {
			nodes |= kind.Nodes.Lowest()
		}
	}
	for i, kind := range p.Kinds {
		canPick := c.Count > 0 && c.Optional[i] > 0
		if canPick && isElsewhere(kind) {
			nodes |= kind.Nodes.Lowest()
			c.Count--
		}
	}
	return nodes
}

// Take returns the slots of a pick, and the state once they are granted.
func (p Pool) Take(s State, pick []int, isInit bool) (slots []Slot, _ State) {
	s = slices.Clone(s)
	for i, n := range pick {
		use := &s[i]
		slots = append(slots, p.Kinds[i].Free[use.Allocated:use.Allocated+n]...)
		if isInit {
			use.Reusable = max(use.Reusable, n)
		} else {
			use.Allocated += n
			use.Reusable = max(0, use.Reusable-n)
		}
	}
	return slots, s
}
