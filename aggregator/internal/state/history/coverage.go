package history

import "time"

// CoverageQuery asks how much of a period history knows about. Both ends of the period are included.
type CoverageQuery struct {
	Since, Until time.Time
	// Nodes is nil for the whole fleet.
	Nodes []string
	// NeedsExporter is set for what the Kubernetes API does not tell, such as who had a CPU.
	NeedsExporter bool
	StaleAfter    time.Duration
}

// Coverage says what history lacks of a period.
type Coverage struct {
	// AnyKnown is false if nothing is known of any of the nodes at any time in the period.
	AnyKnown bool
	// Gaps has the times for which nothing is known of any of the nodes, in order.
	Gaps []Gap
	// SilentNodes has the nodes whose exporters did not report for some of the period, in order.
	SilentNodes []string
	// FailingNodes has the nodes whose exporters could not read a source for some of the period, in order.
	FailingNodes []string
}
