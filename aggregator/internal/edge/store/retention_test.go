package store

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func TestOnlyTimeThatWasSeenToPassMovesTheCutoff(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	// Postgres's clock is ahead of all of these times, so the aggregator's counts.
	start := time.Now().Add(-1000 * day).Truncate(time.Second)
	for _, step := range []struct {
		what  string
		clock time.Duration
		moved time.Duration
	}{
		{"the first reading", 0, 0},
		{"a minute later", time.Minute, time.Minute},
		{"a jump forward", 400 * day, time.Minute},
		{"a minute after the jump", 400*day + time.Minute, 2 * time.Minute},
		{"the clock is put right", 3 * time.Minute, time.Minute},
		{"a minute after that", 4 * time.Minute, 2 * time.Minute},
	} {
		must[time.Duration](t)(s.CheckClock(t.Context(), start.Add(step.clock)))
		keep := must[*history.Retention](t)(s.Retention(t.Context()))
		if moved := keep.OldestDetail().Sub(start.Add(-30 * day)); moved != step.moved {
			t.Errorf("%s: the cutoff has moved by %v, want %v", step.what, moved, step.moved)
		}
	}
}
