package ui

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type classRow struct {
	Name, Kind, Link string
	*headroomv1.Availability
	Bar bar
}

// classLink leads to a class's page, and keeps the CPUs and memory that the current page counts beside each device.
func classLink(v *visit, name, kind string) string {
	path := "/classes/" + strings.ReplaceAll(url.PathEscape(name), "%2F", "/")
	return link(path, "kind", kind, "cpus", v.Get("cpus"), "memory", v.Get("memory"))
}

func classRowOf(name, kind, link string, a *headroomv1.Availability) classRow {
	r := classRow{Name: name, Kind: kind, Link: link, Availability: a}
	r.Bar.Summary = figure.Number(a.GetUsable()) + " usable of " + figure.Number(a.GetTotal())
	add := func(class, label string, n float64) { r.Bar.add(class, label+": "+figure.Number(n), n, a.GetTotal()) }
	add("allocated", "allocated", a.GetExclusive()+a.GetShared())
	add("held", "held", a.GetHeld())
	add("usable", "usable", a.GetUsable())
	add("loss0", "free but not usable", a.GetFree()-a.GetUsable()+a.GetBlocked())
	add("loss5", "unhealthy", a.GetUnhealthy())
	add("unknown", "unknown", a.GetUnknown())
	return r
}

// Allocated is the sum of the exclusive and the shared amounts.
func (r classRow) Allocated() float64 { return r.GetExclusive() + r.GetShared() }

func companionOf(v *visit) (*headroomv1.Companion, error) {
	cpus, badCPUs := amountField(v, "cpus")
	memory, badMemory := amountField(v, "memory")
	return &headroomv1.Companion{Cpu: cpus, Memory: memory}, cmp.Or(badCPUs, badMemory)
}

type classesView struct {
	Rows      []classRow
	UsableFor string
}

func (s *site) classesPage(ctx context.Context, v *visit) (any, error) {
	companion, err := companionOf(v)
	if err != nil {
		return classesView{}, err
	}
	list, err := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{Companion: companion})
	rows := []classRow{}
	for _, c := range list.GetClasses() {
		rows = append(rows, classRowOf(c.GetName(), c.GetKind(), classLink(v, c.GetName(), c.GetKind()), c.GetAvailability()))
	}
	v.warn(list.GetWarnings())
	return classesView{Rows: rows, UsableFor: list.GetUsableFor()}, err
}

type classView struct {
	// Class is nil if the page shows a fault.
	*headroomv1.Class
	Whole, Roomiest []classRow
	Charts          []chart
}

func (s *site) classPage(ctx context.Context, v *visit) (any, error) {
	const most = 50
	v.Title = v.request.PathValue("name")
	companion, err := companionOf(v)
	if err != nil {
		return classView{}, err
	}
	class, err := s.classes.GetClass(ctx, &headroomv1.GetClassRequest{
		Name:      v.request.PathValue("name"),
		Kind:      v.Get("kind"),
		Companion: companion,
	})
	if err != nil {
		return classView{}, err
	}
	v.warn(class.GetWarnings())
	c := classView{Class: class, Whole: []classRow{classRowOf(class.GetName(), "", "", class.GetAvailability())}}
	nodes := slices.SortedStableFunc(slices.Values(class.GetNodes()), func(a, b *headroomv1.NodeAvailability) int {
		return cmp.Compare(b.GetAvailability().GetUsable(), a.GetAvailability().GetUsable())
	})
	for _, node := range nodes[:min(len(nodes), most)] {
		row := classRowOf("reached by several nodes", "", "", node.GetAvailability())
		if node.GetNode() != "" {
			row.Name = node.GetNode()
			row.Link = nodeLink(node.GetNode(), "")
		}
		c.Roomiest = append(c.Roomiest, row)
	}
	// If history cannot be read, the page is shown without charts.
	series, _ := s.history.GetSeries(ctx, &headroomv1.GetSeriesRequest{
		Since:     "28d ago",
		Resources: []string{class.GetName()},
		Step:      chartStep(28),
	})
	c.Charts = chartsOf(series)
	return c, nil
}
