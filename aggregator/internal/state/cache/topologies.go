package cache

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Topologies is the fleet's network topologies. Snapshots share one until a node comes, goes
// or is relabelled, or a definition changes. Each part is worked out when it is first asked for.
type Topologies struct {
	// Members returns the nodes in order of name.
	Members func() []network.Member
	// List returns the defined topologies and then the detected ones. A defined one named "default" comes first.
	List func() []*network.Topology

	mu    sync.Mutex
	trees map[*network.Topology]*network.Tree
	// lastEmptyUnits is the latest result of Snapshot.EmptyUnits.
	lastEmptyUnits atomic.Pointer[EmptyUnits]
}

func newTopologies(nodes *index.Index, definitions []*model.Definition) *Topologies {
	t := &Topologies{trees: map[*network.Topology]*network.Tree{}}
	t.Members = sync.OnceValue(func() []network.Member { return membersOf(nodes) })
	t.List = sync.OnceValue(func() []*network.Topology { return listTopologies(definitions, t.Members()) })
	return t
}

func membersOf(nodes *index.Index) []network.Member {
	var members []network.Member
	for node := range nodes.From("") {
		members = append(members, network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches})
	}
	return members
}

func listTopologies(definitions []*model.Definition, members []network.Member) []*network.Topology {
	var list []*network.Topology
	for _, definition := range definitions {
		switch {
		case definition.Topology == nil:
		case definition.Name == "default":
			list = slices.Insert(list, 0, definition.Topology)
		default:
			list = append(list, definition.Topology)
		}
	}
	for _, detected := range network.Detect(members) {
		defined := slices.ContainsFunc(list, func(other *network.Topology) bool { return other.Name == detected.Name })
		if !defined {
			list = append(list, detected)
		}
	}
	return list
}

// Tree returns one of the listed topologies with the fleet's nodes in it.
func (t *Topologies) Tree(topology *network.Topology) *network.Tree {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trees[topology] == nil {
		t.trees[topology] = network.NewTree(topology, t.Members())
	}
	return t.trees[topology]
}
