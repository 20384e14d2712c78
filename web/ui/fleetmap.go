package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// region is a unit, with either the units or the cells in it.
type region struct {
	Name, Link, Summary string
	Regions             []*region
	Cells               []*cell
}

// cell is a node or, on a very large fleet, a unit.
type cell struct {
	Name, Link, Class, Room, Mark string
	Node                          *headroomv1.Node
	Unit, State                   string
	Bar                           bar
	room, size                    float64
}

// draw returns the region for a unit, or nil if nothing in the unit passes the filters.
func (f *fleetView) draw(v *visit, unit *headroomv1.TopologyUnit, cellsAreNodes bool) *region {
	r := &region{Name: unit.GetName(), Summary: count(unit.GetNodes(), "node")}
	if unit.GetName() != "" {
		r.Link = v.With("unit", unit.GetPath(), "page", "")
	} else if unit.GetUnlabelled() {
		r.Name = "no " + unit.GetLevel()
	}
	for _, child := range unit.GetUnits() {
		if len(child.GetUnits()) > 0 {
			if inner := f.draw(v, child, cellsAreNodes); inner != nil {
				r.Regions = append(r.Regions, inner)
			}
			continue
		}
		c := f.cellOf(v, child, cellsAreNodes)
		if cellsAreNodes && !c.passesFilters(v) {
			continue
		}
		c.Unit = unit.GetName()
		r.Cells = append(r.Cells, c)
		f.cells = append(f.cells, c)
	}
	if r.Regions == nil && r.Cells == nil {
		return nil
	}
	return r
}

func (f *fleetView) cellOf(v *visit, unit *headroomv1.TopologyUnit, isNode bool) *cell {
	c := &cell{Name: unit.GetName()}
	if !isNode {
		c.Link = v.With("unit", unit.GetPath())
	}
	noun := "CPUs"
	state := "fit 4-CPU pods"
	c.room = float64(probeCPUs * unit.GetFits()[0].GetCount())
	c.size = quantity(unit.GetAllocatable()["cpu"])
	if isNode {
		c.Link = nodeLink(c.Name, "")
		c.Node = f.nodes[c.Name]
		by := v.Get("by")
		byClass := by != "" && by != "cpu"
		devices := f.devices[c.Name]
		if devices != nil || byClass {
			c.room = devices.GetUsable()
			c.size = devices.GetTotal()
			noun = cmp.Or(by, "devices")
			state = "usable"
		}
		// The probe tolerates every taint, and so also that of a cordon.
		if len(c.Node.GetSummary().GetConditions()) > 0 {
			c.room = 0
		}
	}
	c.Room = fmt.Sprintf("%s of %s %s %s", figure.Number(c.room), figure.Number(c.size), noun, state)
	c.Bar.Summary = c.Room
	c.Class = "room0"
	c.Bar.add("usable", "", c.room, c.size)
	summary := c.Node.GetSummary()
	exporterSeesNoKubelet := summary.GetNumaNodes() > 0 && !summary.GetHasKubelet()
	lacksKubelet := len(summary.GetAllocatable()) == 0 || exporterSeesNoKubelet
	switch {
	case c.Node.GetStale():
		c.Class = "unsure"
		c.Mark = "?"
		c.State = "stale"
	case len(summary.GetConditions()) > 0:
		c.Class = "closed"
		c.Mark = "×"
		c.State = strings.Join(summary.GetConditions(), ", ")
	case c.Node != nil && lacksKubelet:
		c.Class = "unsure"
		c.Mark = "?"
		c.State = "no kubelet is known"
	case c.size == 0:
		c.Class = "absent"
		c.Room = "has no " + noun
	case c.room > 0:
		// The style sheet has four shades, one for each quarter. An exact quarter gets the lower shade.
		quarter := int(min(3, 4*c.room/c.size-1e-9))
		c.Class = fmt.Sprint("room", 1+quarter)
	}
	if c.State != "" {
		return c
	}
	switch {
	case len(summary.GetFailedSources()) > 0:
		c.Mark = "!"
		c.State = "a source has failed"
	case f.devices[c.Name].GetUnhealthy() > 0:
		c.Mark = "!"
		c.State = "unhealthy device"
	}
	return c
}

// passesFilters reports whether a node matches the page's label selector, search text and "show" choice.
func (c *cell) passesFilters(v *visit) bool {
	// Only the nodes that match the label selector have been read.
	if c.Node == nil {
		return false
	}
	search := strings.ToLower(strings.TrimSpace(v.Get("q")))
	if !strings.Contains(strings.ToLower(c.Name), search) {
		return false
	}
	switch v.Get("show") {
	case "":
		return true
	case "room":
		return c.room > 0
	case "full":
		return c.room == 0 && c.size > 0
	case "attention":
		return c.State != ""
	default:
		return false
	}
}

// Requested returns the requested and the allocatable amount of a resource, such as "12 of 94".
func (c *cell) Requested(resource string) string {
	summary := c.Node.GetSummary()
	requested, known := summary.GetRequested()[resource]
	if !known {
		return "–"
	}
	allocatable := summary.GetAllocatable()[resource]
	return figure.Amount(resource, quantity(requested)) + " of " + figure.Amount(resource, quantity(allocatable))
}
