package message

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// heldPods shows the pods that holds keep room for on a node.
func heldPods(node *model.Node) []*headroomv1.HeldPod {
	var shown []*headroomv1.HeldPod
	for _, pod := range node.HeldPods() {
		member := pod.Member()
		m := &headroomv1.HeldPod{
			Hold:      pod.ID,
			Namespace: member.Namespace,
			Pod:       member.Name,
			Requests:  map[string]string{},
		}
		for _, request := range member.Pod.Requests {
			m.Requests[request.Resource] = amount.Format(request.Resource, request.Amount)
		}
		// Without an exporter, the model's names for CPUs and devices are made up.
		if node.Kubelet != nil && !node.Approximate {
			addHeldGrants(m, node, pod)
		}
		addHeldDevices(m, member.Devices)
		shown = append(shown, m)
	}
	return shown
}

// addHeldGrants adds what the kubelet would grant to the containers of a held pod.
func addHeldGrants(m *headroomv1.HeldPod, node *model.Node, pod model.HeldPod) {
	var cpus cpuset.Set
	for _, grant := range pod.Grants {
		container := &headroomv1.ContainerPlacement{}
		addGrant(container, node.Kubelet, grant)
		cpus = cpus.Union(grant.CPUs)
		m.Memory = append(m.Memory, container.GetMemory()...)
		for _, device := range container.GetDevices() {
			// An init container passes its devices on to later containers.
			isSame := func(other *headroomv1.DeviceAllocation) bool {
				return other.GetResource() == device.GetResource() && other.GetId() == device.GetId()
			}
			if !slices.ContainsFunc(m.GetDevices(), isSame) {
				m.Devices = append(m.Devices, device)
			}
		}
	}
	m.Cpus = cpus.String()
}

// addHeldDevices adds the DRA devices and declared resources that the hold names. The kubelet grants neither.
func addHeldDevices(m *headroomv1.HeldPod, devices []model.HeldDevice) {
	grantedByKubelet := map[string]bool{}
	for _, device := range m.GetDevices() {
		grantedByKubelet[device.GetResource()] = true
	}
	for _, device := range devices {
		if grantedByKubelet[device.Resource] {
			continue
		}
		m.Devices = append(m.Devices, &headroomv1.DeviceAllocation{
			Resource: device.Resource,
			Pool:     device.Pool,
			Id:       device.ID,
			Device:   device.ID,
		})
	}
}
