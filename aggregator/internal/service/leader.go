package service

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const (
	leadEvery = time.Second
	// rollEvery is how far rollups lag on a fleet that is quick to roll up. A larger
	// one lags more, so that the running hour takes one part in restRatio of a core.
	rollEvery = 5 * time.Minute
	restRatio = 20
	// assessLiveWithin covers each time that an hour falls due because it has just ended.
	assessLiveWithin = 15 * time.Minute
)

// attend keeps a session with the store until ctx ends, and does the work of one aggregator alone for as long as it leads.
func (s *Service) attend(ctx context.Context, log *slog.Logger, duties []func(context.Context)) {
	duties = append([]func(context.Context){
		func(ctx context.Context) { repeat(ctx, log, "roll up history", leadEvery, (&roller{Service: s}).roll) },
		func(ctx context.Context) {
			repeat(ctx, log, "record the cluster", leadEvery, (&recording{Service: s, whole: true}).record)
		},
		func(ctx context.Context) {
			repeat(ctx, log, "delete old records", tidyEvery, func(ctx context.Context) error { return s.prune(ctx, log) })
		},
		s.forgetSilentNodes(log),
	}, duties...)
	for ctx.Err() == nil {
		err := s.store.Attend(ctx, s.chores.outdate, func(ctx context.Context) {
			s.leading.Store(true)
			defer s.leading.Store(false)
			for ctx.Err() == nil {
				s.runUntilReload(ctx, duties)
			}
		})
		if sleep(ctx, leadEvery) {
			log.Debug("opening a new session with Postgres", "error", err)
		}
	}
}

// runUntilReload runs the leader's duties until ctx ends or the database is found
// replaced. They must then start afresh, since they remember what they have stored.
func (s *Service) runUntilReload(ctx context.Context, duties []func(context.Context)) {
	reloads := s.Reloads()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, duty := range duties {
		running.Go(func() { duty(ctx) })
	}
	for sleep(ctx, leadEvery) {
		if s.Reloads() != reloads {
			return
		}
	}
}

// Leading reports whether this is the one aggregator that rolls up, expires and publishes.
func (s *Service) Leading() bool { return s.leading.Load() }

// repeat logs the first of a run of failures.
func repeat(ctx context.Context, log *slog.Logger, what string, every time.Duration, work func(context.Context) error) {
	for failing := false; ; {
		err := work(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("cannot "+what+"; trying again", "error", err)
		}
		failing = err != nil
		if !sleep(ctx, every) {
			return
		}
	}
}

// roller is one leader's rolling up.
type roller struct {
	*Service
	// rested is when the running hour may next be rolled up.
	rested time.Time
	// failed has when each hour that could not be rolled up is next tried.
	failed sync.Map
}

func (r *roller) roll(ctx context.Context) error {
	hours, err := r.store.DueHours(ctx, r.bounds().Oldest, rollEvery, r.GroupLabels())
	for asked := time.Now(); err == nil && len(hours) > 0 && time.Since(asked) < rollEvery; hours = hours[1:] {
		hour := hours[0]
		began := time.Now()
		running := began.Before(hour.Add(time.Hour))
		if retry, failed := r.failed.Load(hour.Unix()); running && began.Before(r.rested) || failed && began.Before(retry.(time.Time)) {
			continue
		}
		err = r.rollHour(ctx, hour)
		if err != nil {
			r.failed.Store(hour.Unix(), time.Now().Add(rollEvery))
		} else {
			r.failed.Delete(hour.Unix())
			if running {
				r.rested = time.Now().Add(restRatio * time.Since(began))
			}
		}
	}
	return err
}

func (s *Service) rollHour(ctx context.Context, hour time.Time) error {
	r := &capacity.Rollup{Start: hour, End: hour.Add(time.Hour), Labels: s.GroupLabels()}
	if now := time.Now().Truncate(time.Microsecond); now.Before(r.End) {
		r.End = now
	}
	if !r.Start.Before(r.End) {
		return s.store.SaveRollups(ctx, hour, nil)
	}
	var err error
	r.Usage, err = s.store.Usage(ctx, hour)
	if err != nil {
		return err
	}
	// While the fleet in memory can stand for that of the end, no second one is built.
	recent := time.Since(r.End) < assessLiveWithin && s.Now().Partial == nil
	if recent {
		if err := r.Assess(ctx, s.Now()); err != nil {
			return err
		}
	}
	end, err := s.replay(ctx, "", history.Replay{Start: r.Start, End: r.End, Each: r.Add, Forgetful: recent})
	if err == nil && !recent {
		err = r.Assess(ctx, end.Now())
	}
	if err != nil {
		return err
	}
	return s.store.SaveRollups(ctx, hour, r.Rows())
}
