// Package rollups sums up the fleet's history hour by hour, for series and reports.
package rollups

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const (
	checkEvery = time.Second
	// rollEvery is how far rollups lag on a fleet that is quick to roll up. A larger
	// one lags more, so that the running hour takes one part in restRatio of a core.
	rollEvery = 5 * time.Minute
	restRatio = 20
	// assessLiveWithin covers each time that an hour falls due because it has just ended.
	assessLiveWithin = 15 * time.Minute
)

// Store keeps the hourly rollups.
type Store interface {
	DueHours(ctx context.Context, oldest time.Time, every time.Duration, labels []string) ([]time.Time, error)
	Usage(ctx context.Context, hour time.Time) (map[string][]capacity.Usage, error)
	DeviceUsage(ctx context.Context, hour time.Time) (map[string][]capacity.DevicePeriod, error)
	SaveHours(ctx context.Context, hours capacity.Hours, starts ...time.Time) error
	SaveRollups(ctx context.Context, hour time.Time, rows []capacity.Row) error
}

// History replays the stored history.
type History interface {
	Replay(ctx context.Context, r history.Replay) (*cluster.Cluster, error)
}

// Retention says how far back history is kept, and which labels rollups are grouped by.
type Retention interface {
	Bounds() history.Bounds
	GroupLabels() []string
}

// Roller belongs to one term of a leader. One goroutine uses it.
type Roller struct {
	now       func() time.Time
	cluster   *cluster.Cluster
	store     Store
	history   History
	retention Retention

	// nextRunningHour is when the running hour may next be rolled up.
	nextRunningHour time.Time
	// retryAt has when each hour that could not be rolled up is next tried, by the hour's Unix time.
	retryAt map[int64]time.Time
}

// New returns a roller that has yet to run.
func New(now func() time.Time, c *cluster.Cluster, store Store, replayer History, retention Retention) *Roller {
	return &Roller{
		now:       now,
		cluster:   c,
		store:     store,
		history:   replayer,
		retention: retention,
		retryAt:   map[int64]time.Time{},
	}
}

// Run rolls up the hours that fall due until ctx ends.
func (r *Roller) Run(ctx context.Context, log *slog.Logger) {
	work.Repeat(ctx, log, "roll up history", checkEvery, r.rollDueHours)
}

// rollDueHours stops at the first failure, or once its list of hours is older than rollEvery.
func (r *Roller) rollDueHours(ctx context.Context) error {
	hours, err := r.store.DueHours(ctx, r.retention.Bounds().Oldest, rollEvery, r.retention.GroupLabels())
	if err != nil {
		return err
	}
	listed := r.now()
	for _, hour := range hours {
		began := r.now()
		if began.Sub(listed) >= rollEvery {
			return nil
		}
		running := began.Before(hour.Add(time.Hour))
		tooSoon := running && began.Before(r.nextRunningHour)
		if tooSoon || began.Before(r.retryAt[hour.Unix()]) {
			continue
		}
		if err := r.rollHour(ctx, hour); err != nil {
			r.retryAt[hour.Unix()] = r.now().Add(rollEvery)
			return err
		}
		delete(r.retryAt, hour.Unix())
		if running {
			r.nextRunningHour = r.now().Add(restRatio * r.now().Sub(began))
		}
	}
	return nil
}

func (r *Roller) rollHour(ctx context.Context, hour time.Time) error {
	rollup := &capacity.Rollup{Start: hour, End: hour.Add(time.Hour), Labels: r.retention.GroupLabels()}
	now := r.now().Truncate(time.Microsecond)
	if now.Before(rollup.End) {
		rollup.End = now
	}
	if !rollup.Start.Before(rollup.End) {
		return r.store.SaveRollups(ctx, hour, nil)
	}
	var err error
	rollup.Usage, err = r.store.Usage(ctx, hour)
	if err != nil {
		return err
	}
	rollup.DeviceUsage, err = r.store.DeviceUsage(ctx, hour)
	if err != nil {
		return err
	}
	rollup.TeamLabels = capacity.TeamLabels(rollup.Labels)

	// No second fleet is built while the fleet in memory can stand for the fleet at the end of the hour.
	recent := r.now().Sub(rollup.End) < assessLiveWithin && r.cluster.Now().Partial == nil
	if recent {
		if err := rollup.Assess(ctx, r.cluster.Now()); err != nil {
			return err
		}
	}
	end, err := r.history.Replay(ctx, history.Replay{Start: rollup.Start, End: rollup.End, Each: rollup.Add, SegmentsOnly: recent})
	if err == nil && !recent {
		err = rollup.Assess(ctx, end.Now())
	}
	if err != nil {
		return err
	}

	// SaveRollups comes last, since the hour is no longer due after it.
	rows := rollup.Rows()
	if err := r.store.SaveHours(ctx, rollup.Hours(), hour); err != nil {
		return err
	}
	return r.store.SaveRollups(ctx, hour, rows)
}
