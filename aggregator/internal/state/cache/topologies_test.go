package cache_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

func TestDefaultTopologyComesFirstAndDetectedOnesLast(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"))
	for _, name := range []string{"backend", "default"} {
		fleet.Define(&model.Definition{
			Ref:      model.Ref{Kind: model.Topology, Name: name},
			Manifest: []byte("{}"),
			Topology: &network.Topology{Name: name},
		})
	}
	var names []string
	for _, topology := range fleet.Snapshot().Topologies.List() {
		names = append(names, topology.Name)
	}
	expect(t, "topologies", names, []string{"default", "backend", "cluster"})

	scenario.Node("b").AddTo(fleet.Writer)
	expect(t, "members once a node has joined", len(fleet.Snapshot().Topologies.Members()), 2)
}
