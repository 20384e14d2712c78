package model

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// State returns what the node's kubelet is predicted from, but for holds.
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

// State returns the part of a node's that comes from its Node. o may be nil.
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

// ObjectOf undoes Object.State. Its errors begin with the field.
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

// Bound describes a pod of the Kubernetes API.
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
	for _, ask := range p.Requests[1:] {
		bound.Requests[ask.Resource] = amount.Format(ask.Resource, ask.Amount)
	}
	return bound
}
