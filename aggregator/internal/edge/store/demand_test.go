package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

var (
	fleetPods = capacity.Key{Scope: capacity.ScopeFleet, Resource: "pods"}
	gpusOfML  = capacity.Key{Scope: capacity.ScopeNamespace, Resource: "gpu", Name: "ml"}
)

// addDemand adds a sample in which ml waits for so many GPUs.
func addDemand(t *testing.T, s *Store, hour time.Time, seconds, gpus float64) {
	t.Helper()
	demand := map[capacity.Key]float64{fleetPods: gpus}
	if gpus > 0 {
		demand[gpusOfML] = gpus
	}
	if err := s.AddDemand(t.Context(), hour, seconds, demand); err != nil {
		t.Fatal(err)
	}
}

func TestDemandIsAMeanOverTheSampledTime(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	start := time.Now().Add(-day).Truncate(time.Hour)
	addDemand(t, s, start, 600, 8)
	addDemand(t, s, start, 600, 4)
	addDemand(t, s, start, 1200, 0)
	// The second hour has no sample, and nothing waits in the third.
	addDemand(t, s, start.Add(2*time.Hour), 3600, 0)

	query := capacity.Query{Scope: capacity.ScopeNamespace, Since: start, Until: start.Add(3 * time.Hour), Step: time.Hour}
	want := []capacity.DemandRow{
		{Key: gpusOfML, Start: start, Seconds: 2400, Mean: 3, Peak: 8},
		{Key: gpusOfML, Start: start.Add(2 * time.Hour), Seconds: 3600},
	}
	if diff := cmp.Diff(want, must[[]capacity.DemandRow](t)(s.DemandRollups(t.Context(), query))); diff != "" {
		t.Error(diff)
	}
	query.Step = 3 * time.Hour
	want = []capacity.DemandRow{{Key: gpusOfML, Start: start, Seconds: 6000, Mean: 1.2, Peak: 8}}
	if diff := cmp.Diff(want, must[[]capacity.DemandRow](t)(s.DemandRollups(t.Context(), query))); diff != "" {
		t.Error(diff)
	}
}

func TestDemandIsKeptAsLongAsRollups(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	now := time.Now().Truncate(time.Hour)
	addDemand(t, s, now.Add(-731*day), 60, 1)
	addDemand(t, s, now.Add(-729*day), 60, 2)
	if err := s.Expire(t.Context(), must[*history.Retention](t)(s.Retention(t.Context()))); err != nil {
		t.Fatal(err)
	}
	query := capacity.Query{Scope: capacity.ScopeNamespace, Since: now.Add(-800 * day), Until: now, Step: time.Hour}
	if rows := must[[]capacity.DemandRow](t)(s.DemandRollups(t.Context(), query)); len(rows) != 1 || rows[0].Peak != 2 {
		t.Errorf("got %+v, want only the newer sample", rows)
	}
}
