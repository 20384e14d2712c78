package message

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/service/topologies"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// TopologyList describes topologies without their trees.
func TopologyList(trees []*network.Tree) *headroomv1.ListTopologiesResponse {
	list := &headroomv1.ListTopologiesResponse{}
	for _, tree := range trees {
		list.Topologies = append(list.Topologies, topologySummary(tree))
	}
	return list
}

// topologySummary describes a topology without its tree.
func topologySummary(t *network.Tree) *headroomv1.Topology {
	summary := &headroomv1.Topology{
		Name:         t.Name,
		Detected:     t.Detected,
		Cluster:      networkLink(t.Cluster),
		Disconnected: t.Disconnected,
	}
	for i, level := range t.Levels {
		levelSummary := &headroomv1.LevelSummary{Name: level.Name, NodeLabel: level.Label, Link: networkLink(level.Link)}
		for _, u := range t.Units[i+1] {
			if u.Unknown {
				levelSummary.UnlabelledNodes++
			} else {
				levelSummary.Units++
			}
		}
		summary.Levels = append(summary.Levels, levelSummary)
	}
	return summary
}

// TopologyTree draws a part of a topology, with the totals of each unit.
func TopologyTree(view topologies.View) *headroomv1.Topology {
	part := view.Part
	drawer := topologyDrawer{part: part, nodes: newNodeTotals(view), listMembers: view.ListMembers}
	drawn := topologySummary(part.Tree)
	drawn.Root, _ = drawer.drawUnit(part.Top, part.Unit)
	drawn.HiddenLevels = part.Tree.LevelNames()[part.Bottom:]
	drawn.Warnings = slices.Clone(drawer.nodes.warnings)
	return drawn
}

// topologyDrawer draws the units of one part of a topology.
type topologyDrawer struct {
	part        topologyinfo.Part
	nodes       nodeTotals
	listMembers bool
}

// addMember adds a node to one of the lowest units, and to that unit's sum.
func (d topologyDrawer) addMember(unit *headroomv1.TopologyUnit, sum *unitTotals, node string) {
	d.nodes.addNode(sum, node)
	if !d.listMembers {
		return
	}
	member := &headroomv1.UnitMember{Node: node}
	for _, byNode := range d.nodes.fits {
		member.Fits = append(member.Fits, byNode[node].sure)
	}
	unit.Members = append(unit.Members, member)
}

// drawUnit draws a unit and the units under it, and also returns the sum over the unit's nodes.
func (d topologyDrawer) drawUnit(depth int, index int32) (*headroomv1.TopologyUnit, *unitTotals) {
	tree := d.part.Tree
	unit := tree.Units[depth][index]
	sum := d.nodes.emptyTotals()
	drawn := &headroomv1.TopologyUnit{Name: unit.Name, Path: tree.PathOf(depth, index), Link: networkLink(unit.Across)}
	if depth > 0 {
		drawn.Level = tree.Levels[depth-1].Name
	}
	if depth == d.part.Bottom {
		for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
			d.addMember(drawn, sum, leaf.Name)
		}
		return sum.fill(drawn), sum
	}
	var unlabelled []int32
	for child := unit.First; child < unit.End; child++ {
		childUnit := tree.Units[depth+1][child]
		if childUnit.Unknown {
			unlabelled = append(unlabelled, childUnit.FirstLeaf)
			continue
		}
		below, totals := d.drawUnit(depth+1, child)
		drawn.Units = append(drawn.Units, below)
		sum.add(totals)
	}
	if unlabelled != nil {
		below, totals := d.drawUnlabelled(unlabelled)
		below.Level = tree.Levels[depth].Name
		below.Path = strings.TrimPrefix(drawn.GetPath()+"/?", "/")
		drawn.Units = append(drawn.Units, below)
		sum.add(totals)
	}
	return sum.fill(drawn), sum
}

// drawUnlabelled puts the nodes that lack one label into one unit. Otherwise each node would take a row of its own.
func (d topologyDrawer) drawUnlabelled(leaves []int32) (*headroomv1.TopologyUnit, *unitTotals) {
	tree := d.part.Tree
	drawn := &headroomv1.TopologyUnit{Unlabelled: true}
	sum := d.nodes.emptyTotals()
	nodeDepth := len(tree.Levels)
	for _, leaf := range leaves {
		if d.part.Bottom < nodeDepth {
			d.addMember(drawn, sum, tree.Nodes()[leaf].Name)
			continue
		}
		node, totals := d.drawUnit(nodeDepth, leaf)
		drawn.Units = append(drawn.Units, node)
		sum.add(totals)
	}
	return sum.fill(drawn), sum
}
