// Package history has the plain types with which services record and read the fleet's history, and the rules for how
// long history is kept. Package edge/history has the stored format.
package history

import (
	"time"
)

// Kind is the type of a Part. The numbers are stored in the database.
type Kind int16

// The first four kinds come from an exporter's snapshot, and the rest from the Kubernetes API.
const (
	// State has the fields of a snapshot that change with every allocation. There is one State for each position.
	State Kind = iota + 1
	// Inventory is the snapshot with nothing allocated.
	Inventory
	Pod
	// Container is a container outside Kubernetes.
	Container
	NodeObject
	BoundPod
	// Object is a ResourceSlice, an allocated ResourceClaim or a DeviceClass, as JSON.
	Object
)

// Part is a piece of a node that changes separately, so that the piece is stored once for as long as it lasts.
type Part struct {
	Kind Kind
	// Digest is unique among the node's current parts.
	Digest int64
	// Body is in the stored format, which only the edge reads.
	Body []byte
	// Owner is nil unless the part is an allocation.
	Owner *Owner
}

// Owner has the fields of an allocation that are stored in columns, so that SQL can query them.
type Owner struct {
	Namespace, Name, CPUs string
	NUMANodes             []int32
	// Devices has the ids of the devices, and also the ids of their slots where those differ.
	Devices []string
	// MilliCPUs and MemoryBytes are the pod's requests.
	MilliCPUs, MemoryBytes int64
}

// Interval is a Part together with the period in which a node had that part.
type Interval struct {
	Node string
	Part
	// End is zero while the node still has the part.
	Start, End time.Time
	// Silent is the time from which a State is not known to be true, because the exporter went silent. Otherwise it is zero.
	Silent time.Time
}

// Covers reports whether the node had the part at a time.
func (interval *Interval) Covers(t time.Time) bool {
	return !interval.Start.After(t) && (interval.End.IsZero() || interval.End.After(t))
}
