package topologyinfo

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// MaxMatrixSize is the most nodes or devices in a matrix of distances, whose size grows with the square of their number.
const MaxMatrixSize = 200

// NodeChoice chooses nodes either by name or by label.
type NodeChoice struct {
	Names         []string
	LabelSelector string
}

// LocatedNodes is some nodes in a tree that has all of them.
type LocatedNodes struct {
	Tree *network.Tree
	// Leaves is in the order of the chosen names or, for a label selector, in the tree's order.
	Leaves []int32
	// Sample is set when one of the nodes is of the sample fleet.
	Sample bool
}

// Locate finds the chosen nodes in the first topology that has all of them. An error begins with the name of the field.
func Locate(fleet cache.Snapshot, topologies []*network.Topology, choice NodeChoice) (LocatedNodes, error) {
	nodes, err := chosenNodes(fleet, choice)
	if err != nil {
		return LocatedNodes{}, err
	}
	for _, topology := range topologies {
		tree := fleet.Topologies.Tree(topology)
		var leaves []int32
		leaves, err = leavesOf(tree, nodes)
		if err != nil {
			continue
		}
		if len(choice.Names) == 0 {
			slices.Sort(leaves)
		}
		sample := slices.ContainsFunc(nodes, func(name string) bool { return fleet.Get(name).Sample })
		return LocatedNodes{Tree: tree, Leaves: leaves, Sample: sample}, nil
	}
	return LocatedNodes{}, err
}

// chosenNodes returns the names of the chosen nodes.
func chosenNodes(fleet cache.Snapshot, choice NodeChoice) (nodes []string, _ error) {
	field := "nodes"
	nodes = choice.Names
	if choice.LabelSelector != "" {
		field = "labelSelector"
		if len(nodes) > 0 {
			return nil, errors.New("labelSelector: give either it or the nodes' names")
		}
		selector, err := labels.Parse(choice.LabelSelector)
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
	case len(nodes) > MaxMatrixSize:
		return nil, fmt.Errorf("%s: %d nodes are past the limit of %d for a matrix", field, len(nodes), MaxMatrixSize)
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
