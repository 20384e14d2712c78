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

// AddCluster adds what the Kubernetes API tells of a node. A pod counts from its binding until it ends.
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
		owner := &Owner{}
		bound.Spec = pod.FullSpec.Spec()
		bound.Admitted = true
		bound.Fate = model.Staying
		bound.Reported = false
		owner.Namespace, owner.Name, _ = strings.Cut(pod.Name, "/")
		for _, ask := range pod.Requests {
			switch ask.Resource {
			case amount.CPU:
				owner.MilliCPUs = ask.Amount
			case amount.Memory:
				owner.MemoryBytes = ask.Amount
			}
		}
		p.Add(BoundPod, encode(bound), owner)
	}
}

// Allocation describes an interval that has an Owner.
func (in *Interval) Allocation() (*headroomv1.Allocation, error) {
	o := in.Owner
	a := &headroomv1.Allocation{
		Node:        in.Node,
		Namespace:   o.Namespace,
		Pod:         o.Name,
		StartedAt:   timestamppb.New(in.Start),
		Cpus:        o.CPUs,
		NumaNodes:   o.NUMANodes,
		FromCluster: in.Kind == BoundPod || in.Kind == Object,
	}
	if !in.End.IsZero() {
		a.EndedAt = timestamppb.New(in.End)
	}
	switch in.Kind {
	case Object:
		for _, id := range o.Devices {
			a.Devices = append(a.Devices, &headroomv1.DeviceAllocation{Id: id, Device: id})
		}
		return a, nil
	case BoundPod:
		bound := &headroomv1.BoundPod{}
		err := proto.Unmarshal(in.Body, bound)
		a.Uid = bound.GetUid()
		a.Spec = bound.GetSpec()
		return a, err
	}
	pod := &headroomv1.Pod{}
	err := proto.Unmarshal(in.Body, pod)
	_, _, a.Devices = holdings(nil, pod)
	a.Uid = pod.GetUid()
	a.Spec = workload.SpecOf(pod)
	return a, err
}
