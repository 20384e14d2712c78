package history

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Allocation decodes an interval that has an Owner.
func Allocation(interval *history.Interval) (*headroomv1.Allocation, error) {
	owner := interval.Owner
	allocation := &headroomv1.Allocation{
		Node:        interval.Node,
		Namespace:   owner.Namespace,
		Pod:         owner.Name,
		StartedAt:   timestamppb.New(interval.Start),
		Cpus:        owner.CPUs,
		NumaNodes:   owner.NUMANodes,
		FromCluster: interval.Kind == history.BoundPod || interval.Kind == history.Object,
	}
	if !interval.End.IsZero() {
		allocation.EndedAt = timestamppb.New(interval.End)
	}
	switch interval.Kind {
	case history.Object:
		for _, id := range owner.Devices {
			allocation.Devices = append(allocation.Devices, &headroomv1.DeviceAllocation{Id: id, Device: id})
		}
		return allocation, nil
	case history.BoundPod:
		bound := &headroomv1.BoundPod{}
		err := proto.Unmarshal(interval.Body, bound)
		allocation.Uid = bound.GetUid()
		allocation.Spec = bound.GetSpec()
		return allocation, err
	}
	pod := &headroomv1.Pod{}
	err := proto.Unmarshal(interval.Body, pod)
	if err != nil {
		return nil, err
	}
	_, _, allocation.Devices = exclusiveResources(nil, pod)
	allocation.Uid = pod.GetUid()
	allocation.Spec, err = nodereport.PodSpec(pod)
	return allocation, err
}
