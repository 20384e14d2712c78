package ui

import (
	"slices"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxTotals = 7

// total is one resource over the whole map.
type total struct {
	Name, Figure, Of, Link string
	Bar                    bar
}

func newTotal(name, amount, of string, left, size float64) total {
	t := total{Name: name, Figure: amount, Of: of}
	t.Bar.Summary = amount + " " + of
	t.Bar.add("usable", t.Bar.Summary, left, size)
	return t
}

// totalsOf returns the nodes, CPUs and memory of a unit. For the whole fleet, the first few classes follow.
func totalsOf(v *visit, root *headroomv1.TopologyUnit, classes []*headroomv1.Class) []total {
	all := float64(root.GetNodes())
	available := all - float64(root.GetUnavailableNodes())
	totals := []total{newTotal("Nodes", figure.Number(available), "of "+figure.Number(all)+" take pods", available, all)}
	for _, resource := range []string{"cpu", "memory"} {
		free := quantity(root.GetFree()[resource])
		size := quantity(root.GetAllocatable()[resource])
		of := "free of " + figure.Amount(resource, size)
		if slices.Contains(root.GetPartlyUnknown(), resource) {
			of += ", some unknown"
		}
		totals = append(totals, newTotal(figure.Name(resource), figure.Amount(resource, free), of, free, size))
	}
	// Classes are counted over the whole fleet, so their totals are not shown for one unit.
	if root.GetPath() != "" {
		return totals
	}
	for _, class := range classesForTotals(classes) {
		a := class.GetAvailability()
		t := newTotal(class.GetName(), figure.Number(a.GetUsable()), "usable of "+figure.Number(a.GetTotal()), a.GetUsable(), a.GetTotal())
		t.Link = classLink(v, class.GetName(), class.GetKind())
		totals = append(totals, t)
	}
	return totals[:min(len(totals), maxTotals)]
}

// classesForTotals returns the classes that pods can ask for, with the main accelerator first.
func classesForTotals(classes []*headroomv1.Class) []*headroomv1.Class {
	var shown []*headroomv1.Class
	accelerator := mainAccelerator(classes)
	for _, class := range classes {
		switch {
		case class == accelerator:
			shown = slices.Insert(shown, 0, class)
		case isDevice(class) || class.GetKind() != "Resource":
			shown = append(shown, class)
		}
	}
	return shown
}
