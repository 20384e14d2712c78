package cache

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// EmptyUnits says which racks, blocks and other units of the fleet's topologies have no node in use. It is immutable.
type EmptyUnits struct {
	// inUse is the index's set that the units were worked out from.
	inUse *index.NodeSet
	// units has each empty unit's nodes, and unitsOf has each node's empty units, by the node's number.
	units   []index.Numbers
	unitsOf [][]int32
	// opened has the units that With has been given a node of.
	opened map[int32]bool
	// counts has, by node, how many of its units are still empty. It is nil if no unit is.
	counts []uint8
}

// EmptyUnits returns the units that have no node in use.
func (s Snapshot) EmptyUnits() *EmptyUnits {
	list := s.Topologies.List()
	hasUnits := func(t *network.Topology) bool { return len(t.Levels) > 1 }
	if !slices.ContainsFunc(list, hasUnits) {
		return &EmptyUnits{}
	}
	last := s.Topologies.lastEmptyUnits.Load()
	if last != nil && last.inUse == s.InUse() {
		return last
	}
	empty := &EmptyUnits{inUse: s.InUse()}
	for _, topology := range list {
		if hasUnits(topology) {
			empty.addUnitsOf(s.Topologies.Tree(topology))
		}
	}
	s.Topologies.lastEmptyUnits.Store(empty)
	return empty
}

func (e *EmptyUnits) addUnitsOf(tree *network.Tree) {
	nodeOfLeaf := make(index.Numbers, len(tree.Nodes()))
	for node, leaf := range tree.Leaves {
		if leaf >= 0 {
			nodeOfLeaf[leaf] = uint32(node)
		}
	}
	isInUse := func(node uint32) bool { return e.inUse.Test(uint(node)) }
	for _, level := range tree.Units[1:len(tree.Levels)] {
		for _, unit := range level {
			nodes := nodeOfLeaf[unit.FirstLeaf:unit.EndLeaf]
			if !unit.Unknown && !slices.ContainsFunc(nodes, isInUse) {
				e.addUnit(nodes, len(tree.Leaves))
			}
		}
	}
}

func (e *EmptyUnits) addUnit(nodes index.Numbers, fleetSize int) {
	if e.counts == nil {
		e.counts = make([]uint8, fleetSize)
		e.unitsOf = make([][]int32, fleetSize)
	}
	for _, node := range nodes {
		e.counts[node]++
		e.unitsOf[node] = append(e.unitsOf[node], int32(len(e.units)))
	}
	e.units = append(e.units, nodes)
}

// Any reports whether any unit was empty before With was called.
func (e *EmptyUnits) Any() bool { return e.counts != nil }

// Around returns how many empty units a node lies in.
func (e *EmptyUnits) Around(node int) uint8 {
	if e.counts == nil {
		return 0
	}
	return e.counts[node]
}

// With returns the units that are empty once a node is in use. It returns e itself if that changes nothing.
func (e *EmptyUnits) With(node int) *EmptyUnits {
	if e.Around(node) == 0 {
		return e
	}
	next := *e
	next.counts = slices.Clone(e.counts)
	next.opened = maps.Collect(maps.All(e.opened))
	for _, unit := range e.unitsOf[node] {
		if next.opened[unit] {
			continue
		}
		next.opened[unit] = true
		for _, member := range e.units[unit] {
			next.counts[member]--
		}
	}
	return &next
}
