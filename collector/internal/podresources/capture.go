package podresources

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns the reply as a capture keeps it.
func (l *List) Captured(rename source.Rename) (json.RawMessage, error) {
	reply := proto.CloneOf(l.reply)
	for _, pod := range reply.PodResources {
		pod.Namespace = rename("namespace", pod.Namespace)
		pod.Name = rename("pod", pod.Name)
		renameGrants(pod.Memory, nil, rename)
		for _, container := range pod.Containers {
			container.Name = rename("container", container.Name)
			renameGrants(container.Memory, container.Devices, rename)
			for _, claim := range container.DynamicResources {
				renameClaim(claim, rename)
			}
		}
	}
	return protojson.Marshal(reply)
}

// Captured returns the reply as a capture keeps it.
func (a *Allocatable) Captured(rename source.Rename) (json.RawMessage, error) {
	reply := proto.CloneOf(a.reply)
	renameGrants(reply.Memory, reply.Devices, rename)
	return protojson.Marshal(reply)
}

func renameGrants(memory []*api.ContainerMemory, devices []*api.ContainerDevices, rename source.Rename) {
	for _, block := range memory {
		block.MemoryType = rename.Words(block.MemoryType)
	}
	for _, entry := range devices {
		entry.ResourceName = rename.Words(entry.ResourceName)
		entry.DeviceIds = grant.RenameIDs(entry.DeviceIds, rename)
	}
}

func renameClaim(claim *api.DynamicResource, rename source.Rename) {
	claim.ClaimNamespace = rename("namespace", claim.ClaimNamespace)
	claim.ClaimName = rename("claim", claim.ClaimName)
	for _, device := range claim.ClaimResources {
		device.DriverName = rename.Words(device.DriverName)
		// A pool is usually named after its node.
		device.PoolName = rename("node", device.PoolName)
		device.DeviceName = rename.Words(device.DeviceName)
		device.CdiDevices = nil
		if device.ShareId != nil {
			device.ShareId = new(rename.Words(*device.ShareId))
		}
	}
}
