package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// A map of more than maxCells nodes has a cell for each rack, and not for each node.
	maxCells = 10_000
	// On a map of more than maxTabStops cells, the keyboard reaches nodes through their racks and the list.
	maxTabStops  = 60
	nodesPerPage = 25
	// maxDeviceResources limits how many device resources are read by node, since each one takes a call.
	maxDeviceResources = 6
	maxTotals          = 7
	// The room of a node without devices is counted in pods of this size.
	probeCPUs   = 4
	probeMemory = "4Gi"
)

type fleetView struct {
	Topologies []*headroomv1.Topology
	Classes    []*headroomv1.Class
	// UsableFor says which pods the usable devices are counted for.
	UsableFor string
	Totals    []total
	Attention []attention
	Map       *region
	// Rows is one page of the Matching nodes.
	Rows             []*cell
	Matching, Listed int
	NextPage         string
	Tabbable, Empty  bool

	nodes map[string]*headroomv1.Node
	// devices maps a node's name to its availability of the class that decides the colour of its cell.
	devices map[string]*headroomv1.Availability
	cells   []*cell
}

// total is one resource over the whole map.
type total struct {
	Name, Figure, Of, Link string
	Bar                    bar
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
		UsableFor:  classes.GetUsableFor(),
		nodes:      map[string]*headroomv1.Node{},
		devices:    map[string]*headroomv1.Availability{},
	}
	topology := namedOrFirst(f.Topologies, v.Get("topology"))
	levels := topology.GetLevels()
	depth := len(levels)
	hasTooManyNodes := levels[depth-1].GetUnits() > maxCells && v.Get("unit") == ""
	if hasTooManyNodes && depth > 1 {
		depth--
	}
	tree, err := s.topologies.CountTopologyFits(ctx, &headroomv1.CountTopologyFitsRequest{
		Name:     topology.GetName(),
		Unit:     v.Get("unit"),
		Depth:    strconv.Itoa(depth),
		Workload: probeWorkload(),
	})
	if err != nil {
		return f, err
	}
	if err := s.readNodes(ctx, f, v.Get("labels")); err != nil {
		return f, err
	}
	unhealthy, errDevices := s.readDevices(ctx, f, v.Get("by"))
	attention, errAttention := s.attention(ctx, f, unhealthy)
	f.Map = f.draw(v, tree.GetRoot(), depth == len(levels))
	f.Attention = attention
	f.Empty = tree.GetRoot().GetNodes() == 0
	f.addTotals(tree.GetRoot())
	f.list(v)
	return f, errors.Join(errDevices, errAttention)
}

func namedOrFirst(topologies []*headroomv1.Topology, name string) *headroomv1.Topology {
	for _, topology := range topologies {
		if topology.GetName() == name {
			return topology
		}
	}
	return topologies[0]
}

// probeWorkload returns the pod in whose size the room for CPUs is counted. The pod tolerates every taint.
func probeWorkload() *headroomv1.PlacementRequest {
	limits := map[string]string{"cpu": strconv.Itoa(probeCPUs), "memory": probeMemory}
	pod := &headroomv1.PodSpec{
		Containers:  []*headroomv1.ContainerSpec{{Limits: limits}},
		Tolerations: []*headroomv1.Toleration{{Operator: "Exists"}},
	}
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}}
}

func (s *site) readNodes(ctx context.Context, f *fleetView, selector string) error {
	request := &headroomv1.ListNodesRequest{PageSize: 5000, LabelSelector: selector}
	for {
		page, err := s.nodes.ListNodes(ctx, request)
		if err != nil {
			return err
		}
		for _, node := range page.GetNodes() {
			f.nodes[node.GetName()] = node
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nil
		}
	}
}

// isDevice reports whether a class is a raw resource that pods can be given.
func isDevice(c *headroomv1.Class) bool {
	return c.GetKind() == "Resource" && c.GetAvailability().GetTotal() > c.GetAvailability().GetUnknown()
}

// readDevices fills f.devices, and returns the nodes that have an unhealthy device.
// If by is empty, each node gets the first device resource that it has. Otherwise by is the name of a class, or "cpu".
func (s *site) readDevices(ctx context.Context, f *fleetView, by string) ([]string, error) {
	var unhealthy []string
	calls := 0
	for _, c := range f.Classes {
		isChosen := c.GetName() == by
		isEarlyDevice := isDevice(c) && calls < maxDeviceResources
		if !isChosen && !isEarlyDevice {
			continue
		}
		calls++
		class, err := s.classes.GetClass(ctx, &headroomv1.GetClassRequest{Name: c.GetName(), Kind: c.GetKind()})
		if err != nil {
			return nil, err
		}
		coloursCells := isChosen || by == ""
		for _, node := range class.GetNodes() {
			if coloursCells && f.devices[node.GetNode()] == nil {
				f.devices[node.GetNode()] = node.GetAvailability()
			}
			if node.GetAvailability().GetUnhealthy() > 0 && node.GetNode() != "" {
				unhealthy = append(unhealthy, node.GetNode())
			}
		}
	}
	slices.Sort(unhealthy)
	return slices.Compact(unhealthy), nil
}

// list fills one page of the node table. Nodes that need attention come first.
func (f *fleetView) list(v *visit) {
	rows := slices.DeleteFunc(slices.Clone(f.cells), func(c *cell) bool { return c.Node == nil })
	slices.SortFunc(rows, func(a, b *cell) int {
		switch {
		case a.State != "" && b.State == "":
			return -1
		case a.State == "" && b.State != "":
			return 1
		}
		return cmp.Compare(a.Name, b.Name)
	})
	// A value that is not a number means the first page. The upper bound keeps the product below from overflowing.
	page, _ := strconv.Atoi(v.Get("page"))
	page = min(max(page, 0), len(rows))
	first := min(len(rows), page*nodesPerPage)
	end := min(len(rows), first+nodesPerPage)
	f.Rows = rows[first:end]
	f.Matching = len(rows)
	f.Tabbable = len(f.cells) <= maxTabStops
	f.Listed = end
	if end < len(rows) {
		f.NextPage = v.With("page", strconv.Itoa(page+1)) + "#nodes"
	}
}

func (f *fleetView) addTotals(root *headroomv1.TopologyUnit) {
	all := float64(root.GetNodes())
	available := all - float64(root.GetUnavailableNodes())
	nodes := total{Name: "Nodes", Figure: figure.Number(available), Of: "take pods, of " + figure.Number(all)}
	nodes.Bar.add("usable", "", available, all)
	f.Totals = []total{nodes}
	for _, resource := range []string{"cpu", "memory"} {
		free := quantity(root.GetFree()[resource])
		size := quantity(root.GetAllocatable()[resource])
		t := total{Name: figure.Name(resource), Figure: figure.Amount(resource, free), Of: "free of " + figure.Amount(resource, size)}
		t.Bar.add("usable", "", free, size)
		f.Totals = append(f.Totals, t)
	}
	// Classes are counted over the whole fleet, so their totals are not shown for one unit.
	isWholeFleet := root.GetPath() == ""
	for _, c := range f.Classes {
		isShown := isWholeFleet && (isDevice(c) || c.GetKind() != "Resource")
		if isShown && len(f.Totals) < maxTotals {
			a := c.GetAvailability()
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
