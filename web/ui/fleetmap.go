package ui

import (
	"cmp"
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// On a map of more than maxTiles cells, the cells are small and have no text.
// The keyboard then reaches nodes through their racks and the list.
const maxTiles = 60

// fleetMap draws the nodes that pass a filter, in their topology units.
type fleetMap struct {
	// Root is nil if no node passes the filter.
	Root *region
	// Roomiest is the lowest unit with the most room. It is nil if no unit has any.
	Roomiest *region

	visit         *visit
	nodes         map[string]*fleetNode
	colouring     colouring
	filter        nodeFilter
	cellsAreNodes bool
	// matching has the nodes that have passed the filter, and cells counts the cells that have been drawn.
	matching []*fleetNode
	cells    int
}

// region is a unit, with either the units or the cells in it. Its figures count the nodes that pass the filter.
type region struct {
	Name, Link string
	// Nodes is such as "10 nodes" or, under a filter, "3 of 10 nodes".
	Nodes   string
	Gauge   gauge
	Regions []*region
	Cells   []*cell

	room     room
	matching int32
}

// cell is a node or, on a very large fleet, a unit.
type cell struct {
	Name, Link, Class, Mark, Text string
	IsNode                        bool
}

// HasTiles reports whether the map is small enough for each cell to have its name beside it.
func (m *fleetMap) HasTiles() bool { return m.cells <= maxTiles }

// regionOf returns the region for a unit, or nil if no node in the unit passes the filter.
func (m *fleetMap) regionOf(unit *headroomv1.TopologyUnit) *region {
	r := m.emptyRegion(unit)
	children := unit.GetUnits()
	if len(children) == 0 {
		// The page was asked for a unit that is one node.
		children = []*headroomv1.TopologyUnit{unit}
	}
	for _, child := range children {
		switch {
		case len(child.GetUnits()) > 0:
			m.addInnerRegion(r, child)
		case m.cellsAreNodes:
			m.addNodeCell(r, child)
		default:
			m.addUnitCell(r, child)
		}
	}
	if r.matching == 0 {
		return nil
	}
	m.summarize(r, unit)
	if m.cellsAreNodes && r.Cells != nil {
		m.considerForRoomiest(r)
	}
	return r
}

func (m *fleetMap) emptyRegion(unit *headroomv1.TopologyUnit) *region {
	if unit.GetUnlabelled() {
		return &region{Name: "Without a " + unit.GetLevel() + " label"}
	}
	r := &region{Name: unit.GetName()}
	if r.Name != "" {
		r.Link = m.visit.With("unit", unit.GetPath(), "page", "")
	}
	return r
}

func (m *fleetMap) summarize(r *region, unit *headroomv1.TopologyUnit) {
	r.Gauge = m.colouring.gaugeOf(r.room)
	r.Nodes = count(unit.GetNodes(), "node")
	if r.matching < unit.GetNodes() {
		r.Nodes = fmt.Sprintf("%d of %s", r.matching, r.Nodes)
	}
}

func (m *fleetMap) considerForRoomiest(r *region) {
	// A unit that shows CPUs cannot be compared with the units that show devices.
	showsOtherResource := m.colouring.class != "" && r.room.devices == 0
	if showsOtherResource || r.Link == "" || r.Gauge.left == 0 {
		return
	}
	if m.Roomiest == nil || r.Gauge.left > m.Roomiest.Gauge.left {
		m.Roomiest = r
	}
}

func (m *fleetMap) addInnerRegion(r *region, unit *headroomv1.TopologyUnit) {
	inner := m.regionOf(unit)
	if inner == nil {
		return
	}
	r.Regions = append(r.Regions, inner)
	r.room.add(inner.room)
	r.matching += inner.matching
}

// addMembers counts those of a unit's nodes that pass the filter in a region, and returns those nodes.
func (m *fleetMap) addMembers(r *region, unit *headroomv1.TopologyUnit) []*fleetNode {
	first := len(m.matching)
	for _, member := range unit.GetMembers() {
		node := m.nodes[member.GetNode()]
		if node == nil {
			// The node has left since the tree was read.
			continue
		}
		own := roomOf(node, member.GetFits()[0])
		node.Gauge = m.colouring.gaugeOf(own)
		if !m.filter.matches(node) {
			continue
		}
		node.Unit = r.Name
		r.room.add(own)
		r.matching++
		m.matching = append(m.matching, node)
	}
	return m.matching[first:]
}

func (m *fleetMap) addNodeCell(r *region, unit *headroomv1.TopologyUnit) {
	for _, node := range m.addMembers(r, unit) {
		r.Cells = append(r.Cells, cellOfNode(node))
		m.cells++
	}
}

func (m *fleetMap) addUnitCell(r *region, unit *headroomv1.TopologyUnit) {
	inner := m.emptyRegion(unit)
	nodes := m.addMembers(inner, unit)
	if len(nodes) == 0 {
		return
	}
	m.summarize(inner, unit)
	m.considerForRoomiest(inner)
	c := &cell{Name: inner.Name, Link: cmp.Or(inner.Link, "#nodes"), Class: inner.Gauge.shade(), Text: inner.Gauge.Text}
	for _, node := range nodes {
		if len(node.Faults) > 0 {
			c.Mark = "!"
		}
	}
	r.Cells = append(r.Cells, c)
	r.room.add(inner.room)
	r.matching += inner.matching
	m.cells++
}

func cellOfNode(node *fleetNode) *cell {
	c := &cell{
		Name:   node.GetName(),
		Link:   nodeLink(node.GetName(), ""),
		Class:  node.Gauge.shade(),
		Text:   strings.Join(append([]string{node.Gauge.Text}, node.Faults...), "; "),
		IsNode: true,
	}
	summary := node.GetSummary()
	switch {
	case node.GetStale() || len(summary.GetAllocatable()) == 0:
		c.Class = "unsure"
		c.Mark = "?"
	case len(summary.GetConditions()) > 0:
		c.Class = "closed"
		c.Mark = "×"
	case len(node.Faults) > 0:
		c.Mark = "!"
	}
	return c
}
