package whatif

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// NodeSelection is the nodes that match all of its fields that are not empty.
type NodeSelection struct {
	Names         []string
	LabelSelector string
	// Unit is the name or the path of a unit of Topology. An empty Topology is the first that has the unit.
	Unit, Topology string
}

// selectNodes returns the nodes that a selection matches, or an error if it matches none.
func selectNodes(fleet cache.Snapshot, selection NodeSelection) (nodes []*model.Node, _ error) {
	selector, err := labels.Parse(selection.LabelSelector)
	if err != nil {
		return nil, fmt.Errorf("labelSelector: %w", err)
	}
	for _, name := range selection.Names {
		if fleet.Get(name) == nil {
			return nil, fmt.Errorf("the fleet has no node %.253q", name)
		}
	}
	inUnit, err := nodesOfUnit(fleet, selection.Topology, selection.Unit)
	if err != nil {
		return nil, err
	}
	named := sets.New(selection.Names...)
	for node := range fleet.From("") {
		unitMatches := inUnit == nil || inUnit[node.Name]
		nameMatches := len(selection.Names) == 0 || named.Has(node.Name)
		if unitMatches && nameMatches && selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		}
	}
	if nodes == nil {
		return nil, errors.New("no node matches")
	}
	return nodes, nil
}

// nodesOfUnit returns the nodes of a topology unit, which is given by its name or its path. It returns nil if unit is empty.
func nodesOfUnit(fleet cache.Snapshot, topology, unit string) (map[string]bool, error) {
	if unit == "" {
		return nil, nil
	}
	for _, t := range fleet.Topologies.List() {
		if topology != "" && t.Name != topology {
			continue
		}
		found := findUnits(fleet.Topologies.Tree(t), unit)
		paths := slices.Sorted(maps.Keys(found))
		switch {
		case found[unit] != nil:
			return found[unit], nil
		case len(paths) == 1:
			return found[paths[0]], nil
		case len(paths) > 1:
			return nil, fmt.Errorf("several units are named %.60q; give a path, such as %s", unit, paths[0])
		}
	}
	return nil, fmt.Errorf("there is no unit %.60q; 'headroom topology' draws them", unit)
}

// findUnits returns the nodes of each unit that has a given name or path. The result is keyed by the unit's path.
func findUnits(tree *network.Tree, nameOrPath string) map[string]map[string]bool {
	found := map[string]map[string]bool{}
	for depth := 1; depth < len(tree.Levels); depth++ {
		for i, unit := range tree.Units[depth] {
			path := tree.PathOf(depth, int32(i))
			if path != nameOrPath && unit.Name != nameOrPath {
				continue
			}
			found[path] = map[string]bool{}
			for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
				found[path][leaf.Name] = true
			}
		}
	}
	return found
}

func (s NodeSelection) isEmpty() bool {
	return len(s.Names) == 0 && s.LabelSelector == "" && s.Unit == ""
}

func namesOf(nodes []*model.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// withoutNodes returns a fleet from which some nodes have been deleted.
func withoutNodes(fleet cache.Snapshot, nodes []*model.Node) cache.Snapshot {
	gone := map[string]*model.Node{}
	for _, node := range nodes {
		gone[node.Name] = nil
	}
	return fleet.WithNodes(gone)
}
