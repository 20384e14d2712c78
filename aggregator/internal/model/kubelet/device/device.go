// Package device predicts which of a device plugin's devices the kubelet hands out.
//
// The kubelet picks at random among the devices that suit equally well, so a
// request has several possible outcomes. Devices that nothing can tell apart
// form one Kind, and an outcome is a count per kind.
package device

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Slot is one device id that a plugin offers.
type Slot struct {
	ID string
	// Device names the physical device. Several slots may be shares of one device.
	Device string
	// Nodes is 0 when the plugin gives no locality.
	Nodes numa.Mask
	// Root is the PCIe root, and is empty when unknown.
	Root string
	// Free is set for a healthy slot that no container holds.
	Free    bool
	Healthy bool
}

// Kind is a group of slots that are interchangeable.
type Kind struct {
	Nodes numa.Mask
	Root  string
	// Total counts all slots of the kind, including those that are taken or unhealthy.
	Total int
	Free  []Slot
}

// Pool is the slots of one resource.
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
			// Subtracting 1 sorts the slots without a locality last, as the kubelet does.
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

// WithFree returns a copy of the pool in which the free slots are those that are marked free in slots.
// The pool's kinds must differ only in their NUMA nodes.
func (p Pool) WithFree(slots []Slot) Pool {
	count := 0
	for i := range slots {
		if slots[i].Free {
			count++
		}
	}
	free := make([]Slot, 0, count)
	p.Kinds = slices.Clone(p.Kinds)
	for k := range p.Kinds {
		first := len(free)
		for i := range slots {
			if slots[i].Free && slots[i].Nodes == p.Kinds[k].Nodes {
				free = append(free, slots[i])
			}
		}
		p.Kinds[k].Free = slices.Clip(free[first:])
	}
	return p
}

// Use says how many of a Kind's free slots have been granted since the snapshot. The first Allocated slots are granted
// for good. The next Reusable slots are held by init containers of the pod being admitted, and its later containers
// take those before any other slot.
type Use struct{ Allocated, Reusable int }

// State has a Use for each Kind of a pool. Methods return a new State and never change the one that they are given.
type State []Use

// Started returns the state once the admitted pod runs. The pod keeps the slots of its init containers.
func (s State) Started() State {
	s = slices.Clone(s)
	for i, use := range s {
		s[i] = Use{Allocated: use.Allocated + use.Reusable}
	}
	return s
}

// Available returns how many slots the next container can have.
func (p Pool) Available(s State) (available int) {
	for i, kind := range p.Kinds {
		available += len(kind.Free) - s[i].Allocated
	}
	return available
}

// HasLocality reports whether any slot has a locality. If none has, the pool does not affect the choice of NUMA nodes.
func (p Pool) HasLocality() bool { return len(p.Kinds) > 0 && p.Kinds[0].Nodes != 0 }

// Nodes returns the NUMA nodes that have any of the pool's slots, healthy or not.
func (p Pool) Nodes() (nodes numa.Mask) {
	for _, kind := range p.Kinds {
		nodes |= kind.Nodes
	}
	return nodes
}

// Demand returns the sets of NUMA nodes that have count slots available. The preferred width counts unhealthy slots
// too. hidden is the number of unhealthy slots of unknown locality, which are assumed to lie where they narrow that
// width most.
func (p Pool) Demand(s State, count, hidden int, candidates numa.Mask, steps *budget.Steps) numa.Demand {
	usable := numa.Need{Resource: p.Resource, Amount: int64(count)}
	installed := numa.Need{Amount: int64(count - hidden)}
	// The set must include the NUMA nodes of the slots that init containers hold.
	reusable := numa.Need{}
	for i, kind := range p.Kinds {
		free := len(kind.Free) - s[i].Allocated
		usable.Available = append(usable.Available, numa.LocalAmount{Nodes: kind.Nodes, Amount: int64(free)})
		installed.Available = append(installed.Available, numa.LocalAmount{Nodes: kind.Nodes, Amount: int64(kind.Total)})
		if kind.Nodes != 0 && s[i].Reusable > 0 {
			reusable.Available = append(reusable.Available, numa.LocalAmount{Nodes: kind.Nodes, Amount: 1})
			reusable.Amount++
		}
	}
	return numa.Demand{
		Candidates:     candidates,
		Needs:          []numa.Need{usable, reusable},
		PreferredWidth: numa.FewestNodes(candidates, []numa.Need{installed}, steps),
	}
}
