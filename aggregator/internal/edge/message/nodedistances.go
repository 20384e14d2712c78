package message

import (
	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeDistances gives the distance between each two of some nodes.
func NodeDistances(nodes topologyinfo.LocatedNodes) *headroomv1.Distances {
	tree := nodes.Tree
	distances := &headroomv1.Distances{Topology: tree.Name, Sample: nodes.Sample}
	for i, a := range nodes.Leaves {
		distances.Nodes = append(distances.Nodes, tree.Nodes()[a].Name)
		for _, b := range nodes.Leaves[i+1:] {
			distances.Pairs = append(distances.Pairs, nodeDistance(tree, a, b))
		}
	}
	return distances
}

// nodeDistance returns the distance between two leaves of a tree.
func nodeDistance(t *network.Tree, a, b int32) *headroomv1.NodeDistance {
	depth, unit := t.Meet(a, b)
	d := &headroomv1.NodeDistance{
		From:      t.Nodes()[a].Name,
		To:        t.Nodes()[b].Name,
		Unit:      t.PathOf(depth, unit),
		Link:      networkLink(t.Between(a, b)),
		Uncertain: t.MayMeetLower(a, b),
	}
	if depth > 0 {
		d.Level = t.Levels[depth-1].Name
	}
	d.Disconnected = depth == 0 && t.Disconnected && !d.GetUncertain()
	return d
}
