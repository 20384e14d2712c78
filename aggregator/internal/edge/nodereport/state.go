package nodereport

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file converts a NodeState, which is how history and incidents store what the Kubernetes API has told of a node.

// State returns the inputs from which a node's kubelet is predicted. It leaves out holds.
func State(node *model.Node) *headroomv1.NodeState {
	state := ObjectState(node.NodeObject)
	state.Name = node.Name
	report := node.Report
	if node.Approximate {
		report = node.NUMATotals.Report
		fingerprint := node.NUMATotals.Fingerprint
		state.Fingerprint = &headroomv1.PodFingerprint{Value: fingerprint.Value, Method: fingerprint.Method}
	}
	if report != nil {
		state.Snapshot, _ = Snapshot(report) // New has encoded the snapshot, so it decodes.
	}
	for _, pod := range node.BoundPods {
		state.Pods = append(state.Pods, BoundPod(pod, pod.Spec.Decode().OnlyResources()))
	}
	return state
}

// ObjectState returns the part of a node's state that comes from its Node object. object may be nil.
func ObjectState(object *model.Object) *headroomv1.NodeState {
	if object == nil {
		return &headroomv1.NodeState{}
	}
	state := &headroomv1.NodeState{
		Labels:         object.Labels,
		KubeletVersion: object.KubeletVersion,
		Switches:       object.Switches,
		Allocatable:    map[string]string{},
		Scheduling:     schedulingOf(object),
	}
	for resource, total := range object.Allocatable {
		state.Allocatable[resource] = amount.Format(resource, total)
	}
	return state
}

// ParseObject is the inverse of ObjectState. An error begins with the name of the field.
func ParseObject(state *headroomv1.NodeState) (*model.Object, error) {
	allocatable, err := amount.Parse(state.GetAllocatable())
	if err != nil {
		return nil, fmt.Errorf("allocatable.%w", err)
	}
	object := &model.Object{
		Labels:         state.GetLabels(),
		Allocatable:    allocatable,
		KubeletVersion: state.GetKubeletVersion(),
		Switches:       state.GetSwitches(),
		Watched:        true,
	}
	setScheduling(object, state.GetScheduling())
	return object, nil
}

// BoundPod converts a pod that comes from the Kubernetes API. spec is the part of the pod's spec to keep.
func BoundPod(pod *model.Pod, spec *model.PodSpec) *headroomv1.BoundPod {
	bound := &headroomv1.BoundPod{
		Name:     pod.Name,
		Uid:      pod.UID,
		Spec:     podspec.Message(spec),
		Requests: map[string]string{},
		Workload: pod.Workload,
		Admitted: !pod.Pending,
		Fate:     headroomv1.PodFate(pod.Fate),
		Reported: pod.Reported,
	}
	// The first request is the pod's count of 1 against the node's pods.
	for _, request := range pod.Requests[1:] {
		bound.Requests[request.Resource] = amount.Format(request.Resource, request.Amount)
	}
	return bound
}

// ParseBoundPod is the inverse of BoundPod. The spec must have passed manifest.Check. An error begins with the name of the field.
func ParseBoundPod(bound *headroomv1.BoundPod) (*model.Pod, error) {
	requests, err := amount.Parse(bound.GetRequests())
	if err != nil {
		return nil, fmt.Errorf("requests.%w", err)
	}
	spec := podspec.Parse(bound.GetSpec())
	pod := workload.NewPod(bound.GetName(), spec)
	pod.UID = bound.GetUid()
	pod.Pending = !bound.GetAdmitted()
	pod.Fate = model.Fate(bound.GetFate())
	pod.Reported = bound.GetReported()
	pod.Workload = bound.GetWorkload()
	if len(requests) > 0 {
		pod.Requests = kubelet.NewPod(nil, requests).Requests()
	}
	if err := pod.SetRules(spec); err != nil {
		return nil, fmt.Errorf("spec.%w", err)
	}
	pod.LabelsKnown = bound.GetLabelsKnown()
	return pod, nil
}
