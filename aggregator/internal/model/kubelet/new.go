package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// State is the part of a Description that changes as pods come and go. Its fields are described there.
type State struct {
	ReservedCPUs cpuset.Set
	FreeCPUs     *cpuset.Set
	PodCPUs      cpuset.Set
	Memory       []MemoryAccount
	MemoryGroups []MemoryGroup
	// Slots has the state of each of the description's slots.
	Slots []SlotState
}

// New builds the model of a kubelet.
func New(d Description) *Node {
	state := State{
		ReservedCPUs: d.ReservedCPUs,
		FreeCPUs:     d.FreeCPUs,
		PodCPUs:      d.PodCPUs,
		Memory:       d.Memory,
		MemoryGroups: d.MemoryGroups,
	}
	for _, slot := range d.Slots {
		state.Slots = append(state.Slots, slot.State)
	}
	return NewMachine(d).InState(state)
}

// InState returns the model of the machine's kubelet in a state.
func (m *Machine) InState(state State) *Node {
	n := &Node{Machine: m, state: state, limitations: slices.Clip(m.lastingLimitations)}
	if m.layout == nil {
		return n
	}
	n.setCPUs()
	n.setMemory()
	n.setDevices()
	if !m.description.PodsKnown {
		n.addLimitation(anyResource, reason.PodsHidden{})
	}
	return n
}

// Description returns what the node was built from.
func (n *Node) Description() Description {
	d := n.description
	d.ReservedCPUs = n.state.ReservedCPUs
	d.FreeCPUs = n.state.FreeCPUs
	d.PodCPUs = n.state.PodCPUs
	d.Memory = n.state.Memory
	d.MemoryGroups = n.state.MemoryGroups
	d.Slots = slices.Clone(d.Slots)
	for i := range d.Slots {
		d.Slots[i].State = n.state.Slots[i]
	}
	return d
}

func (n *Node) setCPUs() {
	if n.cpuManager == nil {
		return
	}
	n.cpu = new(*n.cpuManager)
	n.cpu.Reserved = n.state.ReservedCPUs
	free := n.state.FreeCPUs
	if free == nil {
		n.addLimitation(amount.CPU, reason.GrantedCPUsUnknown{})
		return
	}
	n.initialCPUs.Free = *free
	switch {
	case !free.Within(n.description.OnlineCPUs):
		n.addLimitation(amount.CPU, reason.CPULayoutIncomplete{})
	case n.layoutDoubt != nil:
		n.addLimitation(amount.CPU, n.layoutDoubt)
	}
}

func (n *Node) setMemory() {
	if !n.staticMemory {
		return
	}
	manager := &memory.Manager{Nodes: n.topology.Nodes}
	n.memory = manager
	state := &n.initialMemory
	known := len(n.state.Memory) > 0
	for _, account := range n.state.Memory {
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
	for _, group := range n.state.MemoryGroups {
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
	n.pools = make([]device.Pool, len(n.plugins))
	n.slots = make([][]device.Slot, len(n.plugins))
	for i := range n.plugins {
		p := &n.plugins[i]
		slots := slices.Clone(p.slots)
		isUnknown := p.hasUnknownLocality
		for j, position := range p.positions {
			state := n.state.Slots[position]
			slots[j].Healthy = state != SlotUnhealthy
			slots[j].Free = state == SlotFree
			isUnknown = isUnknown || state == SlotUnknown
		}
		n.slots[i] = slots
		n.pools[i] = p.pool.WithFree(slots)
		if isUnknown {
			n.addLimitation(p.pool.Resource, reason.FreeSlotsUnknown{Resource: p.pool.Resource})
		}
	}
}
