package nodes

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

type fakeStore struct {
	err     error
	retired map[string]int64
	silent  []string
}

func (f *fakeStore) RetireNodes(_ context.Context, generations map[string]int64, _ history.Bounds) error {
	f.retired = generations
	return f.err
}

func TestDeletedNodeStaysQueuedUntilTheStoreCommitsIt(t *testing.T) {
	c := clusterOf(clock, scenario.Node("a").OnlyReported())
	report := c.Fleet.Sources("a").Report
	if err := c.Fleet.SetReport(report, 7, time.Now()); err != nil {
		t.Fatal(err)
	}
	db := &fakeStore{err: errors.New("away")}
	r := NewRetirer(time.Now, c, db, servicetest.Healthy{}, func() {})
	c.DeleteNode("a")
	if _, err := r.Save(t.Context()); err == nil {
		t.Fatal("the failure was lost")
	}
	*db = fakeStore{}
	if _, err := r.Save(t.Context()); err != nil || db.retired["a"] != 7 {
		t.Fatalf("retired %v, %v", db.retired, err)
	}
	if changed, _ := r.Save(t.Context()); changed {
		t.Error("the node was retired twice")
	}
}

func (f *fakeStore) RetireSilentNodes(_ context.Context, names []string, _ time.Time, _ history.Bounds) error {
	f.silent = names
	return f.err
}

func TestTidyRetiresOnlyStaleNodesThatTheWatchedClusterLacks(t *testing.T) {
	c := clusterOf(clock, scenario.Node("gone").OnlyReported().Stale(), scenario.Node("fresh").OnlyReported(), scenario.Node("kept").Stale())
	c.SetWatchState(cluster.WatchState{Kind: "Nodes", Synced: true})
	db := &fakeStore{}
	r := NewRetirer(clock, c, db, servicetest.Healthy{}, func() {})
	r.Tidy()
	_, err := r.Save(t.Context())
	if diff := cmp.Diff(map[string]int64{"gone": 1}, db.retired); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestSilentNodeIsForgottenOnlyAfterAnotherChanceToReport(t *testing.T) {
	for name, test := range map[string]struct {
		leadFor time.Duration
		fault   error
		want    []string
	}{
		"too soon":              {leadFor: 55 * time.Second},
		"after a minute":        {leadFor: 65 * time.Second, want: []string{"gone"}},
		"while the store fails": {leadFor: 5 * time.Minute, fault: errors.New("away")},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			now := func() time.Time { return scenario.Now.Add(time.Since(start)) }
			c := clusterOf(now, scenario.Node("gone").OnlyReported().Stale(), scenario.Node("fresh").OnlyReported(), scenario.Node("kept").Stale())
			db := &fakeStore{}
			ctx, cancel := context.WithTimeout(t.Context(), test.leadFor)
			defer cancel()
			r := NewRetirer(now, c, db, servicetest.Healthy{}, func() {})
			r.ForgetSilent(ctx, slog.New(slog.DiscardHandler), 30*time.Minute, func() error { return test.fault })
			if diff := cmp.Diff(test.want, db.silent); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}

func TestNodeThatReplaysOldStatesIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		now := func() time.Time { return scenario.Now.Add(time.Since(start)) }
		c := clusterOf(now, scenario.Node("replaying").OnlyReported().Stale())
		db := &fakeStore{}
		ctx, cancel := context.WithCancel(t.Context())
		r := NewRetirer(now, c, db, servicetest.Healthy{}, func() {})
		go r.ForgetSilent(ctx, slog.New(slog.DiscardHandler), 30*time.Minute, func() error { return nil })

		sources := c.Fleet.Sources("replaying")
		for generation := range int64(10) {
			time.Sleep(25 * time.Second)
			if err := c.Fleet.SetReport(sources.Report, generation+2, sources.LastSeen); err != nil {
				t.Error(err)
			}
		}
		cancel()
		synctest.Wait()
		if db.silent != nil {
			t.Errorf("forgot %v", db.silent)
		}
	})
}
