package past

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// fakeStore has an empty history that begins at a time.
type fakeStore struct {
	Store
	earliest time.Time
}

func (f fakeStore) Earliest(context.Context) (time.Time, error) { return f.earliest, nil }

func (fakeStore) LoadDefinitions(context.Context, time.Time, func(*model.Definition, error)) error {
	return nil
}

func (fakeStore) Intervals(context.Context, time.Time, time.Time, string, time.Duration, func(string, []*history.Interval) error) error {
	return nil
}

func TestPastClusterHasItsClockStoppedWithinHistory(t *testing.T) {
	now := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	db := fakeStore{earliest: now.Add(-2 * time.Hour)}
	s := New(clock, cluster.New(clock, time.Minute), db, servicetest.Healthy{}, servicetest.Healthy{}, nil)
	then, err := s.At(t.Context(), "1h ago", "")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := then.Now().StaleBefore, now.Add(-time.Hour-time.Minute); !got.Equal(want) {
		t.Errorf("nodes are stale before %v, want %v", got, want)
	}
	for text, want := range map[string]error{"3h ago": service.ErrRefused, "2020-01-02T00:00:00Z": service.ErrInvalid} {
		if _, err := s.At(t.Context(), text, ""); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}
