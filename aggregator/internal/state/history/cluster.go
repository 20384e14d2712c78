package history

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// AddCluster adds a node's Node object and bound pods from the Kubernetes API. A pod counts from its binding until it ends.
func (p *Parts) AddCluster(s model.Sources) {
	if s.NodeObject == nil || !s.NodeObject.Watched {
		return
	}
	p.Add(NodeObject, encode(s.NodeObject.State()), nil)
	for _, pod := range s.BoundPods {
		if pod.HasEnded() {
			continue
		}
		bound := pod.Bound()
		bound.Spec = pod.FullSpec.Spec()
		bound.Admitted = true
		bound.Fate = model.Staying
		bound.Reported = false
		namespace, name, _ := strings.Cut(pod.Name, "/")
		owner := &Owner{Namespace: namespace, Name: name}
		for _, request := range pod.Requests {
			switch request.Resource {
			case amount.CPU:
				owner.MilliCPUs = request.Amount
			case amount.Memory:
				owner.MemoryBytes = request.Amount
			}
		}
		p.Add(BoundPod, encode(bound), owner)
	}
}

// Allocation describes an interval that has an Owner.
func (interval *Interval) Allocation() (*headroomv1.Allocation, error) {
	owner := interval.Owner
	allocation := &headroomv1.Allocation{
		Node:        interval.Node,
		Namespace:   owner.Namespace,
		Pod:         owner.Name,
		StartedAt:   timestamppb.New(interval.Start),
		Cpus:        owner.CPUs,
		NumaNodes:   owner.NUMANodes,
		FromCluster: interval.Kind == BoundPod || interval.Kind == Object,
	}
	if !interval.End.IsZero() {
		allocation.EndedAt = timestamppb.New(interval.End)
	}
	switch interval.Kind {
	case Object:
		for _, id := range owner.Devices {
			allocation.Devices = append(allocation.Devices, &headroomv1.DeviceAllocation{Id: id, Device: id})
		}
		return allocation, nil
	case BoundPod:
		bound := &headroomv1.BoundPod{}
		err := proto.Unmarshal(interval.Body, bound)
		allocation.Uid = bound.GetUid()
		allocation.Spec = bound.GetSpec()
		return allocation, err
	}
	pod := &headroomv1.Pod{}
	err := proto.Unmarshal(interval.Body, pod)
	_, _, allocation.Devices = exclusiveResources(nil, pod)
	allocation.Uid = pod.GetUid()
	allocation.Spec = workload.SpecOf(pod)
	return allocation, err
}
