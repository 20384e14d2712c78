//go:build nvml

package nvml

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// nvlinks counts the links that are up, and finds the GPUs at their far ends
// and whether any ends at a switch.
func (q *query) nvlinks(gpu nvml.Device) (count int, peers []string, switched bool) {
	knowsFarEnd := q.offers("nvmlDeviceGetNvLinkRemoteDeviceType")
	for link := range nvml.NVLINK_MAX_LINKS {
		// A number beyond this model's last link is an invalid argument.
		state, status := gpu.GetNvLinkState(link)
		if status == nvml.ERROR_INVALID_ARGUMENT || !q.optional("NVLink state", status) || state != nvml.FEATURE_ENABLED {
			continue
		}
		count++
		if knowsFarEnd {
			farEnd, status := gpu.GetNvLinkRemoteDeviceType(link)
			if q.optional("NVLink's far end", status) && farEnd == nvml.NVLINK_DEVICE_TYPE_SWITCH {
				switched = true
				continue
			}
		}
		if info, status := gpu.GetNvLinkRemotePciInfo(link); q.optional("NVLink peer", status) {
			peers = append(peers, pciAddress(info))
		}
	}
	return count, peers, switched
}

// joinThroughSwitches makes peers of the GPUs at the given indexes that share a
// clique, and drops far ends that are not GPUs, such as POWER9's processors.
func joinThroughSwitches(gpus []GPU, onSwitch []int) {
	for i := range gpus {
		gpu := &gpus[i]
		var peers []string
		for j, other := range gpus {
			switched := slices.Contains(onSwitch, i) && slices.Contains(onSwitch, j) && gpu.Clique == other.Clique
			if i != j && other.PCIAddress != "" && (switched || slices.Contains(gpu.NVLinkPeers, other.PCIAddress)) {
				peers = append(peers, other.PCIAddress)
			}
		}
		slices.Sort(peers)
		gpu.NVLinkPeers = peers
	}
}

func (q *query) clique(gpu nvml.Device) string {
	if !q.offers("nvmlDeviceGetGpuFabricInfo") {
		return ""
	}
	fabric, status := gpu.GetGpuFabricInfo()
	if !q.optional("fabric", status) || fabric.State != nvml.GPU_FABRIC_STATE_COMPLETED || nvml.Return(fabric.Status) != nvml.SUCCESS {
		return ""
	}
	// A fabric inside one host has a zero cluster UUID, which would join unrelated hosts.
	id := fabric.ClusterUuid
	if id == [16]uint8{} {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x.%d", id[:4], id[4:6], id[6:8], id[8:10], id[10:], fabric.CliqueId)
}
