package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// GPUSharing is the KAI scheduler's rule for a pod that asks for part of a GPU.
// Such a pod needs room on a GPU that is shared already, or a GPU that no pod has.
type GPUSharing struct{}

// PreFilter applies to a pod with a share. It also applies to a pod with whole GPUs if the request has shares,
// because no reservation pod has taken the GPUs of those shares yet.
func (GPUSharing) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	if namesNode(pod) {
		return nil
	}
	if pod.Spec.GPUShare != nil {
		return gpuShareFilter{share: pod.Spec.GPUShare}
	}
	if !cluster.SharesGPUs {
		return nil
	}
	count := wholeGPUs(pod.Shape.Requests())
	if count == 0 {
		return nil
	}
	return wholeGPUFilter{count: count}
}

func wholeGPUs(requests []kubelet.Request) int {
	return int(kubelet.AmountOf(model.SharedGPUResource, requests))
}

type gpuShareFilter struct{ share *model.GPUShare }

func (f gpuShareFilter) Filter(info NodeInfo) Result {
	totals := info.Node.Setting.Totals
	if totals == nil {
		return doubted(reason.AllocatableUnknown{})
	}
	total, _ := totals.Find(model.SharedGPUResource)
	if total.Allocatable == 0 {
		return ineligible(NoGPUToShare{})
	}
	need := max(1, f.share.Devices)
	if int64(need) > total.Allocatable {
		return ineligible(NoRoomForGPUShare{Need: need, Have: int(total.Allocatable)})
	}
	memory := gpuMemoryMiB(info.Node)
	if memory > 0 && f.share.MemoryMiB > memory {
		return ineligible(GPUMemoryTooSmall{NeedMiB: f.share.MemoryMiB, HaveMiB: memory})
	}

	best := countSharedGPUs(info, bestCase)
	have := best.withRoomFor(f.share)
	if have < need {
		return refused(NoRoomForGPUShare{Need: need, Have: have})
	}
	if f.share.MemoryMiB > 0 && memory == 0 {
		return doubted(GPUMemoryUnknown{})
	}
	worst := countSharedGPUs(info, worstCase)
	switch {
	case worst.withRoomFor(f.share) >= need:
		return Result{}
	case worst.hasShareOfUnknownSize:
		return doubted(GPUMemoryUnknown{})
	}
	return doubted(SharedGPUUseUnknown{})
}

type wholeGPUFilter struct{ count int }

// Filter leaves a node to package nodefit unless shares take GPUs that the node's totals count as free.
func (f wholeGPUFilter) Filter(info NodeInfo) Result {
	best := countSharedGPUs(info, bestCase)
	if best.unreserved > 0 && best.free < f.count {
		return refused(GPUsAreShared{})
	}
	worst := countSharedGPUs(info, worstCase)
	if worst.unreserved > 0 && worst.free < f.count {
		return doubted(SharedGPUUseUnknown{})
	}
	return Result{}
}

// NoGPUToShare means that a pod asks for part of a GPU, and the node has no GPU.
type NoGPUToShare struct{}

// RefusalKind implements reason.Cause.
func (NoGPUToShare) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// GPUMemoryTooSmall means that a pod asks for more memory than one of the node's GPUs has.
type GPUMemoryTooSmall struct{ NeedMiB, HaveMiB int64 }

// RefusalKind implements reason.Cause.
func (GPUMemoryTooSmall) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// NoRoomForGPUShare means that a pod needs its share on more GPUs than have room for that share.
type NoRoomForGPUShare struct{ Need, Have int }

// RefusalKind implements reason.Cause.
func (NoRoomForGPUShare) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// GPUsAreShared means that a pod asks for whole GPUs, and shares take some that it would need.
type GPUsAreShared struct{}

// RefusalKind implements reason.Cause.
func (GPUsAreShared) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// GPUMemoryUnknown means that a share is given in MiB, and the node has no label with the memory of its GPUs.
type GPUMemoryUnknown struct{}

// DoubtKind implements reason.Doubt.
func (GPUMemoryUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// SharedGPUUseUnknown means that the GPUs have room only if some pods end, or take less than they may.
type SharedGPUUseUnknown struct{}

// DoubtKind implements reason.Doubt.
func (SharedGPUUseUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
