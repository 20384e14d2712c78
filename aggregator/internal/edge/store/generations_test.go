package store

import (
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func TestOutdatedAdviceLosesAlsoAfterPruning(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	replica := cache.New()
	var cursor model.Cursor
	catchUp := func() cache.Snapshot {
		changes := must[model.Changes](t)(s.Changes(t.Context(), cursor, model.NodeTaker{}))
		cursor = changes.Cursor
		replica.SetHolds(changes)
		return replica.Snapshot()
	}
	take := func(view cache.Snapshot) error {
		member := model.Member{Node: "n", Name: "p", Pod: workload.NewPod("", podspec.Parse(sample.Pod{CPUs: 1, MemoryGiB: 1}.Spec()))}
		plan := model.NewPlan("h", false, []model.Member{member})
		_, err := s.TakeHold(t.Context(), holds.Proposal{Plan: plan}, view.Generation)
		return err
	}
	var outdated []cache.Snapshot
	wantAllToLose := func(when string) {
		t.Helper()
		for i, view := range outdated {
			if err := take(view); !errors.Is(err, model.ErrRaced) {
				t.Fatalf("%s, the advice from before hold %d got %v", when, i, err)
			}
		}
	}
	for range 3 {
		for range 2 {
			view := catchUp()
			if err := take(view); err != nil {
				t.Fatalf("current advice got %v", err)
			}
			must[*holds.Record](t)(s.ReleaseHold(t.Context(), "h", ""))
			outdated = append(outdated, view)
			wantAllToLose("after a hold")
		}
		catchUp()
		if err := s.Prune(t.Context(), &history.Retention{CheckedAt: time.Now()}); err != nil {
			t.Fatal(err)
		}
		var rows int
		if err := s.pool.QueryRow(t.Context(), `SELECT count(*) FROM generations WHERE scope = 'node/n'`).Scan(&rows); err != nil || rows != 0 {
			t.Fatalf("after pruning, the node has %d rows: %v", rows, err)
		}
		wantAllToLose("after pruning")
	}
}
