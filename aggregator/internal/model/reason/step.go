package reason

import "github.com/headroom/headroom/internal/cpuset"

// Step is one step of a node's decision on a pod, for a caller who asks to have the decision explained.
// A step names NUMA nodes by their ids.
type Step interface{ isStep() }

// step is embedded in each Step.
type step struct{}

func (step) isStep() {}

// PoliciesUnmodelled is the first step on a node whose kubelet cannot be modelled.
type PoliciesUnmodelled struct{ step }

// Policies is the first step on any other node that has a kubelet.
type Policies struct {
	step
	NUMANodes      []int32
	TopologyPolicy string
	PodScope       bool
	StaticCPUs     bool
	StaticMemory   bool
}

// DeviceChosen names a device that was chosen for a class or a claim.
type DeviceChosen struct {
	step
	Request  string
	Resource string
	ID       string
}

// NoDemand says that a container asks nothing of the Topology Manager.
type NoDemand struct {
	step
	// Container is empty under the pod scope.
	Container string
}

// Demand is one amount that a container asks of the Topology Manager.
type Demand struct {
	step
	// Container is empty under the pod scope.
	Container string
	Need      Amount
	// IdealNUMANodes is the fewest NUMA nodes that could hold the need on the empty machine.
	IdealNUMANodes int
	Free           []FreeOnNUMANode
}

// FreeOnNUMANode is how much one NUMA node has free of a Demand's resource.
type FreeOnNUMANode struct {
	ID     int32
	Amount int64
	// PinnedAs is the only group of NUMA nodes with which this node's memory can be pinned, or is nil.
	PinnedAs []int32
}

// Affinity is the Topology Manager's choice for a container.
type Affinity struct {
	step
	TopologyPolicy string
	// NUMANodes is nil if the policy refuses the container.
	NUMANodes []int32
	Preferred bool
}

// Granted is what the resource managers give a container.
type Granted struct {
	step
	Container       string
	CPUs            cpuset.Set
	CPUNUMANodes    []int32
	MemoryNUMANodes []int32
	Devices         []GrantedDevices
}

// GrantedDevices is one of the kubelet's possible picks of a resource's devices.
type GrantedDevices struct {
	Resource string
	IDs      []string
}

// TotalLeft compares one of the pod's requests with what is left of allocatable.
type TotalLeft struct {
	step
	Need Amount
	// Estimated is set when the amount that is left is only known to lie between LeastLeft and MostLeft.
	Estimated   bool
	LeastLeft   int64
	MostLeft    int64
	Allocatable int64
}
