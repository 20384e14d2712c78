package model

import (
	"cmp"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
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

// SliceDevice is a device and its node, which is empty if several reach it.
type SliceDevice struct {
	*class.Device
	Node string
}

// Claim is a ResourceClaim or a template.
type Claim struct {
	Spec *headroomv1.ResourceClaim
	// Allocated confines its pods to the nodes that Reach selects, or to none if that is nil.
	Allocated bool
	Reach     *nodeaffinity.NodeSelector
	Results   []Allocation
	// Pods is those that it is reserved for, as NAMESPACE/NAME.
	Pods []string
}

// Allocation is one device of a claim.
type Allocation struct {
	Request string
	Pool    PoolName
	Device  string
	// Shared says that it has only Capacity of the device.
	Shared   bool
	Capacity map[string]int64
}

// ClaimKey names a claim or a template.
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
	// MultiNodeDevices is the devices that several nodes reach, including those of cluster-wide pools.
	MultiNodeDevices class.Inventory
	// HasSlices is set once any ResourceSlice is known.
	HasSlices bool
}
