package past

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Completeness is how much of what was asked about is known. The API's HistoryCoverage has the same numbers.
type Completeness int

// These are the degrees, from the most known to the least. The zero value means that no one has checked.
const (
	AllKnown Completeness = iota + 1
	PartlyKnown
	NothingKnown
)

// Warning is a reason not to take an answer from history at face value. It is one of the types in this file.
type Warning interface{ isWarning() }

// MayHaveExpired warns that the period reaches back to before Oldest, the earliest time that detail is kept for.
type MayHaveExpired struct{ Oldest time.Time }

// BeforeHistory warns that the period begins before history does. Begins is zero if there is no history yet.
type BeforeHistory struct{ Begins time.Time }

// Gaps warns of times for which nothing is known.
type Gaps struct{ Gaps []history.Gap }

// SilentNodes warns that some exporters did not report at a time that was asked about.
type SilentNodes struct{ Names []string }

// FailingNodes warns that some exporters could not read a source at a time that was asked about.
type FailingNodes struct{ Names []string }

// NotWatched warns that history has no Node objects for a time, although a cluster is watched now.
type NotWatched struct{}

// HoldsNotCounted warns that a past fleet lacks the holds of its time.
type HoldsNotCounted struct{}

// UnknownNode warns that the page is empty and that the fleet has no node of the name, which may be mistyped.
type UnknownNode struct{ Name string }

// UnknownDevice warns that the page is empty and that no device is known by the name, which may be mistyped.
type UnknownDevice struct{ Name string }

// SampleData warns that the page has allocations on a node of the sample fleet.
type SampleData struct{}

func (MayHaveExpired) isWarning()  {}
func (BeforeHistory) isWarning()   {}
func (Gaps) isWarning()            {}
func (SilentNodes) isWarning()     {}
func (FailingNodes) isWarning()    {}
func (NotWatched) isWarning()      {}
func (HoldsNotCounted) isWarning() {}
func (UnknownNode) isWarning()     {}
func (UnknownDevice) isWarning()   {}
func (SampleData) isWarning()      {}

// Reliability says how far an answer can be relied on.
type Reliability struct {
	Completeness Completeness
	Warnings     []Warning
}

// warn adds a warning, after which the answer is no more complete than atMost.
func (r *Reliability) warn(warning Warning, atMost Completeness) {
	r.Warnings = append(r.Warnings, warning)
	r.Completeness = max(r.Completeness, atMost)
}

// addCoverage warns of what history lacks.
func (r *Reliability) addCoverage(coverage history.Coverage) {
	if len(coverage.Gaps) > 0 {
		r.warn(Gaps{Gaps: coverage.Gaps}, PartlyKnown)
	}
	if len(coverage.SilentNodes) > 0 {
		r.warn(SilentNodes{Names: coverage.SilentNodes}, PartlyKnown)
	}
	if len(coverage.FailingNodes) > 0 {
		r.warn(FailingNodes{Names: coverage.FailingNodes}, PartlyKnown)
	}
	if !coverage.AnyKnown {
		r.Completeness = NothingKnown
	}
}
