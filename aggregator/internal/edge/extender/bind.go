package extender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// These are the results of a call to bind, as the metric of binds names them.
const (
	boundWithHold    = "held"
	boundWithoutHold = "plain"
	bindRefused      = "refused"
	bindFailed       = "failed"
)

// bind answers the verb of that name. It holds the pod's room on the node, and then binds the pod.
func (e *Extender) bind(ctx context.Context, body []byte) ([]byte, error) {
	var call extenderv1.ExtenderBindingArgs
	if err := json.Unmarshal(body, &call); err != nil {
		return nil, err
	}
	required := []string{call.PodName, call.PodNamespace, string(call.PodUID), call.Node}
	if slices.Contains(required, "") {
		return nil, errors.New("it needs PodName, PodNamespace, PodUID and Node")
	}
	result, err := e.bindPod(ctx, call)
	e.metrics.binds.WithLabelValues(result).Inc()
	var reply extenderv1.ExtenderBindingResult
	if err != nil {
		reply.Error = reasonPrefix + err.Error()
	}
	return json.Marshal(reply)
}

func (e *Extender) bindPod(ctx context.Context, call extenderv1.ExtenderBindingArgs) (result string, err error) {
	if e.Binder == nil {
		return bindFailed, errors.New("binding is off; start the aggregator with --extender-bind, or remove bindVerb")
	}
	pod := e.cluster.Pod(call.PodNamespace + "/" + call.PodName)
	if pod == nil || pod.ObjectUID != string(call.PodUID) {
		pod, err = e.Binder.Pod(ctx, call.PodNamespace, call.PodName)
		if err != nil {
			return bindFailed, fmt.Errorf("read the pod: %w", err)
		}
	}
	if pod.ObjectUID != string(call.PodUID) || pod.Node != "" {
		return bindFailed, errors.New("the pod has been bound or replaced")
	}
	result, err = e.holdRoom(ctx, pod, call.Node)
	if err != nil {
		return result, err
	}
	if err := e.Binder.Bind(ctx, pod.Namespace, pod.BareName, pod.ObjectUID, call.Node); err != nil {
		// Unless the API server has refused the binding, it may have made the binding, so the hold must stay.
		if errors.Is(err, service.ErrRefused) {
			e.scheduling.GiveUpBinding(ctx, pod)
		}
		return bindFailed, fmt.Errorf("bind the pod: %w", err)
	}
	return result, nil
}

// holdRoom takes a hold for the pod on its node, if the pod needs one. If the hold cannot be taken, the bind call
// fails, and the scheduler's own ignorable setting decides whether the pod is bound without a hold.
func (e *Extender) holdRoom(ctx context.Context, pod *cluster.Pod, node string) (result string, _ error) {
	if !e.enforcesForPod(pod) {
		return boundWithoutHold, nil
	}
	screening, err := e.newScreening(pod)
	switch {
	case errors.Is(err, service.ErrInvalid):
		return boundWithoutHold, nil
	case err != nil:
		return bindFailed, fmt.Errorf("cannot judge the pod: %w", err)
	}
	// The scheduler's own counts are enough for a pod that no resource manager looks at, unless a hold keeps room.
	needsHold := screening.Managed() || screening.HoldCount() > 0
	if !needsHold || !e.enforcesOnNode(screening, node, nil) {
		return boundWithoutHold, nil
	}
	var refusal *placement.Finding
	passes := func(found *placement.Finding) bool { return !e.refuses(found) }
	e.cluster.Await(ctx, time.Now().Add(reportWait), func() bool {
		refusal, err = e.scheduling.HoldToBind(ctx, pod, node, passes)
		return refusal == nil || !refusal.Transient()
	})
	switch {
	case err != nil:
		return bindFailed, fmt.Errorf("cannot hold the pod's room: %w", err)
	case refusal != nil:
		e.metrics.countRefusals("bind", 1, 0)
		return bindRefused, fmt.Errorf("%s: %s", node, wording.Finding(refusal))
	}
	return boundWithHold, nil
}
