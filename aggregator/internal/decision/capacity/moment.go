package capacity

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Moment returns the rows of a fleet as it is now.
func Moment(ctx context.Context, f placement.Fleet, labels []string) ([]Row, error) {
	r := &Rollup{End: time.Time{}.Add(time.Second), Labels: labels}
	return r.Steady(ctx, f)
}

// MomentHours returns the Hours of one hour in which a fleet stays as it is now.
func MomentHours(ctx context.Context, f placement.Fleet, teamLabels []string) (Hours, error) {
	r := &Rollup{End: time.Time{}.Add(time.Hour), TeamLabels: teamLabels}
	if _, err := r.Steady(ctx, f); err != nil {
		return Hours{}, err
	}
	return r.Hours(), nil
}

// Steady returns the rows of a rollup in whose period a fleet does not change.
func (r *Rollup) Steady(ctx context.Context, f placement.Fleet) ([]Row, error) {
	r.Add(history.Segment{Start: r.Start, End: r.End, Fleet: f.Snapshot})
	for node := range f.From("") {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		segment := history.Segment{Start: r.Start, End: r.End, Fleet: f.Snapshot, Node: node}
		if node.StaleAt(f.StaleBefore) {
			segment.Silent = r.End
		}
		r.Add(segment)
	}
	if err := r.Assess(ctx, f); err != nil {
		return nil, err
	}
	return r.Rows(), nil
}
