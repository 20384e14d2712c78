// Package grant describes what a kubelet hands out, the same way for its API
// and for its state files, so that the two can be compared.
package grant

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
)

// Grant is what one container or pod was given, or all that a node can give.
type Grant struct {
	CPUs    cpuset.Set
	Memory  []Block
	Devices []Device
	Claims  []Claim
}

// IsEmpty reports whether nothing was granted.
func (g Grant) IsEmpty() bool {
	return g.CPUs.IsEmpty() && len(g.Memory)+len(g.Devices)+len(g.Claims) == 0
}

// MaxBytes bounds a size that came from outside, so that sums cannot overflow.
const MaxBytes = 1 << 52

// Block is memory of one type on a set of NUMA nodes.
type Block struct {
	Resource string
	Bytes    int64
	Nodes    cpuset.Set
}

// Equal reports whether both blocks have the same type, size and NUMA nodes.
func (b Block) Equal(other Block) bool {
	return b.Resource == other.Resource && b.Bytes == other.Bytes && b.Nodes.Equal(other.Nodes)
}

// SortBlocks puts blocks in an order that does not depend on the kubelet's.
func SortBlocks(blocks []Block) {
	slices.SortFunc(blocks, func(a, b Block) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Nodes.First(), b.Nodes.First()), cmp.Compare(a.Bytes, b.Bytes))
	})
}

// Slot is one id of a device plugin. Ids are unique only within a resource.
type Slot struct{ Resource, ID string }

// Compare orders slots by resource, then id.
func (s Slot) Compare(other Slot) int {
	return cmp.Or(cmp.Compare(s.Resource, other.Resource), cmp.Compare(s.ID, other.ID))
}

// Device is a slot and the NUMA nodes that its plugin gave for it.
type Device struct {
	Slot
	Nodes cpuset.Set
}

// MergeDevices sorts devices and joins repeats: the kubelet names a device once
// for each of its NUMA nodes.
func MergeDevices(devices []Device) []Device {
	slices.SortFunc(devices, func(a, b Device) int { return a.Compare(b.Slot) })
	merged := devices[:0]
	for _, device := range devices {
		if last := len(merged) - 1; last >= 0 && merged[last].Slot == device.Slot {
			merged[last].Nodes = merged[last].Nodes.Union(device.Nodes)
		} else {
			merged = append(merged, device)
		}
	}
	return merged
}

// Claim is a device that a DRA driver allocated.
type Claim struct {
	Driver, Pool, Device string
	// Name is the name of the ResourceClaim, as NAMESPACE/NAME.
	Name string
	// Shareable says that the claim has only a share of the device.
	Shareable bool
}

// IDs makes a set of CPU or NUMA node ids that came from outside.
func IDs(ids []int64) (cpuset.Set, error) {
	checked := make([]int, len(ids))
	for i, id := range ids {
		if id < 0 || id > cpuset.MaxID {
			return cpuset.Set{}, fmt.Errorf("id %d is not between 0 and %d", id, cpuset.MaxID)
		}
		checked[i] = int(id)
	}
	return cpuset.Of(checked...), nil
}

// Nodes is like IDs, but for NUMA nodes, where -1 means that there is no NUMA locality.
func Nodes(ids []int64) (cpuset.Set, error) {
	return IDs(slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == -1 }))
}
