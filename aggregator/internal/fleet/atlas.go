package fleet

import (
	"maps"
	"slices"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/network"
)

// Atlas is the fleet's topologies. Views share one for as long as no node
// comes, goes or is relabelled, and it works out only what it is asked for.
type Atlas struct {
	// Members is the nodes in order of name.
	Members func() []network.Member
	// Topologies has the defined ones first, with any named "default" at their head.
	Topologies func() []*network.Topology

	mu    sync.Mutex
	trees map[*network.Topology]*network.Tree
}

func memberOf(n *Node) network.Member {
	return network.Member{Name: n.Name, Labels: n.Labels, Switches: n.Switches}
}

func samePlace(a, b *Facts) bool { return a.Switches == b.Switches && maps.Equal(a.Labels, b.Labels) }

func newAtlas(v View) *Atlas {
	// The closures let go of the view once they have run.
	nodes, definitions := View{nodes: v.nodes}, v.Definitions
	a := &Atlas{trees: map[*network.Topology]*network.Tree{}}
	a.Members = sync.OnceValue(func() (members []network.Member) {
		for node := range nodes.From("") {
			members = append(members, memberOf(node))
		}
		return members
	})
	a.Topologies = sync.OnceValue(func() (all []*network.Topology) {
		for _, d := range definitions {
			if d.Topology != nil && d.Name == "default" {
				all = slices.Insert(all, 0, d.Topology)
			} else if d.Topology != nil {
				all = append(all, d.Topology)
			}
		}
		for _, detected := range network.Detect(a.Members()) {
			if !slices.ContainsFunc(all, func(t *network.Topology) bool { return t.Name == detected.Name }) {
				all = append(all, detected)
			}
		}
		return all
	})
	return a
}

// Tree returns one of Topologies with the nodes in it.
func (a *Atlas) Tree(t *network.Topology) *network.Tree {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.trees[t] == nil {
		a.trees[t] = network.NewTree(t, a.Members())
	}
	return a.trees[t]
}
