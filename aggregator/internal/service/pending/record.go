package pending

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/work"
)

const (
	sampleEvery = time.Minute
	// restRatio keeps sampling to about one part in so many of a core, however much work waits.
	restRatio = 20
)

// Store keeps the hourly demand of waiting work.
type Store interface {
	// AddDemand adds a sample that stands for so many seconds of an hour.
	AddDemand(ctx context.Context, hour time.Time, seconds float64, demand map[capacity.Key]float64) error
}

// RecordDemand samples the waiting demand into history until ctx ends. Only the leader calls it.
// Each sample stands for the time since the one before it was due, so a sample that is skipped leaves a gap.
func (s *Service) RecordDemand(ctx context.Context, store Store, log *slog.Logger) {
	failing := false
	previous := time.Now()
	for pause := time.Second; work.Sleep(ctx, pause); {
		began := time.Now()
		err := s.recordSample(ctx, store, began, began.Sub(previous))
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("cannot record the demand of pending work; trying again", "error", err)
		}
		failing = err != nil
		previous = began
		pause = max(min(2*pause, sampleEvery), restRatio*time.Since(began))
	}
}

// recordSample adds the present demand to each hour of a span that has just ended. It adds nothing while some work may be unknown.
func (s *Service) recordSample(ctx context.Context, store Store, end time.Time, span time.Duration) error {
	if !s.cluster.KnowsPods() || !s.cluster.IsCurrent() {
		return nil
	}
	list, err := s.List(ctx, "")
	if err != nil || !list.Complete() {
		return err
	}
	demand := list.Summarize().Demand
	for start := end.Add(-span); start.Before(end); {
		hour := start.Truncate(time.Hour)
		within := min(end.Sub(start), hour.Add(time.Hour).Sub(start))
		if err := store.AddDemand(ctx, hour, within.Seconds(), demand); err != nil {
			return err
		}
		start = start.Add(within)
	}
	return nil
}
