package model

import (
	"slices"
	"strings"
)

const (
	// SharedGPUResource is the resource whose devices the KAI scheduler shares.
	SharedGPUResource = "nvidia.com/gpu"
	// GPUMemoryLabel is the node label from which KAI reads the memory of each GPU.
	GPUMemoryLabel = "nvidia.com/gpu.memory"

	// gpuGroupLabel is how KAI names the GPU that it has given a pod. A pod with several GPUs has one label for each,
	// with the key gpuGroupLabel/NAME.
	gpuGroupLabel = "runai-gpu-group"
)

// GPUShare is the part of a GPU that a pod asks the KAI scheduler for. Exactly one of Fraction and MemoryMiB is set.
type GPUShare struct {
	Fraction  float64
	MemoryMiB int64
	// Devices is the number of different GPUs on which the pod needs such a share. 0 means 1.
	Devices int
}

// GPUGroups returns KAI's names for the shared GPUs that the pod uses or reserves, in order.
func (p *Pod) GPUGroups() []string {
	var groups []string
	for key, value := range p.Labels {
		if key == gpuGroupLabel || strings.HasPrefix(key, gpuGroupLabel+"/") {
			groups = append(groups, value)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// ReservesSharedGPU reports whether the pod is one that KAI runs to take a whole GPU from the kubelet for other pods to share.
// It goes by the pod's name if the labels are unknown.
func (p *Pod) ReservesSharedGPU() bool {
	if p.LabelsKnown {
		return p.GPUShare == nil && p.Labels[gpuGroupLabel] != ""
	}
	return strings.Contains(p.Name, "-reservation/gpu-reservation-")
}
