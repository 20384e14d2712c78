package account

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/hardware"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// describeDevices lists each physical device once, whether or not a device plugin or a DRA driver offers it.
func (n *node) describeDevices() []*headroomv1.Device {
	inventory := n.Hardware.WithNVML(n.GPUs).WithLabels(n.Labels)
	n.slotNodes = map[grant.Slot]cpuset.Set{}
	devices := n.claimedDevices()
	offered := map[string]bool{}
	for resource, plugin := range n.deviceResources {
		ids := slices.Sorted(maps.Keys(plugin.slots))
		targets := inventory.Resolve(resource, ids)
		slotsOf := map[string][]string{}
		for _, id := range ids {
			slotsOf[targets[id].ID] = append(slotsOf[targets[id].ID], id)
		}
		for _, ids := range slotsOf {
			target := targets[ids[0]]
			devices = append(devices, n.offeredDevice(resource, target, ids))
			if target.Hardware != nil {
				offered[target.Hardware.ID] = true
			}
		}
	}
	for _, found := range inventory.Devices() {
		if !offered[found.ID] {
			device := &headroomv1.Device{Resource: "pci/" + found.Kind, Id: found.ID, State: deviceUnknown}
			n.describeHardware(device, &found)
			devices = append(devices, device)
		}
	}
	slices.SortFunc(devices, func(a, b *headroomv1.Device) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Id, b.Id))
	})
	return devices
}

// hasNUMANodes reports whether the machine has all of these NUMA nodes. It is true if the machine's NUMA nodes are
// unknown. Device plugins and firmware sometimes name a NUMA node that the machine lacks, and the device's real
// NUMA node is then unknown.
func (n *node) hasNUMANodes(ids cpuset.Set) bool {
	if len(n.numaCPUs) == 0 {
		return true
	}
	for id := range ids.All() {
		if _, present := n.numaCPUs[id]; !present {
			return false
		}
	}
	return true
}

func (n *node) describeHardware(device *headroomv1.Device, found *hardware.Device) {
	device.PciAddress = found.PCIAddress
	device.Uuid = found.UUID
	device.Parent = found.Parent
	device.Attributes = found.Attributes
	firmwareKnows := found.NUMANode >= 0 && found.NUMANode <= cpuset.MaxID && n.hasNUMANodes(cpuset.Of(found.NUMANode))
	if len(device.NumaNodes) == 0 && firmwareKnows {
		device.NumaNodes = []int32{int32(found.NUMANode)}
	}
	if found.Unhealthy {
		device.State = deviceUnhealthy
	}
}

func (n *node) offeredDevice(resource string, target hardware.Target, ids []string) *headroomv1.Device {
	device := &headroomv1.Device{Resource: resource, Id: target.ID}
	var nodes cpuset.Set
	count := map[headroomv1.DeviceState]int{}
	held := false
	for _, id := range ids {
		s := n.deviceResources[resource].slots[id]
		s.device = target.ID
		nodes = nodes.Union(s.nodes)
		held = held || s.held
		count[s.state]++
		device.Slots = append(device.Slots, &headroomv1.DeviceSlot{Id: id, State: s.state, NumaNodes: int32s(s.nodes)})
	}
	switch {
	case count[deviceUnhealthy] == len(ids):
		device.State = deviceUnhealthy
	case held && len(ids) > 1:
		device.State = deviceShared
	case held:
		device.State = deviceExclusive
	case count[deviceUnknown] > 0:
		device.State = deviceUnknown
	default:
		device.State = deviceFree
	}
	// The slots keep what the plugin said, because the kubelet decides by that.
	if !n.hasNUMANodes(nodes) {
		nodes = cpuset.Set{}
	}
	device.NumaNodes = int32s(nodes)
	if target.Hardware != nil {
		n.describeHardware(device, target.Hardware)
	}
	if nodes.IsEmpty() && len(device.NumaNodes) > 0 {
		nodes = cpuset.Of(int(device.NumaNodes[0]))
	}
	for _, id := range ids {
		n.slotNodes[grant.Slot{Resource: resource, ID: id}] = nodes
	}
	return device
}

// claimedDevices returns the devices of DRA drivers. The kubelet knows only the devices that are in use, and not
// their NUMA nodes.
func (n *node) claimedDevices() []*headroomv1.Device {
	type claimed struct {
		device *headroomv1.Device
		first  *pod
	}
	var devices []*headroomv1.Device
	seen := map[[3]string]claimed{}
	for _, c := range n.containers() {
		for _, claim := range c.granted.Claims {
			key := [3]string{claim.Driver, claim.Pool, claim.Device}
			if _, ok := seen[key]; !ok {
				seen[key] = claimed{&headroomv1.Device{
					Resource: claim.Driver,
					Pool:     claim.Pool,
					Id:       claim.Device,
					State:    deviceExclusive,
				}, c.pod}
				devices = append(devices, seen[key].device)
			}
			if claim.Shareable || seen[key].first != c.pod {
				seen[key].device.State = deviceShared
			}
		}
	}
	return devices
}

func (n *node) allocationsOf(c *container) []*headroomv1.DeviceAllocation {
	var allocations []*headroomv1.DeviceAllocation
	for _, held := range c.slots {
		allocations = append(allocations, &headroomv1.DeviceAllocation{
			Resource:  held.Resource,
			Id:        held.ID,
			Device:    n.slot(held).device,
			NumaNodes: int32s(n.slotNodes[held.Slot]),
		})
	}
	for _, claim := range c.granted.Claims {
		allocations = append(allocations, &headroomv1.DeviceAllocation{
			Resource: claim.Driver,
			Id:       claim.Device,
			Device:   claim.Device,
			Pool:     claim.Pool,
			Claim:    claim.Name,
		})
	}
	return allocations
}
