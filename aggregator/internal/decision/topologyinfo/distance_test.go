package topologyinfo

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// threeNodes has the order c, a, b in the topology fabric. Node c is a sample.
func threeNodes() cache.Snapshot {
	return scenario.Fleet(
		scenario.Node("a").Label(blockLevel.Label, "b2"),
		scenario.Node("b").Label(blockLevel.Label, "b3"),
		scenario.Node("c").Label(blockLevel.Label, "b1").Label(model.SampleLabel, "true"),
	).Snapshot()
}

func TestLocateUsesTheFirstTopologyThatHasAllNodes(t *testing.T) {
	for want, choice := range map[string]NodeChoice{
		"listed [b a] sample=false":  {Names: []string{"b", "a"}},
		"fabric [a c] sample=true":   {Names: []string{"a", "c"}},
		"fabric [c a b] sample=true": {LabelSelector: blockLevel.Label},
	} {
		located, err := Locate(threeNodes(), []*network.Topology{listed, fabric}, choice)
		if err != nil {
			t.Fatalf("%+v: %v", choice, err)
		}
		var names []string
		for _, leaf := range located.Leaves {
			names = append(names, located.Tree.Nodes()[leaf].Name)
		}
		if diff := cmp.Diff(want, fmt.Sprintf("%s %v sample=%t", located.Tree.Name, names, located.Sample)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadChoiceOfNodesNamesItsField(t *testing.T) {
	for want, choice := range map[string]NodeChoice{
		"nodes: a distance needs two nodes, and this gives 1":         {Names: []string{"a"}},
		"labelSelector: a distance needs two nodes, and this gives 0": {LabelSelector: "absent"},
		"labelSelector: give either it or the nodes' names":           {Names: []string{"a"}, LabelSelector: "x"},
		"nodes: 201 nodes are past the limit of 200 for a matrix":     {Names: make([]string, MaxMatrixSize+1)},
		`nodes: the fleet has no node "x"`:                            {Names: []string{"a", "x"}},
		`nodes: "a" is given twice`:                                   {Names: []string{"a", "a"}},
		`topology: listed leaves out node "c"`:                        {Names: []string{"a", "c"}},
	} {
		_, err := Locate(threeNodes(), []*network.Topology{listed}, choice)
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
