package topologyinfo

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSide bounds the nodes or devices of a matrix, which grows with their square.
const maxSide = 200

// Distances measures in the first of the topologies that has all of the
// request's nodes. Its errors begin with the field.
func Distances(view cache.Snapshot, topologies []*network.Topology, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	nodes, err := chosenNodes(view, request)
	if err != nil {
		return nil, err
	}
	for _, topology := range topologies {
		t := view.Topologies.Tree(topology)
		var leaves []int32
		leaves, err = leavesOf(t, nodes)
		if err != nil {
			continue
		}
		if len(request.GetNodes()) == 0 {
			slices.Sort(leaves)
		}
		distances := &headroomv1.Distances{Topology: t.Name, Sample: slices.ContainsFunc(nodes, func(name string) bool { return view.Get(name).Sample })}
		for i, a := range leaves {
			distances.Nodes = append(distances.Nodes, t.Nodes()[a].Name)
			for _, b := range leaves[i+1:] {
				distances.Pairs = append(distances.Pairs, between(t, a, b))
			}
		}
		return distances, nil
	}
	return nil, err
}

func chosenNodes(view cache.Snapshot, request *headroomv1.GetDistancesRequest) (nodes []string, _ error) {
	field := "nodes"
	nodes = request.GetNodes()
	if text := request.GetLabelSelector(); text != "" {
		field = "labelSelector"
		if len(nodes) > 0 {
			return nil, errors.New("labelSelector: give either it or the nodes' names")
		}
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("labelSelector: %w", err)
		}
		for _, m := range view.Topologies.Members() {
			if selector.Matches(labels.Set(m.Labels)) {
				nodes = append(nodes, m.Name)
			}
		}
	}
	switch {
	case len(nodes) < 2:
		return nil, fmt.Errorf("%s: a distance needs two nodes, and this gives %d", field, len(nodes))
	case len(nodes) > maxSide:
		return nil, fmt.Errorf("%s: %d nodes are past the limit of %d for a matrix", field, len(nodes), maxSide)
	}
	for i, name := range nodes {
		switch {
		case view.Get(name) == nil:
			return nil, fmt.Errorf("nodes: the fleet has no node %.253q", name)
		case slices.Contains(nodes[:i], name):
			return nil, fmt.Errorf("nodes: %q is given twice", name)
		}
	}
	return nodes, nil
}

func leavesOf(t *network.Tree, nodes []string) (leaves []int32, _ error) {
	for _, name := range nodes {
		leaf, included := t.Leaf(name)
		if !included {
			return nil, fmt.Errorf("topology: %s leaves out node %q", t.Name, name)
		}
		leaves = append(leaves, leaf)
	}
	return leaves, nil
}

func between(t *network.Tree, a, b int32) *headroomv1.NodeDistance {
	depth, unit := t.Meet(a, b)
	d := &headroomv1.NodeDistance{
		From:      t.Nodes()[a].Name,
		To:        t.Nodes()[b].Name,
		Unit:      t.PathOf(depth, unit),
		Link:      t.Between(a, b).Message(),
		Uncertain: t.MayMeetLower(a, b),
	}
	if depth > 0 {
		d.Level = t.Levels[depth-1].Name
	}
	d.Disconnected = depth == 0 && t.Disconnected && !d.GetUncertain()
	return d
}
