package kubelet

import (
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
)

// PodGrants is what a node's report shows one pod to have. It is immutable.
type PodGrants struct {
	// CPUs and Memory are granted to the pod as a whole, and to none of its containers alone.
	CPUs       cpuset.Set
	Memory     []MemoryBlock
	Containers []ContainerGrants
}

// ContainerGrants is what a node's report shows one container to have.
type ContainerGrants struct {
	Name string
	Role Role
	// CPUs is the exclusive CPUs that the kubelet granted.
	CPUs cpuset.Set
	// OwnCPUs counts the exclusive CPUs that the container has not passed on to a later container.
	OwnCPUs int32
	// Finished is set on an init container that has ended, and Misaligned on one that spans NUMA nodes needlessly.
	Finished, Misaligned bool
	Memory               []MemoryBlock
	Devices              []AssignedDevice
}

// MemoryBlock is memory of one type that is pinned to a set of NUMA nodes.
type MemoryBlock struct {
	Resource  string
	Bytes     int64
	NUMANodes []int32
}

// AssignedDevice is a device, or one slot of a shared device, that a container has.
type AssignedDevice struct {
	Resource string
	// Pool is empty unless the device is a DRA device.
	Pool string
	// ID is the slot's id, and Device is the id of the device that the slot is part of.
	ID, Device string
}

// Any reports whether the container has exclusive CPUs, pinned memory or devices.
func (c ContainerGrants) Any() bool {
	return !c.CPUs.IsEmpty() || len(c.Memory) > 0 || len(c.Devices) > 0
}

// Any reports whether the pod has exclusive CPUs, pinned memory or devices. g may be nil.
func (g *PodGrants) Any() bool {
	if g == nil {
		return false
	}
	return !g.CPUs.IsEmpty() || len(g.Memory) > 0 || slices.ContainsFunc(g.Containers, ContainerGrants.Any)
}

// HasInitMemory reports whether an init container has pinned memory. g may be nil.
func (g *PodGrants) HasInitMemory() bool {
	return slices.ContainsFunc(g.ByContainer(), func(c ContainerGrants) bool { return c.Role == Init && len(c.Memory) > 0 })
}

// ByContainer returns the grants of the pod's containers. g may be nil.
func (g *PodGrants) ByContainer() []ContainerGrants {
	if g == nil {
		return nil
	}
	return g.Containers
}

// HasYetToGrant reports whether an app container of the pod lacks something that the node would grant it. granted may be nil.
func (n *Node) HasYetToGrant(p *Pod, granted *PodGrants) bool {
	p = n.podForManagers(p)
	if n.podScope && n.podLevelManagers && p.podLevel {
		return n.Grants(p) && !granted.Any()
	}
	isDevice := func(r Request) bool { return r.Amount > 0 && n.Offers(r.Resource) }
	return slices.ContainsFunc(p.containers, func(c Container) bool {
		if c.Role != App {
			return false
		}
		var has ContainerGrants
		i := slices.IndexFunc(granted.ByContainer(), func(g ContainerGrants) bool { return g.Name == c.Name && g.Any() })
		if i >= 0 {
			has = granted.Containers[i]
		}
		lacksCPUs := has.CPUs.IsEmpty() && n.grantsCPUs(&c)
		lacksMemory := len(has.Memory) == 0 && n.pinsMemory(&c)
		lacksDevices := len(has.Devices) == 0 && slices.ContainsFunc(c.Extended, isDevice)
		return lacksCPUs || lacksMemory || lacksDevices
	})
}
