package rules

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// PlacedPod is a pod on the node of a number.
type PlacedPod struct {
	index.PodOnNode
	// Set is nil for a pod that the fleet has already.
	Set *workload.PodSet
	// bindings has the volumes that were chosen for the pod's unbound claims.
	bindings []binding
}

// Cluster is what rules read about the whole fleet.
type Cluster struct {
	cache.Snapshot
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Watching is set when the fleet has every Node of a cluster.
	Watching bool
	// Lost says why the cluster's objects may be out of date. It is nil while they are current.
	Lost error

	// RequestedSets has the request's pod sets. RequestedWithAffinity has a pod of each of those that have affinity terms.
	RequestedSets         []*workload.PodSet
	RequestedWithAffinity []*model.Pod
	// SharesGPUs is set when some pod of the request asks for part of a GPU.
	SharesGPUs bool
	// Running has the request's workloads that have pods already, as NAMESPACE/KIND/NAME.
	Running map[string]bool
	// Queued has Kueue's decision on each of the request's pods that is in a queue, by the Queue of the pod's spec.
	Queued map[*model.QueueRequest]Result
	// Placed is the pods that the request has placed so far. The snapshot does not have them.
	Placed []PlacedPod
	// Stopped is the pods that the request has taken out of the snapshot, and Started is those that it has added.
	// A quota's status knows of neither change.
	Stopped, Started []*model.Pod
	// NominatedPodsNotOnNodes is the nominated pods that the snapshot's nodes lack, although some of the request's pods must leave them room.
	NominatedPodsNotOnNodes []*model.Pod
}

// NodeInfo is one node as rules see it.
type NodeInfo struct {
	Name string
	// Number is index.NoNumber and Node is nil if the fleet has no node of this name.
	Number int
	Node   *model.Node
	// Pods is the node's pods, without those that a preemption would evict.
	Pods  []*model.Pod
	Stale bool
	// PodsWatched is set when a current watch tells which pods the node has.
	PodsWatched bool
	// Assumed is the pods that the same request has already placed on the node.
	Assumed []*workload.PodSet
}

// NodeInfo describes a node, which may be nil, with no pods assumed on it.
func (c *Cluster) NodeInfo(name string, node *model.Node) NodeInfo {
	info := NodeInfo{Name: name, Number: c.Number(name), Node: node}
	if node != nil {
		info.Pods = node.Pods
		info.Stale = node.StaleAt(c.StaleBefore)
		info.PodsWatched = node.Watched && c.Lost == nil
	}
	return info
}

// NodeAt is NodeInfo for the node of a number.
func (c *Cluster) NodeAt(number int) NodeInfo {
	name := c.Names()[number]
	return c.NodeInfo(name, c.Get(name))
}
