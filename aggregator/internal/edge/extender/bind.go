package extender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// The results of a call to bind.
const (
	held    = "held"
	plain   = "plain"
	refused = "refused"
	failed  = "failed"
)

func (e *Extender) bind(ctx context.Context, body []byte) ([]byte, error) {
	var call extenderv1.ExtenderBindingArgs
	if err := json.Unmarshal(body, &call); err != nil {
		return nil, err
	}
	if call.PodName == "" || call.PodNamespace == "" || call.PodUID == "" || call.Node == "" {
		return nil, errors.New("it needs PodName, PodNamespace, PodUID and Node")
	}
	result, err := e.bindPod(ctx, call)
	e.binds.WithLabelValues(result).Inc()
	var reply extenderv1.ExtenderBindingResult
	if err != nil {
		reply.Error = reasonPrefix + err.Error()
	}
	return json.Marshal(reply)
}

func (e *Extender) bindPod(ctx context.Context, call extenderv1.ExtenderBindingArgs) (result string, err error) {
	if e.Binder == nil {
		return failed, errors.New("binding is off; start the aggregator with --extender-bind, or remove bindVerb")
	}
	pod := e.cluster.Pod(call.PodNamespace + "/" + call.PodName)
	if pod == nil || pod.ObjectUID != string(call.PodUID) {
		pod, err = e.Binder.Pod(ctx, call.PodNamespace, call.PodName)
		if err != nil {
			return failed, fmt.Errorf("read the pod: %w", err)
		}
	}
	if pod.ObjectUID != string(call.PodUID) || pod.Node != "" {
		return failed, errors.New("the pod has been bound or replaced")
	}
	result, err = e.hold(ctx, pod, call.Node)
	if err != nil {
		return result, err
	}
	if err := e.Binder.Bind(ctx, pod.Namespace, pod.BareName, pod.ObjectUID, call.Node); err != nil {
		// Without an answer the binding may have been made, and the hold must stay.
		if errors.Is(err, service.ErrRefused) {
			e.scheduling.GiveUpBinding(ctx, pod)
		}
		return failed, fmt.Errorf("bind the pod: %w", err)
	}
	return result, nil
}

// hold takes a hold for the pod on its node, if the pod needs one. If the hold cannot be taken, the bind call
// fails, and the scheduler's own ignorable setting decides whether the pod is bound without a hold.
func (e *Extender) hold(ctx context.Context, pod *cluster.Pod, node string) (result string, _ error) {
	if !e.enforcesOn(pod) {
		return plain, nil
	}
	screening, err := e.screen(pod)
	switch {
	case errors.Is(err, service.ErrInvalid):
		return plain, nil
	case err != nil:
		return failed, fmt.Errorf("cannot judge the pod: %w", err)
	case !e.enforcesAt(screening, node, nil) || !screening.Managed() && screening.HoldCount() == 0:
		return plain, nil
	}
	var refusal *placement.Finding
	passes := func(found *placement.Finding) bool { return !e.refuses(found) }
	e.cluster.Await(ctx, time.Now().Add(reportWait), func() bool {
		refusal, err = e.scheduling.HoldToBind(ctx, pod, node, passes)
		return refusal == nil || !refusal.Passing
	})
	switch {
	case err != nil:
		return failed, fmt.Errorf("cannot hold the pod's room: %w", err)
	case refusal != nil:
		e.countRefusals("bind", 1, 0)
		return refused, fmt.Errorf("%s: %s", node, refusal.Reason)
	}
	return held, nil
}
