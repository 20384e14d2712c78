package workload

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Bound is the inverse of model.Pod.Bound. The spec must have passed manifest.Check. An error begins with the name of the field.
func Bound(bound *headroomv1.BoundPod) (*model.Pod, error) {
	requests, err := amount.Parse(bound.GetRequests())
	if err != nil {
		return nil, fmt.Errorf("requests.%w", err)
	}
	pod := NewPod(bound.GetName(), bound.GetSpec())
	pod.UID = bound.GetUid()
	pod.Pending = !bound.GetAdmitted()
	pod.Fate = bound.GetFate()
	pod.Reported = bound.GetReported()
	pod.Workload = bound.GetWorkload()
	if len(requests) > 0 {
		pod.Requests = kubelet.NewPod(nil, requests, false).Requests()
	}
	if err := pod.SetRules(bound.GetSpec()); err != nil {
		return nil, fmt.Errorf("spec.%w", err)
	}
	return pod, nil
}
