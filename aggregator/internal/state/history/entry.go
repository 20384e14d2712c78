package history

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Entry is one report, ready to be committed.
type Entry struct {
	model.Record
	// Parts is nil in a heartbeat. Otherwise the State is the first part. In a change, the others are only those that are new.
	Parts []Part
	// Checksum is that of the whole snapshot.
	Checksum int64
	// Change is nil unless the entry has only what differs from the state before it.
	Change *Change
	// Since is when the state began, computed from the age that the exporter reported.
	Since time.Time
	// Replayed is set for a state that the exporter kept in its spool during an outage.
	Replayed bool
	// Usage is nil unless the exporter measured some usage.
	Usage *Usage
}

// Change says what an entry changes.
type Change struct {
	// BaseChecksum is the checksum of the snapshot before the change.
	BaseChecksum int64
	// Removed has the digests of the parts that end.
	Removed []int64
}

// Usage is what a node's pods used, on average, in the period that ended with a report.
type Usage struct {
	Period     time.Duration
	Namespaces []NamespaceUsage
	Devices    []DeviceUsage
}

// DeviceUsage is what one device did. Device is its UUID or, without one, its PCI address or its id.
type DeviceUsage struct {
	Device      string
	Utilization float64
	// MemoryBytes is nil if it was not measured.
	MemoryBytes *int64
}

// NamespaceUsage is what the pods of one namespace used.
type NamespaceUsage struct {
	Namespace         string
	CPUs              float64
	IdleExclusiveCPUs float64
	MemoryBytes       int64
}

// WatchedNode is what the Kubernetes API says about one node, ready to be recorded.
type WatchedNode struct {
	// Objects has the node's DRA objects. Only their Body and Owner are set.
	Objects []Part
	// Sources has the node's Node object and bound pods.
	Sources model.Sources
}
