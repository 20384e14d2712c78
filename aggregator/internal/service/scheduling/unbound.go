package scheduling

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// unboundByNode has the unbound pods that may come to each node.
type unboundByNode map[string][]*model.Pod

func (u unboundByNode) add(p cluster.UnboundPod) {
	for _, name := range p.Nodes {
		u[name] = append(u[name], p.Pod.Pod)
	}
}

// comingTo returns a node's unbound pods, except those that have been bound to it in the meantime.
func (u unboundByNode) comingTo(node *model.Node) []*model.Pod {
	return slices.DeleteFunc(slices.Clone(u[node.Name]), func(p *model.Pod) bool {
		return slices.ContainsFunc(node.Pods, p.Is)
	})
}

// addTo returns the node as it would be with its unbound pods.
func (u unboundByNode) addTo(node *model.Node) *model.Node {
	coming := u.comingTo(node)
	if len(coming) == 0 {
		return node
	}
	return node.WithPendingPods(coming)
}
