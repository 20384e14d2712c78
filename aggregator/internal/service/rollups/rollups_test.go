package rollups

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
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

// steadyHistory has one node with 16 CPUs that never changes, and one hour due.
type steadyHistory struct {
	hour    time.Time
	replays []history.Replay
	// cpus has the fleet's CPUs in each saved rollup.
	cpus []savedCPUs
}

type savedCPUs struct{ Seconds, Capacity, Assessed float64 }

func oneNodeCluster() *cluster.Cluster {
	c := cluster.New(func() time.Time { return scenario.Now }, time.Minute)
	scenario.Node("a").AddTo(c.Fleet.Writer)
	return c
}

func (h *steadyHistory) DueHours(context.Context, time.Time, time.Duration, []string) ([]time.Time, error) {
	return []time.Time{h.hour}, nil
}

func (*steadyHistory) Usage(context.Context, time.Time) (map[string][]capacity.Usage, error) {
	return nil, nil
}

func (h *steadyHistory) SaveRollups(_ context.Context, _ time.Time, rows []capacity.Row) error {
	saved := savedCPUs{}
	for _, row := range rows {
		if row.Scope == capacity.ScopeFleet && row.Resource == amount.CPU {
			saved = savedCPUs{row.Seconds, row.Figures[capacity.Capacity], row.Figures[capacity.Assessed]}
		}
	}
	h.cpus = append(h.cpus, saved)
	return nil
}

func (h *steadyHistory) Replay(_ context.Context, request history.Replay) (*cluster.Cluster, error) {
	then := oneNodeCluster()
	fleet := then.Fleet.Snapshot()
	request.Each(history.Segment{Start: request.Start, End: request.End, Fleet: fleet, Node: fleet.Get("a")})
	request.Each = nil
	h.replays = append(h.replays, request)
	return then, nil
}

func TestRollingUpAnHour(t *testing.T) {
	hour := scenario.Now
	end := hour.Add(time.Hour)
	for name, test := range map[string]struct {
		now     time.Time
		replays []history.Replay
		want    savedCPUs
	}{
		"the hour has not begun": {now: hour},
		"the running hour ends now": {
			now:     hour.Add(30 * time.Minute),
			replays: []history.Replay{{Start: hour, End: hour.Add(30 * time.Minute), SegmentsOnly: true}},
			want:    savedCPUs{1800, 16, 1},
		},
		"the live fleet stands for a recent hour": {
			now:     end.Add(14 * time.Minute),
			replays: []history.Replay{{Start: hour, End: end, SegmentsOnly: true}},
			want:    savedCPUs{3600, 16, 1},
		},
		"an old hour needs its own fleet": {
			now:     end.Add(15 * time.Minute),
			replays: []history.Replay{{Start: hour, End: end}},
			want:    savedCPUs{3600, 16, 1},
		},
	} {
		db := &steadyHistory{hour: hour}
		r := New(func() time.Time { return test.now }, oneNodeCluster(), db, db, servicetest.Healthy{})
		err := r.rollDueHours(t.Context())
		if diff := cmp.Diff(test.replays, db.replays) + cmp.Diff([]savedCPUs{test.want}, db.cpus); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func (*steadyHistory) DeviceUsage(context.Context, time.Time) (map[string][]capacity.DevicePeriod, error) {
	return nil, nil
}

func (*steadyHistory) SaveHours(context.Context, capacity.Hours, ...time.Time) error { return nil }
