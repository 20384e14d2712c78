package model

// gkeStrategyLabel says how GKE's device plugin shares the node's GPUs.
const gkeStrategyLabel = "cloud.google.com/gke-gpu-sharing-strategy"

// applyGKESharing records whether GKE's device plugin refuses a container that asks for several slots.
// Under time-sharing the plugin always does. Under MPS it does so on a node with more than one GPU.
func (f *Facts) applyGKESharing() {
	switch f.Labels[gkeStrategyLabel] {
	case "time-sharing":
		f.Setting.SingleSlotResource = SharedGPUResource
	case "mps":
		slotsPerGPU := f.numberInLabel(gkeReplicasLabel)
		capacity := f.Allocatable[SharedGPUResource] + f.UnhealthyDevices[SharedGPUResource]
		if slotsPerGPU == 0 {
			f.Setting.MPSResources = append(f.Setting.MPSResources, SharedGPUResource)
		} else if capacity > slotsPerGPU {
			f.Setting.SingleSlotResource = SharedGPUResource
		}
	}
}
