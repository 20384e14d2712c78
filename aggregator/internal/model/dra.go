package model

import (
	"cmp"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// PoolName identifies a DRA pool.
type PoolName struct{ Driver, Name string }

// Slice is a ResourceSlice.
type Slice struct {
	Pool PoolName
	// Count is how many slices the pool has in this Generation.
	Generation, Count int64
	Devices           []SliceDevice
	Counters          map[class.Counter]int64
}

// SliceDevice is a device of a ResourceSlice. Node is empty if several nodes can use the device.
type SliceDevice struct {
	*class.Device
	Node string
}

// Claim is a ResourceClaim or a ResourceClaimTemplate.
type Claim struct {
	Spec *ClaimSpec
	// Allocated is set once the claim has devices. The claim's pods can then run only on the nodes that Reach
	// selects. A nil Reach does not restrict them.
	Allocated    bool
	NodeSelector *nodeaffinity.NodeSelector
	Results      []Allocation
	// Pods lists the pods that the claim is reserved for, as NAMESPACE/NAME.
	Pods []string
}

// Allocation is one device that is allocated to a claim.
type Allocation struct {
	Request string
	Pool    PoolName
	Device  string
	// Shared is set when the claim has only a part of the device. Capacity is that part.
	Shared   bool
	Capacity map[string]int64
}

// ClaimKey returns the key that identifies a claim or a template in the fleet.
func ClaimKey(namespace, name string, template bool) string {
	if template {
		name += " template"
	}
	return cmp.Or(namespace, "default") + "/" + name
}

// Compare orders by driver and then by name.
func (n PoolName) Compare(other PoolName) int {
	return cmp.Or(cmp.Compare(n.Driver, other.Driver), cmp.Compare(n.Name, other.Name))
}

// DeviceSummary is what a fleet knows of its devices, apart from what each node has.
type DeviceSummary struct {
	Catalog      *class.Catalog
	DeviceCounts *class.DeviceCounts
	// MultiNodeDevices lists the devices that several nodes can use, including those of cluster-wide pools.
	MultiNodeDevices class.Inventory
	// HasSlices is set once any ResourceSlice is known.
	HasSlices bool
}
