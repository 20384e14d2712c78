package kubelet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// Description is what a node's report says of its machine and its kubelet. It is immutable.
type Description struct {
	// Unusable is nil unless the report is only a placeholder, of which nothing else may be read.
	Unusable reason.Doubt
	// Policy is nil if the kubelet's configuration could not be read.
	Policy *Policy
	// PodsKnown is false while a failed source may be hiding pods.
	PodsKnown bool

	OnlineCPUs cpuset.Set
	// NUMANodes is in rising order of id. Sockets and L3Groups are in order of id too, and Cores is in order of first CPU.
	NUMANodes []NUMANode
	Sockets   []cpuset.Set
	L3Groups  []cpuset.Set
	Cores     []cpuset.Set

	ReservedCPUs cpuset.Set
	// FreeCPUs is what the static CPU Manager can still grant. It is nil if that is unknown, and under another policy.
	FreeCPUs *cpuset.Set
	// PodCPUs is the CPUs that pods have to themselves, alone or in a closed group.
	PodCPUs cpuset.Set

	Memory       []MemoryAccount
	MemoryGroups []MemoryGroup

	// Slots is what device plugins offer to the kubelet.
	Slots []Slot
	// HiddenDevices counts, by resource, the unhealthy devices whose NUMA nodes the kubelet does not report.
	HiddenDevices map[string]int
}

// NUMANode is one NUMA node of a machine.
type NUMANode struct {
	ID   int32
	CPUs cpuset.Set
	// Distances has the distance to each of the machine's NUMA nodes, or is empty if those are unknown.
	Distances []int32
}

// MemoryAccount is one type of memory on one NUMA node.
type MemoryAccount struct {
	NUMANode int32
	Resource string
	// Allocatable is what the Memory Manager may pin, and Free is the part of that which is not pinned.
	Allocatable, Free int64
	// PartlyUnknown is set when it is unknown whether some of the memory is pinned.
	PartlyUnknown bool
}

// MemoryGroup is the NUMA nodes with which one NUMA node has had memory pinned.
type MemoryGroup struct {
	NUMANode int32
	Members  []int32
}

// Slot is one id that a device plugin offers. A shared device has several.
type Slot struct {
	Resource string
	ID       string
	// Device is the id of the device that the slot is part of.
	Device    string
	PCIeRoot  string
	NUMANodes []int32
	State     SlotState
}

// SlotState is how the kubelet sees a slot.
type SlotState uint8

// These are the states of a slot.
const (
	SlotFree SlotState = iota
	SlotAllocated
	SlotUnhealthy
	SlotUnknown
)

// WithoutPods returns the description once every pod has gone. What was unknown of CPUs, memory and devices stays unknown.
func (d Description) WithoutPods() Description {
	d.PodsKnown = true
	if d.FreeCPUs != nil {
		d.FreeCPUs = new(d.FreeCPUs.Union(d.PodCPUs))
	}
	d.PodCPUs = cpuset.Set{}
	d.MemoryGroups = nil
	d.Memory = slices.Clone(d.Memory)
	for i := range d.Memory {
		d.Memory[i].Free = d.Memory[i].Allocatable
	}
	return d.WithSlotsFreed(SlotAllocated)
}

// WithSlotsFreed returns the description in which each slot that is in a state is free instead.
func (d Description) WithSlotsFreed(state SlotState) Description {
	d.Slots = slices.Clone(d.Slots)
	for i := range d.Slots {
		if d.Slots[i].State == state {
			d.Slots[i].State = SlotFree
		}
	}
	return d
}

// WithPolicy returns a description without pods after a change to its policy. The change's empty fields change nothing,
// and its options are added. allocatableCPUs is the node's allocatable in whole CPUs. An unknown policy stays unknown.
func (d Description) WithPolicy(change Policy, allocatableCPUs int) Description {
	if d.Policy == nil {
		return d
	}
	d.Policy = &Policy{
		TopologyPolicy:  cmp.Or(change.TopologyPolicy, d.Policy.TopologyPolicy),
		TopologyScope:   cmp.Or(change.TopologyScope, d.Policy.TopologyScope),
		TopologyOptions: withOptions(d.Policy.TopologyOptions, change.TopologyOptions),
		CPUPolicy:       cmp.Or(change.CPUPolicy, d.Policy.CPUPolicy),
		CPUOptions:      withOptions(d.Policy.CPUOptions, change.CPUOptions),
		MemoryPolicy:    cmp.Or(change.MemoryPolicy, d.Policy.MemoryPolicy),
		FeatureGates:    d.Policy.FeatureGates,
	}
	switch {
	case d.Policy.CPUPolicy != "static":
		d.FreeCPUs = nil
	case d.FreeCPUs == nil:
		if d.ReservedCPUs.IsEmpty() {
			d.ReservedCPUs = d.firstCPUs(max(1, d.OnlineCPUs.Len()-allocatableCPUs))
		}
		d.FreeCPUs = new(d.OnlineCPUs.Minus(d.ReservedCPUs))
	}
	return d
}

func withOptions(options, added map[string]string) map[string]string {
	merged := maps.Collect(maps.All(options))
	maps.Copy(merged, added)
	return merged
}

// firstCPUs returns the CPUs that the static policy reserves for an amount: whole cores, from the first core on.
func (d Description) firstCPUs(count int) cpuset.Set {
	var order []int
	for _, core := range d.Cores {
		order = slices.AppendSeq(order, core.All())
	}
	return cpuset.Of(order[:min(len(order), count)]...)
}
