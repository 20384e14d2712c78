// Package memory predicts where the kubelet's Static Memory Manager pins memory.
package memory

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Request is a number of bytes of "memory" or of one size of huge pages.
type Request struct {
	Resource string
	Bytes    int64
}

// Manager is one node's Memory Manager.
type Manager struct {
	Nodes     numa.Mask
	Resources []string
	// Allocatable is the bytes that pods can pin in all, indexed by resource and then by NUMA node.
	Allocatable [][]int64
	// MixesGroups selects the behaviour before Kubernetes 1.32, which pinned across groups if the affinity said so.
	MixesGroups bool
}

// State is the memory that a Manager can still pin. Methods return a new State and never change the one that they are
// given.
type State struct {
	// Free is laid out like Manager.Allocatable.
	Free [][]int64
	// Groups holds, for each NUMA node, the set of nodes that its memory was last pinned to, or 0 if none of its
	// memory is pinned. A node in a group is offered only as part of that group.
	Groups []numa.Mask
	// Reusable is the memory pinned by init containers of the pod being admitted. A later container that is pinned to
	// exactly the same set takes it over.
	Reusable []Block
	// InitOnly is the NUMA nodes on which only those init containers have memory.
	InitOnly numa.Mask
}

// Block is memory that is pinned to a set of NUMA nodes. Resource is an index into Manager.Resources.
type Block struct {
	Nodes    numa.Mask
	Resource int
	Bytes    int64
}

func (s State) reusableIndex(nodes numa.Mask, resource int) int {
	return slices.IndexFunc(s.Reusable, func(b Block) bool { return b.Nodes == nodes && b.Resource == resource })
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

// respectsGroups reports whether every node of the set is either in no group or in a group that is exactly this set.
func (s State) respectsGroups(nodes numa.Mask) bool {
	for i := range nodes.All() {
		if s.Groups[i] != 0 && s.Groups[i] != nodes {
			return false
		}
	}
	return true
}

// MixesGroups reports whether memory that is pinned to a set of several NUMA nodes would overlap another group.
func (s State) MixesGroups(nodes numa.Mask) bool {
	return nodes.Width() > 1 && !s.respectsGroups(nodes)
}

func (m Manager) needs(amounts [][]int64, requests []Request) []numa.Need {
	needs := make([]numa.Need, len(requests))
	for i, r := range requests {
		needs[i] = numa.Need{Resource: r.Resource, Amount: r.Bytes}
		if resource := slices.Index(m.Resources, r.Resource); resource >= 0 {
			needs[i].Available = make([]numa.LocalAmount, len(amounts[resource]))
			for node, bytes := range amounts[resource] {
				needs[i].Available[node] = numa.LocalAmount{Nodes: numa.One(node), Amount: bytes}
			}
		}
	}
	return needs
}

// Demand returns the sets of NUMA nodes that could hold all of the requests. Those are the sets of nodes that are in
// no group, and the existing groups.
func (m Manager) Demand(s State, requests []Request, steps *budget.Steps) numa.Demand {
	d := numa.Demand{
		Candidates:     m.Nodes &^ s.Grouped(),
		Needs:          m.needs(s.Free, requests),
		PreferredWidth: numa.FewestNodes(m.Nodes, m.needs(m.Allocatable, requests), steps),
	}
	for _, group := range s.Groups {
		if group == 0 || slices.Contains(d.OtherSets, group) {
			continue
		}
		isShort := func(need numa.Need) bool { return m.Available(s, need.Resource, group) < need.Amount }
		if s.respectsGroups(group) && !slices.ContainsFunc(d.Needs, isShort) {
			d.OtherSets = append(d.OtherSets, group)
		}
	}
	return d
}

// Available returns the bytes that a container pinned to exactly these nodes could have.
func (m Manager) Available(s State, resource string, nodes numa.Mask) (bytes int64) {
	index := slices.Index(m.Resources, resource)
	if index < 0 {
		return 0
	}
	for node := range nodes.All() {
		bytes += s.Free[index][node]
	}
	if i := s.reusableIndex(nodes, index); i >= 0 {
		bytes += s.Reusable[i].Bytes
	}
	return bytes
}

// MostAvailable returns the most of a resource that any usable set of at most
// width NUMA nodes offers.
func (m Manager) MostAvailable(s State, resource string, width int) int64 {
	need := m.needs(s.Free, []Request{{Resource: resource}})[0]
	largest := need.In(need.BestNodes(m.Nodes&^s.Grouped(), width))
	for _, group := range s.Groups {
		if group.Width() <= width && s.respectsGroups(group) {
			largest = max(largest, m.Available(s, resource, group))
		}
	}
	return largest
}

// Locate returns the NUMA nodes that the requests are pinned to under an affinity, or else why they cannot be pinned.
func (m Manager) Locate(s State, requests []Request, affinity topology.Affinity, steps *budget.Steps) (numa.Mask, reason.Cause) {
	d := m.Demand(s, requests, steps)
	nodes := affinity.Nodes
	// An affinity that has enough free memory is obeyed even if it is not one of the demand's sets.
	if nodes == 0 || !d.HasEnoughIn(nodes) {
		nodes = d.Narrowest(nodes, steps)
		switch {
		case !d.Possible():
			return 0, reason.MemoryAndHugePagesApart{}
		case nodes == 0:
			return 0, reason.MemoryOutsideAffinity{}
		case affinity.Preferred && nodes.Width() != d.PreferredWidth:
			return 0, reason.MemorySpansTooManyNUMANodes{}
		}
	}
	if s.MixesGroups(nodes) && !m.MixesGroups {
		return 0, reason.MemoryMixesGroups{}
	}
	return nodes, nil
}
