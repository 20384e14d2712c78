package model

import (
	"errors"
	"time"
)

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
	// ObservedAt is by the node's clock and LastSeen by the aggregator's.
	ObservedAt, LastSeen time.Time
	// Deleted is set when the node has left the fleet.
	Deleted bool
}

// Receipt says what the store holds after a report.
type Receipt struct {
	// Current is set when the reported state is the stored one.
	Current bool
	// Position and Generation are the stored state's, and zero for an unknown node.
	Position   Position
	Generation int64
	// StandIn is what was stored in place of the reported snapshot, during a name clash.
	StandIn *Report
	// EpochTooHigh is set when the report was refused for its epoch.
	EpochTooHigh bool
}

// NodeTaker chooses which stored nodes to read, and receives them.
type NodeTaker struct {
	// Wants reports whether to read a node. Its record has only Name, Generation, LastSeen and Deleted.
	Wants func(Record) bool
	// Known returns an earlier report of a node, or nil. The parts that the stored node shares with it are not parsed again.
	Known func(name string) *Report
	// Take receives a wanted node. report is nil for a deleted node, and for one whose snapshot is unreadable.
	Take func(stored Record, report *Report, unreadable error)
}

// Changes is what the store has committed, except for nodes.
type Changes struct {
	Holds  []*Hold
	Grants []*Grant
	// Generations has the generations that changed, by scope. If it has FloorScope, it has every scope.
	Generations map[string]int64
	// Definitions counts the stored revisions of definitions. It may be 0 if no revision is new.
	Definitions int64
	// Whole is set when Holds has every active hold, and Grants every stored grant.
	Whole bool
	// Cursor is the position from which to read the next changes.
	Cursor Cursor
	// Replaced is set when these changes are all that a replaced database holds.
	Replaced bool
}

// ErrRaced refuses a hold whose advice another hold has outdated.
var ErrRaced = errors.New("another hold was taken first")

// ErrReplaced means that the database may lack commits that were read from it, as after a failover or a restore.
var ErrReplaced = errors.New("the database has been restarted, restored or replaced")

// DatabaseScope has the identity of the database that a snapshot's holds were read from, in place of a generation.
const DatabaseScope = "database"

// Cursor says how far the store has been read. The zero value asks for everything.
type Cursor struct {
	// Database is the identity of the database that was read.
	Database int64
	// Snapshot is a Postgres snapshot. Without one, everything is read again.
	Snapshot string
}
