package kubelet

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// New builds the model of a kubelet.
func New(d Description) *Node {
	n := &Node{description: &d}
	switch {
	case d.Unusable != nil:
		n.addLimitation(anyResource, d.Unusable)
	case d.Policy == nil:
		n.addLimitation(anyResource, reason.PolicyUnread{})
	case len(d.NUMANodes) == 0:
		n.addLimitation(anyResource, reason.NUMANodesUnread{})
	case len(d.NUMANodes) > numa.MaxNodes:
		n.addLimitation(anyResource, reason.TooManyNUMANodes{Limit: numa.MaxNodes})
	default:
		n.setNUMANodes()
		n.setCPUGroups()
		n.configure(d.Policy)
		n.setCPUs()
		n.setMemory()
		n.setDevices()
		if !d.PodsKnown {
			n.addLimitation(anyResource, reason.PodsHidden{})
		}
	}
	return n
}

// Description returns what the node was built from.
func (n *Node) Description() Description { return *n.description }

func (n *Node) setNUMANodes() {
	n.layout = &cpu.Layout{}
	for _, node := range n.description.NUMANodes {
		n.ids = append(n.ids, node.ID)
		n.layout.NUMA = append(n.layout.NUMA, node.CPUs)
		n.distances = append(n.distances, node.Distances)
	}
	if slices.ContainsFunc(n.distances, func(row []int32) bool { return len(row) != len(n.ids) }) {
		n.distances = nil
	}
	n.topology.Nodes = numa.First(len(n.ids))
}

// setCPUGroups sets the machine's sockets, uncore caches and cores.
func (n *Node) setCPUGroups() {
	d := n.description
	n.layout.Cores = d.Cores
	n.layout.Sockets = d.Sockets
	if len(d.Sockets) == 0 {
		n.layout.Sockets = []cpuset.Set{d.OnlineCPUs}
	}
	// If every cache is exactly a NUMA node, the kubelet sees no uncore caches and groups CPUs by socket.
	n.layout.Caches = n.layout.Sockets
	isUncoreCache := func(cache cpuset.Set) bool { return !slices.ContainsFunc(n.layout.NUMA, cache.Equal) }
	if slices.ContainsFunc(d.L3Groups, isUncoreCache) {
		n.layout.Caches = d.L3Groups
	}
}

// covers reports whether units divide cpus without a remainder or an overlap.
func covers(units []cpuset.Set, cpus cpuset.Set) bool {
	var union cpuset.Set
	size := 0
	for _, unit := range units {
		union = union.Union(unit)
		size += unit.Len()
	}
	return union.Equal(cpus) && size == cpus.Len() && size > 0
}

func (n *Node) setCPUs() {
	if n.cpu == nil {
		return
	}
	d := n.description
	n.cpu.Reserved = d.ReservedCPUs
	if d.FreeCPUs == nil {
		n.addLimitation(amount.CPU, reason.GrantedCPUsUnknown{})
		return
	}
	n.initialCPUs.Free = *d.FreeCPUs
	layout := n.layout
	layoutIsComplete := covers(layout.NUMA, d.OnlineCPUs) && covers(layout.Sockets, d.OnlineCPUs) && covers(layout.Cores, d.OnlineCPUs)
	switch {
	case !layoutIsComplete || !d.FreeCPUs.Within(d.OnlineCPUs):
		n.addLimitation(amount.CPU, reason.CPULayoutIncomplete{})
	case slices.ContainsFunc(layout.Cores, func(core cpuset.Set) bool { return core.Len() != layout.Threads() }):
		n.addLimitation(amount.CPU, reason.UnevenCores{})
	}
}

func (n *Node) setMemory() {
	if n.memory == nil {
		return
	}
	manager := n.memory
	state := &n.initialMemory
	known := len(n.description.Memory) > 0
	for _, account := range n.description.Memory {
		resource := slices.Index(manager.Resources, account.Resource)
		if resource < 0 {
			resource = len(manager.Resources)
			manager.Resources = append(manager.Resources, account.Resource)
			manager.Allocatable = append(manager.Allocatable, make([]int64, len(n.ids)))
			state.Free = append(state.Free, make([]int64, len(n.ids)))
		}
		node, found := slices.BinarySearch(n.ids, account.NUMANode)
		if !found || account.PartlyUnknown {
			known = false
		}
		if found {
			manager.Allocatable[resource][node] = account.Allocatable
			state.Free[resource][node] = account.Free
		}
	}
	state.Groups = make([]numa.Mask, len(n.ids))
	for _, group := range n.description.MemoryGroups {
		node, found := slices.BinarySearch(n.ids, group.NUMANode)
		members, membersFound := n.mask(group.Members...)
		if !found || !membersFound {
			known = false
		}
		if found {
			state.Groups[node] = members
		}
	}
	if !known {
		n.addLimitation(amount.Memory, reason.PinnedMemoryUnknown{})
	}
}

func (n *Node) setDevices() {
	slots := map[string][]device.Slot{}
	unknown := map[string]bool{}
	for _, slot := range n.description.Slots {
		nodes, found := n.mask(slot.NUMANodes...)
		if !found || slot.State == SlotUnknown {
			unknown[slot.Resource] = true
		}
		slots[slot.Resource] = append(slots[slot.Resource], device.Slot{
			ID:      slot.ID,
			Device:  slot.Device,
			Nodes:   nodes,
			Root:    slot.PCIeRoot,
			Healthy: slot.State != SlotUnhealthy,
			Free:    slot.State == SlotFree,
		})
	}
	n.hiddenDevices = n.description.HiddenDevices
	for resource := range n.hiddenDevices {
		// A resource needs a pool even if all of its devices are hidden.
		slots[resource] = slices.Clip(slots[resource])
	}
	for _, resource := range slices.Sorted(maps.Keys(slots)) {
		n.pools = append(n.pools, device.NewPool(resource, slots[resource], false))
		n.slots = append(n.slots, slots[resource])
		if unknown[resource] {
			n.addLimitation(resource, reason.FreeSlotsUnknown{Resource: resource})
		}
	}
}
