package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// A map of more nodes than mostCells stops at their racks. Past mostTabStops, the keyboard reaches nodes by their racks and the list.
	mostCells, mostTabStops = 10_000, 60
	listedNodes, mostKinds  = 25, 6
	// The pod that a node without devices is judged by.
	probeCPUs, probeMemory = 4, "4Gi"
)

type fleetView struct {
	Topologies []*headroomv1.Topology
	Classes    []*headroomv1.Class
	Totals     []total
	Attention  []attention
	Map        *region
	// Rows is one page of the Matching nodes.
	Rows             []*cell
	Matching, Listed int
	NextPage         string
	Tabbable, Empty  bool

	nodes map[string]*headroomv1.Node
	// devices has each node's of the classes that the map goes by.
	devices map[string]*headroomv1.Availability
	cells   []*cell
}

// total is one resource over the whole map.
type total struct {
	Name, Figure, Of, Link string
	Bar                    bar
}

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
	usable, size                  float64
}

func (s *site) fleetPage(ctx context.Context, v *visit) (any, error) {
	list, errTopologies := s.topologies.ListTopologies(ctx, &headroomv1.ListTopologiesRequest{})
	classes, errClasses := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{})
	if err := cmp.Or(errTopologies, errClasses); err != nil {
		return nil, err
	}
	f := &fleetView{
		Topologies: list.GetTopologies(),
		Classes:    classes.GetClasses(),
		nodes:      map[string]*headroomv1.Node{},
		devices:    map[string]*headroomv1.Availability{},
	}
	topology := f.Topologies[max(0, slices.IndexFunc(f.Topologies, func(t *headroomv1.Topology) bool { return t.GetName() == v.Get("topology") }))]
	levels := topology.GetLevels()
	depth := len(levels)
	if levels[depth-1].GetUnits() > mostCells && v.Get("unit") == "" && depth > 1 {
		depth--
	}
	probe := &headroomv1.ContainerSpec{Limits: map[string]string{"cpu": strconv.Itoa(probeCPUs), "memory": probeMemory}}
	drawn, err := s.topologies.CountTopologyFits(ctx, &headroomv1.CountTopologyFitsRequest{
		Name:     topology.GetName(),
		Unit:     v.Get("unit"),
		Depth:    strconv.Itoa(depth),
		Workload: &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{{Containers: []*headroomv1.ContainerSpec{probe}, Tolerations: []*headroomv1.Toleration{{Operator: "Exists"}}}}},
	})
	err = cmp.Or(err, s.readNodes(ctx, f, v.Get("labels")))
	if err != nil {
		return f, err
	}
	unhealthy, errDevices := s.readDevices(ctx, f, v.Get("by"))
	attention, errAttention := s.attention(ctx, f, unhealthy)
	f.Map = f.draw(v, drawn.GetRoot(), depth == len(levels))
	f.Attention = attention
	f.Empty = drawn.GetRoot().GetNodes() == 0
	f.addTotals(drawn.GetRoot())
	f.list(v)
	return f, errors.Join(errDevices, errAttention)
}

func (s *site) readNodes(ctx context.Context, f *fleetView, selector string) error {
	for request := (&headroomv1.ListNodesRequest{PageSize: 5000, LabelSelector: selector}); ; {
		page, err := s.nodes.ListNodes(ctx, request)
		for _, node := range page.GetNodes() {
			f.nodes[node.GetName()] = node
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return err
		}
	}
}

// isDevice reports whether a class is a raw resource that pods can be given.
func isDevice(c *headroomv1.Class) bool {
	return c.GetKind() == "Resource" && c.GetAvailability().GetTotal() > c.GetAvailability().GetUnknown()
}

// readDevices gives each node the first resource that it has, unless by names a class or the CPUs. It returns the nodes with an unhealthy device.
func (s *site) readDevices(ctx context.Context, f *fleetView, by string) (unhealthy []string, _ error) {
	asked := 0
	for _, c := range f.Classes {
		if asked >= mostKinds && c.GetName() != by || !isDevice(c) && c.GetName() != by {
			continue
		}
		asked++
		class, err := s.classes.GetClass(ctx, &headroomv1.GetClassRequest{Name: c.GetName(), Kind: c.GetKind()})
		if err != nil {
			return nil, err
		}
		for _, own := range class.GetNodes() {
			if f.devices[own.GetNode()] == nil && cmp.Or(by, c.GetName()) == c.GetName() {
				f.devices[own.GetNode()] = own.GetAvailability()
			}
			if own.GetAvailability().GetUnhealthy() > 0 && own.GetNode() != "" {
				unhealthy = append(unhealthy, own.GetNode())
			}
		}
	}
	slices.Sort(unhealthy)
	return slices.Compact(unhealthy), nil
}

// draw returns nil for a unit in which nothing passes the filters.
func (f *fleetView) draw(v *visit, unit *headroomv1.TopologyUnit, ofNodes bool) *region {
	r := &region{Name: cmp.Or(unit.GetName(), map[bool]string{true: "no " + unit.GetLevel()}[unit.GetUnlabelled()]), Summary: count(unit.GetNodes(), "node")}
	if unit.GetName() != "" {
		r.Link = v.With("unit", unit.GetPath(), "page", "")
	}
	for _, below := range unit.GetUnits() {
		if len(below.GetUnits()) > 0 {
			if inner := f.draw(v, below, ofNodes); inner != nil {
				r.Regions = append(r.Regions, inner)
			}
		} else if c := f.cellOf(v, below, ofNodes); !ofNodes || c.passes(v) {
			c.Unit = unit.GetName()
			r.Cells = append(r.Cells, c)
			f.cells = append(f.cells, c)
		}
	}
	if r.Regions == nil && r.Cells == nil {
		return nil
	}
	return r
}

func (f *fleetView) cellOf(v *visit, unit *headroomv1.TopologyUnit, isNode bool) *cell {
	c := &cell{Name: unit.GetName(), Link: v.With("unit", unit.GetPath())}
	noun := "CPUs"
	c.usable = float64(probeCPUs * unit.GetFits()[0].GetCount())
	c.size = quantity(unit.GetAllocatable()["cpu"])
	if by := v.Get("by"); isNode {
		c.Link = nodeLink(c.Name, "")
		c.Node = f.nodes[c.Name]
		if devices := f.devices[c.Name]; devices != nil || by != "" && by != "cpu" {
			c.usable = devices.GetUsable()
			c.size = devices.GetTotal()
			noun = cmp.Or(by, "devices")
		}
	}
	c.Room = fmt.Sprintf("%s of %s %s usable", figure.Number(c.usable), figure.Number(c.size), noun)
	c.Bar.Summary = c.Room
	c.Class = "room0"
	c.Bar.add("usable", "", c.usable, c.size)
	summary := c.Node.GetSummary()
	switch {
	case c.Node.GetStale():
		c.Class = "unsure"
		c.Mark = "?"
		c.State = "stale"
	case len(summary.GetConditions()) > 0:
		c.Class = "closed"
		c.Mark = "×"
		c.State = strings.Join(summary.GetConditions(), ", ")
	case c.Node != nil && (len(summary.GetAllocatable()) == 0 || summary.GetNumaNodes() > 0 && !summary.GetHasKubelet()):
		c.Class = "unsure"
		c.Mark = "?"
		c.State = "no kubelet is known"
	case c.size == 0:
		c.Class = "absent"
		c.Room = "has no " + noun
	case c.usable > 0:
		c.Class = fmt.Sprint("room", 1+int(min(3, 4*c.usable/c.size-1e-9)))
	}
	switch {
	case c.State != "":
	case len(summary.GetFailedSources()) > 0:
		c.Mark = "!"
		c.State = "a source has failed"
	case f.devices[c.Name].GetUnhealthy() > 0:
		c.Mark = "!"
		c.State = "unhealthy device"
	}
	return c
}

func (c *cell) passes(v *visit) bool {
	return c.Node != nil && strings.Contains(strings.ToLower(c.Name), strings.ToLower(strings.TrimSpace(v.Get("q")))) &&
		map[string]bool{"": true, "room": c.usable > 0, "full": c.usable == 0 && c.size > 0, "attention": c.State != ""}[v.Get("show")]
}

// list puts what needs attention first.
func (f *fleetView) list(v *visit) {
	rows := slices.DeleteFunc(slices.Clone(f.cells), func(c *cell) bool { return c.Node == nil })
	slices.SortFunc(rows, func(a, b *cell) int {
		return cmp.Or(cmp.Compare(min(1, len(b.State)), min(1, len(a.State))), cmp.Compare(a.Name, b.Name))
	})
	page, _ := strconv.Atoi(v.Get("page")) // What is no number is the first.
	first := min(len(rows), min(len(rows), max(0, page))*listedNodes)
	f.Rows = rows[first:min(len(rows), first+listedNodes)]
	f.Matching = len(rows)
	f.Tabbable = len(f.cells) <= mostTabStops
	f.Listed = first + len(f.Rows)
	if f.Listed < len(rows) {
		f.NextPage = v.With("page", strconv.Itoa(max(0, page)+1)) + "#nodes"
	}
}

func (f *fleetView) addTotals(root *headroomv1.TopologyUnit) {
	nodes := total{Name: "Nodes", Figure: figure.Number(float64(root.GetNodes() - root.GetUnavailableNodes())), Of: "take pods, of " + figure.Number(float64(root.GetNodes()))}
	nodes.Bar.add("usable", "", float64(root.GetNodes()-root.GetUnavailableNodes()), float64(root.GetNodes()))
	f.Totals = []total{nodes}
	for _, resource := range []string{"cpu", "memory"} {
		free := quantity(root.GetFree()[resource])
		size := quantity(root.GetAllocatable()[resource])
		t := total{Name: figure.Name(resource), Figure: figure.Amount(resource, free), Of: "free of " + figure.Amount(resource, size)}
		t.Bar.add("usable", "", free, size)
		f.Totals = append(f.Totals, t)
	}
	for _, c := range f.Classes {
		if a := c.GetAvailability(); (isDevice(c) || c.GetKind() != "Resource") && len(f.Totals) < 7 && root.GetPath() == "" {
			t := total{
				Name:   c.GetName(),
				Figure: figure.Number(a.GetUsable()),
				Of:     "usable of " + figure.Number(a.GetTotal()),
				Link:   classLink(c),
			}
			t.Bar.add("usable", "", a.GetUsable(), a.GetTotal())
			f.Totals = append(f.Totals, t)
		}
	}
	for i := range f.Totals {
		f.Totals[i].Bar.Summary = f.Totals[i].Figure + " " + f.Totals[i].Of
	}
}

// Requested is such as "12 of 94".
func (c *cell) Requested(resource string) string {
	summary := c.Node.GetSummary()
	if _, known := summary.GetRequested()[resource]; !known {
		return "–"
	}
	return figure.Amount(resource, quantity(summary.GetRequested()[resource])) + " of " + figure.Amount(resource, quantity(summary.GetAllocatable()[resource]))
}
