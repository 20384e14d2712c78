package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	deviceSection = &section{title: "Devices and declared resources"}

	numaDevices = deviceSection.metric("headroom_numa_devices",
		"Physical devices and partitions, each counted once: free, exclusive, shared (shareable and in use), unhealthy or unknown.",
		"numa_node", "resource", "state")
	deviceInfo = deviceSection.metric("headroom_device_info",
		"One device. The label pool is its DRA pool. For a virtual function or a partition, parent is the PCI address of the physical device.",
		"device", "resource", "pool", "UUID", "pci_address", "parent", "numa_node", "state", "kind", "vendor", "model", "driver", "pcie_root")
	deviceAllocation = deviceSection.metric("headroom_device_allocation",
		"1 for each device and owner. The state is the device's, and finished marks an init container that has ended.",
		"device", "resource", "pool", "UUID", "pci_address", "parent", "numa_node", "state", "namespace", "pod", "container", "finished")
	deviceUtilization = deviceSection.metric("headroom_device_utilization_ratio",
		"The share of the time in which a GPU does work, as last measured. No series where it is not measured.",
		"device", "resource", "pool", "UUID")
	deviceMemoryUsed = deviceSection.metric("headroom_device_memory_used_bytes",
		"A GPU's memory that is in use, as last measured.", "device", "resource", "pool", "UUID")
	deviceSlots = deviceSection.metric("headroom_device_slots",
		"Slots of a device that is offered as several: free, exclusive (held), unhealthy or unknown.",
		"device", "resource", "state")
	containerSlots = deviceSection.metric("headroom_container_device_slots",
		"Slots that an owner holds of a device that is offered as several.",
		"device", "resource", "namespace", "pod", "container")
	deviceAmount = deviceSection.metric("headroom_device_amount",
		"Healthy units on one GPU, for a resource whose device plugin advertises a device id for each unit, such as each MiB.", "device", "resource")
	finishedSlots = deviceSection.metric("headroom_finished_init_devices",
		"Devices, or slots of devices, that finished init containers still hold and no running container has.", "resource")
	declaredAmount = deviceSection.metric("headroom_declared_resource_capacity",
		"A declared resource: the amount of a scalar, the members of a set or the numbers in ranges. The label parent is the path of the resource that contains it.",
		"resource", "parent", "kind", "numa_node")
)

var (
	deviceStateNames = map[headroomv1.DeviceState]string{
		headroomv1.DeviceState_DEVICE_STATE_FREE:      "free",
		headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE: "exclusive",
		headroomv1.DeviceState_DEVICE_STATE_SHARED:    "shared",
		headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY: "unhealthy",
	}
	deviceStates = []string{"free", "exclusive", "shared", "unhealthy", unknown}
	slotStates   = []string{"free", "exclusive", "unhealthy", unknown}
)

func deviceState(state headroomv1.DeviceState) string {
	return cmp.Or(deviceStateNames[state], unknown)
}

type deviceKey struct{ resource, pool, id string }

func addDevices(s *seriesSet, n node) {
	devices := make(map[deviceKey]*headroomv1.Device, len(n.Devices))
	for _, d := range n.Devices {
		devices[deviceKey{d.Resource, d.Pool, d.Id}] = d
		numa := numaLabel(d.NumaNodes...)
		state := deviceState(d.State)
		for _, each := range deviceStates {
			s.add(numaDevices, oneIf(each == state), numa, d.Resource, each)
		}
		s.set(deviceInfo, 1, append(deviceLabels(d),
			d.Attributes["kind"], d.Attributes["vendor"], d.Attributes["model"], d.Attributes["driver"], d.Attributes["pcieRoot"])...)
		addAttributes(s, d)
		if len(d.Slots) > 1 {
			for _, slot := range d.Slots {
				for _, each := range slotStates {
					s.add(deviceSlots, oneIf(each == deviceState(slot.State)), d.Id, d.Resource, each)
				}
			}
		}
	}
	for _, onCard := range n.GetKubelet().GetDeviceAmounts() {
		s.add(deviceAmount, float64(onCard.Amount), onCard.Device, onCard.Resource)
	}
	addAllocations(s, n, devices)
	addDeclared(s, n, n.DeclaredResources, "", unknown)
}

func addDeviceUsage(s *seriesSet, all []collector.DeviceUsage) {
	for _, use := range all {
		d := use.Device
		if use.Utilization != nil {
			s.set(deviceUtilization, *use.Utilization, d.Id, d.Resource, d.Pool, d.Uuid)
		}
		if use.MemoryBytes != nil {
			s.set(deviceMemoryUsed, *use.MemoryBytes, d.Id, d.Resource, d.Pool, d.Uuid)
		}
	}
}

func deviceLabels(d *headroomv1.Device) []string {
	return []string{d.Id, d.Resource, d.Pool, d.Uuid, d.PciAddress, d.Parent, numaLabel(d.NumaNodes...), deviceState(d.State)}
}

func addAllocations(s *seriesSet, n node, devices map[deviceKey]*headroomv1.Device) {
	// inUse is keyed by slot. The value is false if only finished containers have the slot.
	inUse := map[deviceKey]bool{}
	for pod, container := range n.containers() {
		namespace := pod.GetNamespace()
		podName := pod.GetName()
		for _, held := range container.Devices {
			d := devices[deviceKey{held.Resource, held.Pool, held.Device}]
			if d == nil {
				d = &headroomv1.Device{
					Resource:  held.Resource,
					Pool:      held.Pool,
					Id:        held.Device,
					NumaNodes: held.NumaNodes,
				}
			}
			s.set(deviceAllocation, 1, append(deviceLabels(d), namespace, podName, container.Name, strconv.FormatBool(container.Finished))...)
			if len(d.Slots) > 1 {
				s.add(containerSlots, 1, d.Id, d.Resource, namespace, podName, container.Name)
			}
			slot := deviceKey{held.Resource, held.Pool, held.Id}
			inUse[slot] = inUse[slot] || !container.Finished
		}
	}
	if n.Kubelet == nil || !n.ownersKnown() {
		return
	}
	idle := map[string]float64{}
	untold := map[string]bool{}
	for slot, used := range inUse {
		idle[slot.resource] += oneIf(!used)
	}
	for _, d := range n.Devices {
		untold[d.Resource] = untold[d.Resource] || deviceState(d.State) == unknown
	}
	for _, d := range n.Devices {
		if !untold[d.Resource] {
			s.set(finishedSlots, idle[d.Resource], d.Resource)
		}
	}
}

// declaredNUMALabel returns the label for a declared NUMA node. The label is "unknown" if the machine is known to
// lack that NUMA node.
func declaredNUMALabel(n node, id int32) string {
	present := n.GetMachine().GetNumaNodes()
	hasID := func(numa *headroomv1.NumaNode) bool { return numa.Id == id }
	if len(present) > 0 && !slices.ContainsFunc(present, hasID) {
		return unknown
	}
	return numaLabel(id)
}

// addDeclared adds the declared resources. A resource that names no NUMA node gets its parent's NUMA node.
func addDeclared(s *seriesSet, n node, resources []*headroomv1.DeclaredResource, parent, parentNUMA string) {
	for _, r := range resources {
		numa := parentNUMA
		if r.NumaNode != nil {
			numa = declaredNUMALabel(n, *r.NumaNode)
		}
		if amount, err := strconv.ParseFloat(r.Scalar, 64); err == nil {
			s.add(declaredAmount, amount, r.Name, parent, "scalar", numa)
		}
		if len(r.Members) > 0 {
			s.add(declaredAmount, float64(len(r.Members)), r.Name, parent, "set", numa)
		}
		for _, span := range r.Ranges {
			s.add(declaredAmount, float64(span.Last-span.First)+1, r.Name, parent, "ranges", numa)
		}
		path := r.Name
		if parent != "" {
			path = parent + "/" + r.Name
		}
		addDeclared(s, n, r.Children, path, numa)
	}
}
