package fleet

import "time"

// Position orders one node's states: by epoch, then by sequence.
type Position struct{ Epoch, Sequence int64 }

// Before reports whether p is the earlier position.
func (p Position) Before(other Position) bool {
	return p.Epoch < other.Epoch || p.Epoch == other.Epoch && p.Sequence < other.Sequence
}

// Record is a node's current state as it is stored. Times are kept to the microsecond.
type Record struct {
	Name     string
	Position Position
	// Generation starts at 1 and rises each time the state is replaced.
	Generation int64
	// Snapshot is compared byte for byte, so it must be encoded deterministically.
	Snapshot []byte
	// ObservedAt is by the node's clock and LastSeen by the aggregator's.
	ObservedAt, LastSeen time.Time
}

// Receipt says what the store holds after a report.
type Receipt struct {
	// Current is set when the reported state is the stored one.
	Current bool
	// Position and Generation are the stored state's, and zero for an unknown node.
	Position   Position
	Generation int64
}
