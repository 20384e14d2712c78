// Package memory predicts where the kubelet's Static Memory Manager pins memory.
package memory

import (
	"errors"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// The ways in which pinning fails.
var (
	ErrNoRoom     = errors.New("no usable set of NUMA nodes holds it")
	ErrCannotGrow = errors.New("no usable set of NUMA nodes both holds it and contains those chosen for the rest")
	ErrTooWide    = errors.New("it would span more NUMA nodes than its size calls for")
	ErrMixesGroup = errors.New("it would span NUMA nodes that already hold memory pinned to another set")
)

// Request is so many bytes of "memory" or of one size of huge pages.
type Request struct {
	Resource string
	Bytes    int64
}

// Manager is one node's Memory Manager.
type Manager struct {
	Nodes     numa.Mask
	Resources []string
	// Allocatable is what pods can pin in all, by resource and NUMA node.
	Allocatable [][]int64
	// MixesGroups is Kubernetes before 1.32, which pinned across groups when told to.
	MixesGroups bool
}

// State is what a Manager can still pin. Methods never change it.
type State struct {
	// Free is laid out like Manager.Allocatable.
	Free [][]int64
	// Groups holds, for each NUMA node, the set that it last had memory pinned
	// with, or 0 while it has none. It is offered only as part of that set.
	Groups []numa.Mask
	// Spare is pinned by the init containers of the pod being admitted. A later
	// container pinned to the very same set takes it over.
	Spare []Block
	// Fleeting is the NUMA nodes on which only those init containers have memory.
	Fleeting numa.Mask
}

// Block is memory of one resource, by index, pinned to a set.
type Block struct {
	Nodes    numa.Mask
	Resource int
	Bytes    int64
}

func (s State) spareAt(nodes numa.Mask, resource int) int {
	return slices.IndexFunc(s.Spare, func(b Block) bool { return b.Nodes == nodes && b.Resource == resource })
}

// Grouped returns the NUMA nodes that have pinned memory.
func (s State) Grouped() (nodes numa.Mask) {
	for i, group := range s.Groups {
		if group != 0 {
			nodes |= numa.One(i)
		}
	}
	return nodes
}

// intact reports whether no node of the set is tied to another set.
func (s State) intact(nodes numa.Mask) bool {
	for i := range nodes.All() {
		if s.Groups[i] != 0 && s.Groups[i] != nodes {
			return false
		}
	}
	return true
}

func (m Manager) needs(amounts [][]int64, requests []Request) []numa.Need {
	needs := make([]numa.Need, len(requests))
	for i, r := range requests {
		needs[i] = numa.Need{Resource: r.Resource, Amount: r.Bytes}
		if resource := slices.Index(m.Resources, r.Resource); resource >= 0 {
			needs[i].Lots = make([]numa.Lot, len(amounts[resource]))
			for node, bytes := range amounts[resource] {
				needs[i].Lots[node] = numa.Lot{Nodes: numa.One(node), Amount: bytes}
			}
		}
	}
	return needs
}

// Demand returns the sets of NUMA nodes that could hold all of the requests:
// any set of untouched nodes, or one existing group as it is.
func (m Manager) Demand(s State, requests []Request, steps *budget.Steps) numa.Demand {
	d := numa.Demand{
		Among: m.Nodes &^ s.Grouped(),
		Needs: m.needs(s.Free, requests),
		Ideal: numa.IdealWidth(m.Nodes, m.needs(m.Allocatable, requests), steps),
	}
	for _, group := range s.Groups {
		short := func(need numa.Need) bool { return m.Room(s, need.Resource, group) < need.Amount }
		if group != 0 && !slices.Contains(d.Also, group) && s.intact(group) && !slices.ContainsFunc(d.Needs, short) {
			d.Also = append(d.Also, group)
		}
	}
	return d
}

// Room returns the bytes that a container pinned to exactly these nodes could have.
func (m Manager) Room(s State, resource string, nodes numa.Mask) (bytes int64) {
	index := slices.Index(m.Resources, resource)
	if index < 0 {
		return 0
	}
	for node := range nodes.All() {
		bytes += s.Free[index][node]
	}
	if i := s.spareAt(nodes, index); i >= 0 {
		bytes += s.Spare[i].Bytes
	}
	return bytes
}

// LargestRoom returns the most of a resource that any usable set of at most
// width NUMA nodes offers.
func (m Manager) LargestRoom(s State, resource string, width int) int64 {
	need := m.needs(s.Free, []Request{{Resource: resource}})[0]
	largest := need.In(need.Richest(m.Nodes&^s.Grouped(), width))
	for _, group := range s.Groups {
		if group.Width() <= width && s.intact(group) {
			largest = max(largest, m.Room(s, resource, group))
		}
	}
	return largest
}

// Locate returns the set that the requests are pinned to under an affinity.
func (m Manager) Locate(s State, requests []Request, affinity topology.Affinity, steps *budget.Steps) (numa.Mask, error) {
	d := m.Demand(s, requests, steps)
	nodes := affinity.Nodes
	// An affinity with room is obeyed even if it is none of the demand's sets.
	if nodes == 0 || !d.Meets(nodes) {
		nodes = d.Narrowest(nodes, steps)
		switch {
		case !d.Possible():
			return 0, ErrNoRoom
		case nodes == 0:
			return 0, ErrCannotGrow
		case affinity.Preferred && nodes.Width() != d.Ideal:
			return 0, ErrTooWide
		}
	}
	if nodes.Width() > 1 && !s.intact(nodes) && !m.MixesGroups {
		return 0, ErrMixesGroup
	}
	return nodes, nil
}
