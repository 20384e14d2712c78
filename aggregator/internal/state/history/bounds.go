package history

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Bounds has the time limits by which history is recorded and read.
type Bounds struct {
	StaleAfter time.Duration
	// Oldest is the earliest time that detail is kept for.
	Oldest time.Time
}

// FutureLimit returns the latest last-seen time that is accepted, which allows for replicas' clocks to differ. A
// later time was recorded before a clock was set back. Callers replace it with stale, a time at which the node
// counts as stale.
func (b Bounds) FutureLimit(now time.Time) (limit, stale time.Time) {
	now = now.Truncate(time.Microsecond)
	return now.Add(b.StaleAfter / 2), now.Add(-b.StaleAfter - time.Second)
}

// SilentFrom returns the time from which a state is not known to be true, or zero if it was true until the next state.
// at and next are the positions of the two states, heard is when the first was last reported, and end is when the next began.
func (b Bounds) SilentFrom(at, next model.Position, heard, end time.Time) time.Time {
	sameEpoch := next.Epoch == at.Epoch
	if sameEpoch && next.Sequence == at.Sequence+1 {
		// The exporter watched the node all the while, and saw no state in between.
		return time.Time{}
	}
	silent := heard.Add(b.StaleAfter)
	if sameEpoch && next.Sequence > at.Sequence {
		// The exporter skipped a number, so a state in between was lost.
		silent = heard.Add(time.Microsecond)
	}
	if silent.Before(end) {
		return silent
	}
	return time.Time{}
}
