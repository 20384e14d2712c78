package history

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Replay asks for a period of history to be applied to a fleet. The fleet ends up as it was at the period's end.
type Replay struct {
	// Node is the name of the only node to replay. It is empty for all nodes.
	Node       string
	Start, End time.Time
	// Each is called with every Segment, unless Start is End.
	Each func(Segment)
	// SegmentsOnly removes each node from the fleet after the node's replay, for a caller that needs only the segments.
	SegmentsOnly bool
}

// Segment is a node during a period in which nothing about the node changed.
type Segment struct {
	Start, End time.Time
	Fleet      cache.Snapshot
	// Node is nil in the segments for multi-node devices.
	Node *model.Node
	// Silent is when the node's exporter went silent. It is zero while the exporter reports.
	Silent time.Time
}
