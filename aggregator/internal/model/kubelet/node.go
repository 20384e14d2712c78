package kubelet

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
)

// Node is one kubelet's resource managers at one moment. It is immutable.
type Node struct {
	*Machine
	state State

	// cpu and memory are nil under the policies that grant nothing.
	cpu           *cpu.Manager
	initialCPUs   cpu.State
	memory        *memory.Manager
	initialMemory memory.State
	// pools has a pool for each device plugin resource, and slots[i] lists all slots of pools[i] in order of id.
	pools []device.Pool
	slots [][]device.Slot

	// pending is nil if nothing is known to have changed since the snapshot.
	pending     *pendingChanges
	limitations []limitation
}

// CPUStep returns the fewest exclusive CPUs that can be granted. n may be nil.
func (n *Node) CPUStep() int {
	if n == nil || n.cpu == nil {
		return 1
	}
	if !n.cpu.FullCores || len(n.layout.Cores) == 0 {
		return 1
	}
	return n.cpu.Threads()
}

// pool returns the index of a device plugin's resource, or -1.
func (n *Node) pool(resource string) int {
	return slices.IndexFunc(n.pools, func(p device.Pool) bool { return p.Resource == resource })
}

// Offers reports whether a device plugin offers a resource.
func (n *Node) Offers(resource string) bool { return n.pool(resource) >= 0 }

func (n *Node) poolsByRoot() []device.Pool {
	pools := make([]device.Pool, len(n.pools))
	for i, pool := range n.pools {
		pools[i] = device.NewPool(pool.Resource, n.slots[i], true)
	}
	return pools
}

// Grants reports whether the pod would get exclusive CPUs, pinned memory or devices.
func (n *Node) Grants(p *Pod) bool {
	p = n.podForManagers(p)
	if n.grantsCPUs(&p.peak) || n.pinsMemory(&p.peak) || n.grantsDevices(&p.peak) {
		return true
	}
	return p.podLevel && (n.grantsCPUs(&p.whole) || n.pinsMemory(&p.whole))
}

func (n *Node) grantsDevices(c *Container) bool {
	return slices.ContainsFunc(c.Extended, func(r Request) bool { return n.Offers(r.Resource) })
}

func (n *Node) grantsCPUs(c *Container) bool { return n.cpu != nil && c.CPUs > 0 }

func (n *Node) pinsMemory(c *Container) bool { return n.memory != nil && len(c.Memory) > 0 }

func (n *Node) hasHealthySlot(pool int) bool {
	return slices.ContainsFunc(n.slots[pool], func(slot device.Slot) bool { return slot.Healthy })
}

// PinsMoreThan reports whether the node grants exclusive CPUs or pinned memory where another does not.
func (n *Node) PinsMoreThan(other *Node) bool {
	pinsCPUs := n.cpu != nil && other.cpu == nil
	pinsMemory := n.memory != nil && other.memory == nil
	return pinsCPUs || pinsMemory
}

// FreeSlots returns how many slots of a device plugin's resource are free, or may become free as pods end.
func (n *Node) FreeSlots(resource string) int {
	free := 0
	for _, kind := range n.pools[n.pool(resource)].Kinds {
		free += len(kind.Free)
	}
	return free
}

// WithHiddenDevices returns the node with more unhealthy devices, by resource, whose NUMA nodes are unknown. n may be nil.
func (n *Node) WithHiddenDevices(more amount.Map) *Node {
	if n == nil || len(more) == 0 {
		return n
	}
	next := *n
	next.Machine = new(*n.Machine)
	next.hiddenDevices = map[string]int{}
	maps.Copy(next.hiddenDevices, n.hiddenDevices)
	for resource, count := range more {
		next.hiddenDevices[resource] += int(count)
	}
	return &next
}
