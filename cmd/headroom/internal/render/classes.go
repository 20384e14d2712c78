package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func fraction(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// blankIfZero returns an empty cell for zero, so that a table leaves out a column of zeros.
func blankIfZero(n float64) span { return text(when(n != 0, fraction(n))) }

var availabilityHeader = []string{"TOTAL", "EXCLUSIVE", "SHARED", "HELD", "UNHEALTHY", "UNKNOWN", "BLOCKED", "FREE", "USABLE", "LARGEST", "SLOTS"}

func availabilityRow(a *headroomv1.Availability) []span {
	usable := span{fraction(a.GetUsable()), green}
	if a.GetUsable() < a.GetFree() || a.GetUsable() == 0 {
		usable.colour = yellow
	}
	return []span{
		text(fraction(a.GetTotal())),
		text(fraction(a.GetExclusive())),
		text(fraction(a.GetShared()) + when(a.GetSpare() > 0, " ("+fraction(a.GetSpare())+" spare)")),
		text(fraction(a.GetHeld())),
		text(fraction(a.GetUnhealthy())),
		blankIfZero(a.GetUnknown()),
		blankIfZero(a.GetBlocked()),
		text(fraction(a.GetFree())),
		usable,
		text(fraction(a.GetLargestOnNumaNode()) + "/" + fraction(a.GetLargestOnNode())),
		text(when(a.GetSlots() > 0, fraction(a.GetFreeSlots())+" of "+fraction(a.GetSlots())+" free")),
	}
}

// availabilityKey explains the columns of availabilityHeader that need it.
func (p *page) availabilityKey(usableFor string) {
	p.line(span{"USABLE is the free devices that new pods could get now, counted for " + usableFor + ".", faint})
	p.line(span{"LARGEST is the largest request on one NUMA node/one node.", faint})
}

// Classes gives a row for each class, and says which overlap.
func (s Style) Classes(list *headroomv1.ListClassesResponse) string {
	p := &page{style: s}
	var rows [][]span
	var overlaps []string
	for _, c := range list.GetClasses() {
		nameCells := []span{text(nodeName(c.GetName(), c.GetSample())), text(c.GetKind())}
		rows = append(rows, slices.Concat(nameCells, availabilityRow(c.GetAvailability())))
		// Raw resources cannot overlap each other, so the lines of the other classes list every overlap.
		if c.GetKind() != "Resource" && len(c.GetOverlaps()) > 0 {
			var others []string
			for _, o := range c.GetOverlaps() {
				others = append(others, fraction(o.GetTotal())+" with "+o.GetClass().GetName())
			}
			overlaps = append(overlaps, c.GetName()+": "+strings.Join(others, ", "))
		}
	}
	if rows == nil {
		p.line(text("No classes, and no node has a device or a declared resource."))
		p.list("Warnings", list.GetWarnings())
		return p.out.String()
	}
	p.table("", slices.Concat([]string{"CLASS", "KIND"}, availabilityHeader), rows)
	p.line()
	p.availabilityKey(list.GetUsableFor())
	p.list("Devices in common, so these counts cannot be added", overlaps)
	p.list("Warnings", list.GetWarnings())
	return p.out.String()
}

// Class shows the availability of one class in total, by node and by namespace.
func (s Style) Class(c *headroomv1.Class) string {
	p := &page{style: s}
	kind := c.GetKind()
	if c.GetRevision() > 0 {
		kind += ", revision " + strconv.FormatInt(c.GetRevision(), 10)
	}
	p.heading(nodeName(c.GetName(), c.GetSample()), text(": "+kind))
	rows := [][]span{slices.Concat([]span{{"all", bold}}, availabilityRow(c.GetAvailability()))}
	for _, n := range c.GetNodes() {
		node := cmp.Or(n.GetNode(), "(several nodes)")
		rows = append(rows, slices.Concat([]span{text(node)}, availabilityRow(n.GetAvailability())))
	}
	p.line()
	p.table("", slices.Concat([]string{"NODE"}, availabilityHeader), rows)
	p.line()
	p.availabilityKey(c.GetUsableFor())

	rows = nil
	for _, use := range c.GetNamespaces() {
		rows = append(rows, []span{text(use.GetNamespace()), text(fraction(use.GetExclusive())), text(fraction(use.GetShared()))})
	}
	p.titled("By namespace", []string{"NAMESPACE", "EXCLUSIVE", "SHARED"}, rows)
	rows = nil
	for _, o := range c.GetOverlaps() {
		rows = append(rows, []span{
			text(o.GetClass().GetName()),
			text(o.GetClass().GetKind()),
			text(fraction(o.GetTotal())),
			text(fraction(o.GetFree())),
		})
	}
	p.titled("Devices in common", []string{"CLASS", "KIND", "TOTAL", "FREE"}, rows)
	p.list("Warnings", c.GetWarnings())
	return p.out.String()
}
