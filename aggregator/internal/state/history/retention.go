package history

import "time"

// Retention says how long each kind of record is kept once it has ended. It is stored in the database.
type Retention struct {
	Detail    time.Duration
	Rollups   time.Duration
	Incidents time.Duration
	Holds     time.Duration
	// BindHolds is for the holds that the extender takes.
	BindHolds time.Duration
	// GroupLabels are the node labels that rollups are grouped by. They are nil unless some were ever chosen.
	GroupLabels []string

	// CheckedAt is when a leader last read the clock.
	CheckedAt time.Time
	// Gaps are the periods before CheckedAt that no leader saw pass, the latest first.
	Gaps []Gap
	// DroppedBefore is the time up to which detail has been dropped, or zero.
	DroppedBefore time.Time
}

// Gap is downtime, or a jump of the clock. The two look alike, so neither makes a record older.
type Gap struct{ Start, End time.Time }

// Cutoff returns the time before which records are older than an age, not counting the gaps.
func (r *Retention) Cutoff(age time.Duration) time.Time {
	cutoff := r.CheckedAt.Add(-age)
	for _, gap := range r.Gaps {
		if !gap.End.After(cutoff) {
			break
		}
		cutoff = gap.Start.Add(-gap.End.Sub(cutoff))
	}
	return cutoff
}

// OldestDetail returns the time from which detail is whole.
func (r *Retention) OldestDetail() time.Time {
	cutoff := r.Cutoff(r.Detail)
	if r.DroppedBefore.After(cutoff) {
		return r.DroppedBefore
	}
	return cutoff
}

// Settings are the parts of a Retention that users choose. A zero field leaves the stored value as it is.
type Settings struct {
	Detail      time.Duration
	Rollups     time.Duration
	GroupLabels []string
}
