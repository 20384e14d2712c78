package capacity

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Moment returns the rows of a fleet as it is now.
func Moment(ctx context.Context, f placement.Fleet, labels []string) ([]Row, error) {
	return rowsOfMoment(ctx, f, labels, nil)
}

// Steady returns the rows for each hour of a period in which a fleet and its usage do not change.
func Steady(
	ctx context.Context, f placement.Fleet, labels []string, usage map[string][]Usage, start, end time.Time,
) (hourly []Row, _ error) {
	rows, err := rowsOfMoment(ctx, f, labels, usage)
	for hour := start; hour.Before(end); hour = hour.Add(time.Hour) {
		for _, row := range rows {
			row.Start = hour
			row.Seconds = time.Hour.Seconds()
			hourly = append(hourly, row)
		}
	}
	return hourly, err
}

func rowsOfMoment(ctx context.Context, f placement.Fleet, labels []string, usage map[string][]Usage) ([]Row, error) {
	r := &Rollup{End: time.Time{}.Add(time.Second), Labels: labels, Usage: usage}
	r.Add(history.Segment{End: r.End, Fleet: f.Snapshot})
	for node := range f.From("") {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		segment := history.Segment{End: r.End, Fleet: f.Snapshot, Node: node}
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
