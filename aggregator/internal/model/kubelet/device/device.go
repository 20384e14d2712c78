// Package device predicts which of a device plugin's devices the kubelet hands out.
//
// The kubelet picks at random among the devices that suit equally well, so a
// request has several possible outcomes. Devices that nothing can tell apart
// form one Kind, and an outcome is a count per kind.
package device

import (
	"cmp"
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Slot is one id that a plugin offers.
type Slot struct {
	// Device is the physical device that ID is, or is a share of.
	ID, Device string
	// Nodes is 0 when the plugin gives no locality, and Root empty when unknown.
	Nodes numa.Mask
	Root  string
	// A Healthy slot may be taken.
	Free, Healthy bool
}

// Kind is slots that are interchangeable.
type Kind struct {
	Nodes numa.Mask
	Root  string
	// Total includes the taken and the unhealthy.
	Total int
	Free  []Slot
}

// Pool is one resource's slots.
type Pool struct {
	Resource string
	Kinds    []Kind
}

// NewPool sorts slots into kinds by locality and, if byRoot, by PCIe root.
func NewPool(resource string, slots []Slot, byRoot bool) Pool {
	p := Pool{Resource: resource}
	for _, slot := range slots {
		kind := Kind{Nodes: slot.Nodes}
		if byRoot {
			kind.Root = slot.Root
		}
		i, found := slices.BinarySearchFunc(p.Kinds, kind, func(a, b Kind) int {
			// Subtracting 1 puts no locality last, where the kubelet has it.
			return cmp.Or(cmp.Compare(a.Nodes-1, b.Nodes-1), cmp.Compare(a.Root, b.Root))
		})
		if !found {
			p.Kinds = slices.Insert(p.Kinds, i, kind)
		}
		p.Kinds[i].Total++
		if slot.Free {
			p.Kinds[i].Free = append(p.Kinds[i].Free, slot)
		}
	}
	return p
}

// Use is how far a Kind's free slots are used up: the first Kept for good, and
// the next Spare by the init containers of the pod being admitted, whose later
// containers take those before any other.
type Use struct{ Kept, Spare int }

// State has a Use for each Kind. Methods never change it.
type State []Use

// Started returns the state once the admitted pod runs. It keeps its spare slots.
func (s State) Started() State {
	s = slices.Clone(s)
	for i, use := range s {
		s[i] = Use{Kept: use.Kept + use.Spare}
	}
	return s
}

// Room returns how many slots the next container can have.
func (p Pool) Room(s State) (room int) {
	for i, kind := range p.Kinds {
		room += len(kind.Free) - s[i].Kept
	}
	return room
}

// Located reports whether any slot has a locality. If none has, the pool
// leaves the choice of NUMA nodes to others.
func (p Pool) Located() bool { return len(p.Kinds) > 0 && p.Kinds[0].Nodes != 0 }

// Demand returns the sets of NUMA nodes on which count slots can be had. The
// ideal width counts unhealthy slots too. hidden is how many of those to
// suppose beside the known ones, where they would narrow it most.
func (p Pool) Demand(s State, count, hidden int, among numa.Mask, steps *budget.Steps) numa.Demand {
	usable := numa.Need{Resource: p.Resource, Amount: int64(count)}
	installed := numa.Need{Amount: int64(count - hidden)}
	spare := numa.Need{}
	for i, kind := range p.Kinds {
		usable.Lots = append(usable.Lots, numa.Lot{Nodes: kind.Nodes, Amount: int64(len(kind.Free) - s[i].Kept)})
		installed.Lots = append(installed.Lots, numa.Lot{Nodes: kind.Nodes, Amount: int64(kind.Total)})
		if kind.Nodes != 0 && s[i].Spare > 0 {
			spare.Lots = append(spare.Lots, numa.Lot{Nodes: kind.Nodes, Amount: 1})
			spare.Amount++
		}
	}
	return numa.Demand{
		Among: among,
		Needs: []numa.Need{usable, spare},
		Ideal: numa.IdealWidth(among, []numa.Need{installed}, steps),
	}
}

// Choice is the kubelet's freedom in serving one request: it takes all of
// Sure, and any Count of Open. Both hold a number per Kind.
type Choice struct {
	Sure, Open []int
	Count      int
}

// Choice takes spare slots, then those near affinity, then the rest. A plugin
// may state a preference, but only within that freedom. There must be Room.
func (p Pool) Choice(s State, count int, affinity numa.Mask) Choice {
	unused := func(near bool) func(int) int {
		return func(i int) int {
			if p.Kinds[i].Nodes.Touches(affinity) != near {
				return 0
			}
			return len(p.Kinds[i].Free) - s[i].Kept - s[i].Spare
		}
	}
	c := Choice{Sure: make([]int, len(s)), Open: make([]int, len(s)), Count: count}
	for _, tier := range []func(int) int{func(i int) int { return s[i].Spare }, unused(true), unused(false)} {
		size := 0
		for i := range s {
			c.Open[i] = tier(i)
			size += c.Open[i]
		}
		if size >= c.Count {
			break
		}
		for i := range s {
			c.Sure[i] += c.Open[i]
		}
		c.Count -= size
	}
	return c
}

// Picks yields every outcome as a number per Kind, in one reused slice.
func (c Choice) Picks() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		pick := slices.Clone(c.Sure)
		open := 0
		for _, n := range c.Open {
			open += n
		}
		var from func(kind, count, open int) bool
		from = func(kind, count, open int) bool {
			if kind == len(pick) {
				return yield(pick)
			}
			open -= c.Open[kind]
			for n := min(count, c.Open[kind]); n >= max(0, count-open); n-- {
				pick[kind] = c.Sure[kind] + n
				if !from(kind+1, count-n, open) {
					return false
				}
			}
			return true
		}
		from(0, c.Count, open)
	}
}

// Widen adds to nodes the NUMA nodes that the most scattered pick would need.
func (p Pool) Widen(nodes numa.Mask, c Choice) numa.Mask {
	add := func(kind Kind) bool {
		if kind.Nodes == 0 || kind.Nodes.Touches(nodes) {
			return false
		}
		nodes |= kind.Nodes.Lowest()
		return true
	}
	for i, kind := range p.Kinds {
		if c.Sure[i] > 0 {
			add(kind)
		}
	}
	for i, kind := range p.Kinds {
		if c.Count > 0 && c.Open[i] > 0 && add(kind) {
			c.Count--
		}
	}
	return nodes
}

// Take returns the slots of a pick and the state after it.
func (p Pool) Take(s State, pick []int, init bool) (slots []Slot, _ State) {
	s = slices.Clone(s)
	for i, n := range pick {
		use := &s[i]
		slots = append(slots, p.Kinds[i].Free[use.Kept:use.Kept+n]...)
		if init {
			use.Spare = max(use.Spare, n)
		} else {
			use.Kept = use.Kept + n
			use.Spare = max(0, use.Spare-n)
		}
	}
	return slots, s
}
