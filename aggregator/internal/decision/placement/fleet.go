// Package placement says where in a fleet a request's pods would start.
// It does no I/O and reads no clock, so the same input gives the same answer.
//
// Every question goes through the same stages:
//
//	admit      request.go    checks each pod, and looks up the classes and claims that it names
//	prefilter  rules         each rule reads the pod and the snapshot once
//	filter     candidate.go  applies the rules, and then nodefit's devices and kubelet, to one node
//	score      score.go      orders the nodes that pass
//	assume     candidate.go  adds the pod to its node, so that the next pod sees it
package placement

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL

	inFlight = headroomv1.DoubtCause_DOUBT_CAUSE_PODS_IN_FLIGHT
)

// Fleet is the fleet that advice is given on.
type Fleet struct {
	cache.Snapshot
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Watching is set when the fleet has every Node of a cluster.
	Watching bool
	// Partial is set while the snapshot may lack some of the cluster. No advice is given on such a fleet.
	Partial error
	// Lost says why the cluster's objects may be out of date. It is empty while they are current.
	Lost string
	// Shapes may be nil.
	Shapes *ShapeCache
}

func (f *Fleet) cluster() *rules.Cluster {
	return &rules.Cluster{Snapshot: f.Snapshot, StaleBefore: f.StaleBefore, Watching: f.Watching, Lost: f.Lost}
}

// Foreign reports whether an exporter reports a Kubernetes node that the watched cluster lacks.
func (f *Fleet) Foreign(node *model.Node) bool { return f.Watching && node.OnlyReported() }

// takesPods reports whether a pod that tolerates a node's own taints could be sent to the node.
func (f *Fleet) takesPods(node *model.Node) bool {
	return !node.StaleAt(f.StaleBefore) && !f.Foreign(node) && !node.Cordoned && !node.NotReady
}

// BasisOf returns what a verdict on a node rests on. node may be nil.
func BasisOf(node *model.Node) headroomv1.Basis {
	switch {
	case node == nil:
		return headroomv1.Basis_BASIS_UNSPECIFIED
	case node.Kubelet == nil:
		return headroomv1.Basis_BASIS_TOTALS
	case node.Approximate:
		return headroomv1.Basis_BASIS_NUMA_TOTALS
	}
	return headroomv1.Basis_BASIS_KUBELET
}
