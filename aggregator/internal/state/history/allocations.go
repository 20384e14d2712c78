package history

import (
	"time"
)

// AllocationQuery selects the intervals that have an Owner and overlap a period. An empty filter matches every allocation.
type AllocationQuery struct {
	Since, Until time.Time

	Node      string
	Namespace string
	Pod       string
	Device    string
	// SameDevices has the devices of which Device is a name, such as their PCI address. Their allocations match too.
	SameDevices []DeviceRef
	// CPU is the number of a CPU that the allocation must have for itself. It may be nil.
	CPU *int32

	// After is the key of the previous page's last allocation. It is zero for the first page.
	After AllocationKey
	Limit int
}

// AllocationKey is an allocation's place in the order in which allocations are listed.
type AllocationKey struct {
	Start  time.Time
	Digest int64
	Node   string
}
