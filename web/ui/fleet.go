package ui

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A map of more than maxCells nodes has a cell for each rack, and not for each node.
const maxCells = 10_000

type fleetView struct {
	Topologies []*headroomv1.Topology
	Classes    []*headroomv1.Class
	// UsableFor says which pods the usable devices are counted for.
	UsableFor string
	// ClassWarnings says what the counts of the classes leave out.
	ClassWarnings []string
	// Accelerator is the fleet's main accelerator, or nil.
	Accelerator *headroomv1.Class
	// Parents has a link to each unit above the one that is shown, from the top down.
	Parents   []anchor
	Totals    []total
	Attention []attention
	Map       *fleetMap
	List      nodeList
	// Empty is set when the fleet has no nodes.
	Empty bool
	// ClearFilters leads to the same page without its filters. It is empty if the page has none.
	ClearFilters string
}

// anchor is the text and the target of a link.
type anchor struct{ Text, Link string }

// fleetNode is a node with what the Fleet page has worked out about it.
type fleetNode struct {
	*headroomv1.Node
	// Unit is the name of the lowest topology unit that has the node.
	Unit string
	// Faults says, in a few words each, why the node needs attention.
	Faults []string
	Gauge  gauge
	// devices is the node's availability of the class that colours the map, or nil.
	devices *headroomv1.Availability
}

func (s *site) fleetPage(ctx context.Context, v *visit) (any, error) {
	companion, err := companionOf(v)
	if err != nil {
		return nil, err
	}
	topologies, errTopologies := s.topologies.ListTopologies(ctx, &headroomv1.ListTopologiesRequest{})
	classes, errClasses := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{Companion: companion})
	if err := cmp.Or(errTopologies, errClasses); err != nil {
		return nil, err
	}
	f := &fleetView{
		Topologies:    topologies.GetTopologies(),
		Classes:       classes.GetClasses(),
		UsableFor:     classes.GetUsableFor(),
		ClassWarnings: classes.GetWarnings(),
		Accelerator:   mainAccelerator(classes.GetClasses()),
		Parents:       parentsOfUnit(v),
		ClearFilters:  linkWithoutFilters(v),
	}
	return f, s.fillFleet(ctx, v, f)
}

// fillFleet adds the totals, the items that need attention, the map and the list of nodes.
func (s *site) fillFleet(ctx context.Context, v *visit, f *fleetView) error {
	filter, err := nodeFilterOf(v)
	if err != nil {
		return err
	}
	root, cellsAreNodes, err := s.readTree(ctx, namedOrFirst(f.Topologies, v.Get("topology")), v.Get("unit"))
	if err != nil {
		return err
	}
	nodes, err := s.readNodes(ctx)
	if err != nil {
		return err
	}
	colouring, err := s.readColouring(ctx, v, f.Accelerator, nodes)
	if err != nil {
		return err
	}
	f.Attention, err = s.attention(ctx, v, f, nodes)
	if err != nil {
		return err
	}
	f.Empty = len(nodes) == 0
	f.Totals = totalsOf(v, root, f.Classes)
	f.Map = &fleetMap{visit: v, nodes: nodes, colouring: colouring, filter: filter, cellsAreNodes: cellsAreNodes}
	f.Map.Root = f.Map.regionOf(root)
	f.List = listOf(v, f.Map.matching)
	return nil
}

func namedOrFirst(topologies []*headroomv1.Topology, name string) *headroomv1.Topology {
	for _, topology := range topologies {
		if topology.GetName() == name {
			return topology
		}
	}
	return topologies[0]
}

func parentsOfUnit(v *visit) []anchor {
	if v.Get("unit") == "" {
		return nil
	}
	parents := []anchor{{Text: "Whole fleet", Link: v.With("unit", "", "page", "")}}
	names := strings.Split(v.Get("unit"), "/")
	for i, name := range names[:len(names)-1] {
		path := strings.Join(names[:i+1], "/")
		parents = append(parents, anchor{Text: name, Link: v.With("unit", path, "page", "")})
	}
	return parents
}

// readTree returns a unit of a topology down to its nodes. For a very large fleet, it stops one level above the nodes.
func (s *site) readTree(
	ctx context.Context, topology *headroomv1.Topology, unit string,
) (root *headroomv1.TopologyUnit, reachesNodes bool, _ error) {
	levels := topology.GetLevels()
	depth := len(levels)
	hasTooManyNodes := levels[depth-1].GetUnits() > maxCells && unit == ""
	if hasTooManyNodes && depth > 1 {
		depth--
	}
	tree, err := s.topologies.CountTopologyFits(ctx, &headroomv1.CountTopologyFitsRequest{
		Name:        topology.GetName(),
		Unit:        unit,
		Depth:       strconv.Itoa(depth),
		Workload:    probeWorkload(),
		ListMembers: true,
	})
	return tree.GetRoot(), depth == len(levels), err
}

// readNodes returns all of the fleet's nodes, by name.
func (s *site) readNodes(ctx context.Context) (map[string]*fleetNode, error) {
	nodes := map[string]*fleetNode{}
	request := &headroomv1.ListNodesRequest{PageSize: 5000}
	for {
		page, err := s.nodes.ListNodes(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, node := range page.GetNodes() {
			nodes[node.GetName()] = &fleetNode{Node: node}
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nodes, nil
		}
	}
}
