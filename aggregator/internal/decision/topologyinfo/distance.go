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

// maxMatrixSize is the most nodes or devices in a matrix of distances, whose size grows with the square of their number.
const maxMatrixSize = 200

// Distances returns the distance between each two of the request's nodes, in the first topology that has all of them.
// An error begins with the name of the field.
func Distances(
	fleet cache.Snapshot, topologies []*network.Topology, request *headroomv1.GetDistancesRequest,
) (*headroomv1.Distances, error) {
	nodes, err := chosenNodes(fleet, request)
	if err != nil {
		return nil, err
	}
	for _, topology := range topologies {
		t := fleet.Topologies.Tree(topology)
		var leaves []int32
		leaves, err = leavesOf(t, nodes)
		if err != nil {
			continue
		}
		if len(request.GetNodes()) == 0 {
			slices.Sort(leaves)
		}
		distances := &headroomv1.Distances{
			Topology: t.Name,
			Sample:   slices.ContainsFunc(nodes, func(name string) bool { return fleet.Get(name).Sample }),
		}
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

// chosenNodes returns the nodes that a request names or selects by label.
func chosenNodes(fleet cache.Snapshot, request *headroomv1.GetDistancesRequest) (nodes []string, _ error) {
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
		for _, m := range fleet.Topologies.Members() {
			if selector.Matches(labels.Set(m.Labels)) {
				nodes = append(nodes, m.Name)
			}
		}
	}
	switch {
	case len(nodes) < 2:
		return nil, fmt.Errorf("%s: a distance needs two nodes, and this gives %d", field, len(nodes))
	case len(nodes) > maxMatrixSize:
		return nil, fmt.Errorf("%s: %d nodes are past the limit of %d for a matrix", field, len(nodes), maxMatrixSize)
	}
	for i, name := range nodes {
		switch {
		case fleet.Get(name) == nil:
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

// between returns the distance between two leaves of a tree.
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
