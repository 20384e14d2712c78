package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// heldResources is a set of CPUs, memory and devices that are released together.
type heldResources struct {
	cpus    cpuset.Set
	blocks  []memory.Block
	devices []DeviceGrant
	when    When
}

func (held heldResources) isEmpty() bool {
	return held.cpus.IsEmpty() && held.blocks == nil && held.devices == nil
}

// addDepartures records what the departing pods release. It frees nothing that a pod that stays also holds, because a
// kubelet before 1.34 lists an ended pod with resources that have since gone to another pod.
func (n *Node) addDepartures(reported []ReportedPod) {
	if reported == nil {
		n.pending.pinned = n.initialMemory.Grouped()
		return
	}
	var stays heldResources
	for _, pod := range reported {
		permanent, initOnly := n.resourcesOf(pod.Grants)
		switch pod.Releases {
		case Never:
			permanent.blocks = append(permanent.blocks, initOnly.blocks...)
		case OnStart:
			n.pending.leaving = append(n.pending.leaving, initOnly)
		default:
			when := pod.Releases
			if when == BeforeNew && len(n.pending.arrivals) == 0 {
				when = AtOnce
			}
			permanent.when = when
			initOnly.when = when
			n.pending.leaving = append(n.pending.leaving, permanent, initOnly)
			continue
		}
		stays.cpus = stays.cpus.Union(permanent.cpus)
		stays.devices = append(stays.devices, permanent.devices...)
		n.pending.pinned |= nodesOf(permanent.blocks)
	}
	n.pools = slices.Clone(n.pools)
	n.slots = slices.Clone(n.slots)
	for i := range n.pending.leaving {
		held := &n.pending.leaving[i]
		held.cpus = held.cpus.Minus(stays.cpus)
		held.devices = n.markFree(held.devices, stays.devices)
	}
	n.pending.leaving = slices.DeleteFunc(n.pending.leaving, heldResources.isEmpty)
}

func nodesOf(blocks []memory.Block) (nodes numa.Mask) {
	for _, b := range blocks {
		nodes |= b.Nodes
	}
	return nodes
}

// resourcesOf returns what a pod holds for as long as it lives, and what it holds only until its init containers have
// ended.
func (n *Node) resourcesOf(pod *PodGrants) (permanent, initOnly heldResources) {
	if pod == nil {
		return permanent, initOnly
	}
	cpus := pod.CPUs
	permanent.blocks = n.appendBlocks(permanent.blocks, pod.Memory)
	for _, c := range pod.Containers {
		cpus = cpus.Union(c.CPUs)
		if c.Role == Init {
			initOnly.blocks = n.appendBlocks(initOnly.blocks, c.Memory)
		} else {
			permanent.blocks = n.appendBlocks(permanent.blocks, c.Memory)
		}
		for _, d := range c.Devices {
			permanent.devices = append(permanent.devices, DeviceGrant{Resource: d.Resource, Slots: []device.Slot{{ID: d.ID}}})
		}
	}
	if n.cpu != nil {
		permanent.cpus = cpus
	}
	return permanent, initOnly
}

// appendBlocks appends those reported blocks whose resource and NUMA nodes the Memory Manager knows.
func (n *Node) appendBlocks(blocks []memory.Block, reported []MemoryBlock) []memory.Block {
	if n.memory == nil {
		return blocks
	}
	for _, block := range reported {
		nodes, known := n.mask(block.NUMANodes...)
		resource := slices.Index(n.memory.Resources, block.Resource)
		if known && resource >= 0 {
			blocks = append(blocks, memory.Block{Nodes: nodes, Resource: resource, Bytes: block.Bytes})
		}
	}
	return blocks
}

// markFree makes the leaving slots the first free slots of their pools, and returns the slots that it freed. It skips
// a slot that is kept by another pod, unknown, unhealthy or already free. Each grant has exactly one slot.
func (n *Node) markFree(leaving, kept []DeviceGrant) (freed []DeviceGrant) {
	for _, grant := range leaving {
		pool := n.pool(grant.Resource)
		id := grant.Slots[0].ID
		isSameSlot := func(other DeviceGrant) bool { return other.Resource == grant.Resource && other.Slots[0].ID == id }
		if pool < 0 || slices.ContainsFunc(kept, isSameSlot) {
			continue
		}
		slots := n.slots[pool]
		i := slices.IndexFunc(slots, func(s device.Slot) bool { return s.ID == id })
		if i < 0 {
			continue
		}
		slot := slots[i]
		if !slot.Healthy || slot.Free {
			continue
		}
		slot.Free = true
		n.slots[pool] = slices.Concat([]device.Slot{slot}, slots[:i], slots[i+1:])
		n.pools[pool] = device.NewPool(grant.Resource, n.slots[pool], false)
		freed = append(freed, DeviceGrant{grant.Resource, []device.Slot{slot}})
	}
	return freed
}
