package model

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// State returns the inputs from which the node's kubelet is predicted. It leaves out holds.
func (n *Node) State() *headroomv1.NodeState {
	state := n.NodeObject.State()
	report := n.Report
	state.Name = n.Name
	if n.Approximate {
		report = n.NUMATotals.report
		state.Fingerprint = n.NUMATotals.fingerprint
	}
	if report != nil {
		state.Snapshot, _ = report.Snapshot() // NewReport encoded it.
	}
	for _, pod := range n.BoundPods {
		state.Pods = append(state.Pods, pod.Bound())
	}
	return state
}

// State returns the part of a node's state that comes from its Node object. o may be nil.
func (o *Object) State() *headroomv1.NodeState {
	if o == nil {
		return &headroomv1.NodeState{}
	}
	state := &headroomv1.NodeState{
		Labels:         o.Labels,
		KubeletVersion: o.KubeletVersion,
		Switches:       o.Switches,
		Allocatable:    map[string]string{},
		Scheduling:     &headroomv1.Scheduling{Cordoned: o.Cordoned, NotReady: o.NotReady},
	}
	for _, t := range o.Taints {
		state.Scheduling.Taints = append(state.Scheduling.Taints, &headroomv1.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	}
	for resource, total := range o.Allocatable {
		state.Allocatable[resource] = amount.Format(resource, total)
	}
	return state
}

// ObjectOf is the inverse of Object.State. An error begins with the name of the field.
func ObjectOf(state *headroomv1.NodeState) (*Object, error) {
	allocatable, err := amount.Parse(state.GetAllocatable())
	if err != nil {
		return nil, fmt.Errorf("allocatable.%w", err)
	}
	scheduling := state.GetScheduling()
	return &Object{
		Labels:         state.GetLabels(),
		Cordoned:       scheduling.GetCordoned(),
		NotReady:       scheduling.GetNotReady(),
		Taints:         Taints(scheduling),
		Allocatable:    allocatable,
		KubeletVersion: state.GetKubeletVersion(),
		Switches:       state.GetSwitches(),
		Watched:        true,
	}, nil
}

// Bound returns the protobuf form of a pod that comes from the Kubernetes API.
func (p *Pod) Bound() *headroomv1.BoundPod {
	bound := &headroomv1.BoundPod{
		Name:     p.Name,
		Uid:      p.UID,
		Spec:     p.ResourceSpec.Spec(),
		Requests: map[string]string{},
		Workload: p.Workload,
		Admitted: !p.Pending,
		Fate:     p.Fate,
		Reported: p.Reported,
	}
	// The first request is the pod's count of 1 against the node's pods.
	for _, request := range p.Requests[1:] {
		bound.Requests[request.Resource] = amount.Format(request.Resource, request.Amount)
	}
	return bound
}
