package rollups

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
)

// fakeStore always has one hour due, whose usage cannot be read.
type fakeStore struct {
	Store
	hour time.Time
}

func (f fakeStore) DueHours(context.Context, time.Time, time.Duration, []string) ([]time.Time, error) {
	return []time.Time{f.hour}, nil
}

func (fakeStore) Usage(context.Context, time.Time) (map[string][]capacity.Usage, error) {
	return nil, errors.New("unreadable")
}

func TestFailedHourIsTriedAgainOnlyAfterAPause(t *testing.T) {
	now := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	r := New(clock, cluster.New(clock, time.Minute), fakeStore{hour: now.Add(-2 * time.Hour)}, nil, servicetest.Healthy{})
	for i, wantTried := range []bool{true, false, true} {
		if tried := r.rollDueHours(t.Context()) != nil; tried != wantTried {
			t.Errorf("call %d: tried is %v", i, tried)
		}
		now = now.Add(rollEvery / 2)
	}
}
