// Package placement says where in a fleet a request's pods would start.
// It does no I/O and reads no clock, so the same input gives the same answer.
//
// Advice goes through these stages. Every other question uses those of them that it needs.
//
//	admit      request.go    gives each pod the API server's defaults, and looks up the classes and claims that it names
//	prefilter  rules         each rule reads the pod and the snapshot once
//	filter     narrow.go     the rules narrow the set of nodes, with the index
//	           candidate.go  applies the rules, and then nodefit's devices and kubelet, to one node
//	           shapetable.go shares that work among nodes in the same state, and among questions
//	score      score.go      orders the nodes that pass
//	preempt    preempt.go    finds pods to evict, if no node passes
//	assume     candidate.go  adds the pod to its node, so that the next pod sees it
package placement

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Fleet is the fleet that advice is given on.
type Fleet struct {
	cache.Snapshot
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Watching is set when the fleet has every Node of a cluster.
	Watching bool
	// Partial is set while the snapshot may lack some of the cluster. Callers must check it before they ask for advice.
	Partial error
	// Lost says why the cluster's objects may be out of date. It is nil while they are current.
	Lost error
	// Shapes may be nil.
	Shapes *ShapeCache
}

func (f *Fleet) cluster() *rules.Cluster {
	return &rules.Cluster{Snapshot: f.Snapshot, StaleBefore: f.StaleBefore, Watching: f.Watching, Lost: f.Lost}
}

// NotInCluster reports whether an exporter reports a Kubernetes node that the watched cluster lacks.
func (f *Fleet) NotInCluster(node *model.Node) bool { return f.Watching && node.OnlyReported() }

// TakesPods reports whether a pod that tolerates a node's own taints could be sent to the node.
func (f *Fleet) TakesPods(node *model.Node) bool {
	return !node.StaleAt(f.StaleBefore) && !f.NotInCluster(node) && !node.Cordoned && !node.NotReady
}
