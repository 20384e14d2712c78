package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Gate is one of the four things that a pod must pass. The API's RefusedBy has the same numbers. The zero value is none.
type Gate int

// These are the gates, in the order in which a pod meets them.
const (
	GateQueue Gate = iota + 1
	GateAPIServer
	GateScheduler
	GateKubelet
)

// RefusingGate returns the gate at which a cluster would stop a request, given the advice on that request.
// It returns none unless the verdict is NoFit, and none if only an alignment that the request demands is in the way.
func RefusingGate(ctx context.Context, r *Request, advice *Advice) (Gate, error) {
	if advice.Verdict != reason.NoFit {
		return 0, nil
	}
	anyRejection := func(test func(Rejection) bool) bool { return slices.ContainsFunc(advice.Rejections, test) }
	isScheduled := func(pod *podInfo) bool { return !pod.namesNode() }
	switch {
	case slices.ContainsFunc(advice.Queues, (*QueueAdvice).waits):
		return GateQueue, nil
	case anyRejection(Rejection.isByAPIServer):
		return GateAPIServer, nil
	case anyRejection(Rejection.isByDemandedAlignment):
		return 0, nil
	case anyRejection(Rejection.hasKubeletReason) && !slices.ContainsFunc(r.allPods, isScheduled):
		return GateKubelet, nil
	case !anyRejection(Rejection.hasKubeletReason) && len(advice.Gangs) == 0:
		return GateScheduler, nil
	}
	// A rejection has the kubelet's first objection, even on a node whose totals are too small as well.
	// So only placing the request as the scheduler would shows whether the pods get as far as a kubelet.
	isPlaced, err := r.schedulerPlacesAll(ctx, advice)
	if err != nil {
		return 0, err
	}
	if isPlaced {
		return GateKubelet, nil
	}
	return GateScheduler, nil
}

// schedulerPlacesAll reports whether the pods of a refused request all have a place if only the nodes' totals count.
func (r *Request) schedulerPlacesAll(ctx context.Context, refused *Advice) (bool, error) {
	onNamedNodes := func(node *model.Node) *model.Node {
		namesNode := func(rejection Rejection) bool { return slices.Contains(rejection.Nodes, node.Name) }
		if slices.ContainsFunc(refused.Rejections, namesNode) {
			return node.WithoutKubeletModel()
		}
		return node
	}
	// Unless pods stop to make room, a node whose totals are too small refuses with or without its kubelet.
	podsMayStop := len(refused.Updates) > 0 || slices.ContainsFunc(r.allPods, newPlanner(r).mayPreempt)
	onNodesWithRoom := func(node *model.Node) *model.Node {
		hasRoom := func(pod *podInfo) bool { return node.Setting.Totals.Cover(pod.Shape) }
		if podsMayStop || slices.ContainsFunc(r.allPods, hasRoom) {
			return node.WithoutKubeletModel()
		}
		return node
	}
	// The few nodes that the rejections name are usually enough, and are much quicker to change than the whole fleet.
	for _, change := range []func(*model.Node) *model.Node{onNamedNodes, onNodesWithRoom} {
		byTotals, err := r.outcomeOnChangedNodes(ctx, queueOutcome{Advice: refused}, change)
		if err != nil {
			return false, err
		}
		// An elastic workload was refused at its smallest size, which may be fewer pods than the request has.
		hasSmallestSize := len(refused.Elastic) > 0 && len(byTotals.Placements) >= len(refused.Placements)+refused.Unplaced
		if byTotals.AllPlaced() || hasSmallestSize {
			return true, nil
		}
	}
	return false, nil
}

// isByAPIServer reports whether the pod is refused as it is created. A missing volume, in contrast, only keeps a pod pending.
func (r Rejection) isByAPIServer() bool {
	if missing, isMissing := r.Cause.(reason.ObjectDoesNotExist); isMissing {
		return !slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "StorageClass"}, missing.Kind)
	}
	kind := r.Cause.RefusalKind()
	return kind == reason.RefusedAdmission || kind == reason.RefusedQuota
}

func (r Rejection) isByDemandedAlignment() bool {
	return r.Cause.RefusalKind() == reason.RefusedAlignmentDemand
}

func (r Rejection) hasKubeletReason() bool { return r.KubeletReason != "" }
