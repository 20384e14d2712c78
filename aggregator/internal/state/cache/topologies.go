package cache

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Topologies is the fleet's network topologies. Snapshots share one until a node comes, goes
// or is relabelled, or a definition or a HyperNode changes. Each part is worked out when it is first asked for.
type Topologies struct {
	// Members returns the nodes in order of name.
	Members func() []network.Member
	// List returns the defined topologies, then that of the HyperNodes, and then the detected ones.
	// A defined one named "default" comes first, and the clusters' defaults follow it.
	List func() []*network.Topology

	mu    sync.Mutex
	trees map[*network.Topology]*network.Tree
	// lastEmptyUnits is the latest result of Snapshot.EmptyUnits.
	lastEmptyUnits atomic.Pointer[EmptyUnits]
}

func newTopologies(nodes *index.Index, definitions []*model.Definition, objects *kubeobject.Store) *Topologies {
	t := &Topologies{trees: map[*network.Topology]*network.Tree{}}
	t.Members = sync.OnceValue(func() []network.Member { return membersOf(nodes) })
	t.List = sync.OnceValue(func() []*network.Topology { return listTopologies(definitions, objects, t.Members()) })
	return t
}

func membersOf(nodes *index.Index) []network.Member {
	members := make([]network.Member, 0, nodes.Len())
	for node := range nodes.From("") {
		members = append(members, network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches})
	}
	return members
}

func listTopologies(definitions []*model.Definition, objects *kubeobject.Store, members []network.Member) []*network.Topology {
	list := definedTopologies(definitions)
	derived := network.Detect(members)
	hyperNodes := slices.Collect(kubeobject.List[*kubeobject.HyperNode](objects, ""))
	if len(hyperNodes) > 0 {
		derived = slices.Insert(derived, 0, network.FromHyperNodes(hyperNodes, members))
	}
	for _, topology := range derived {
		defined := slices.ContainsFunc(list, func(other *network.Topology) bool { return other.Name == topology.Name })
		if !defined {
			list = append(list, topology)
		}
	}
	return list
}

func definedTopologies(definitions []*model.Definition) []*network.Topology {
	var namedDefault, clusterDefaults, others []*network.Topology
	for _, definition := range definitions {
		switch {
		case definition.Topology == nil:
		case definition.Name == "default":
			namedDefault = append(namedDefault, definition.Topology)
		case definition.Topology.ClusterDefault:
			clusterDefaults = append(clusterDefaults, definition.Topology)
		default:
			others = append(others, definition.Topology)
		}
	}
	return slices.Concat(namedDefault, clusterDefaults, others)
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
