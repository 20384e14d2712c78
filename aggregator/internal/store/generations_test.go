package store

import (
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/history"
	"github.com/headroom/headroom/aggregator/internal/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/sample"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestOutdatedAdviceLosesAlsoAfterPruning(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	var replica fleet.Fleet
	var cursor fleet.Cursor
	catchUp := func() fleet.View {
		changes := must[fleet.Changes](t)(s.Changes(t.Context(), cursor, fleet.NodeTaker{}))
		cursor = changes.Cursor
		replica.SetHolds(changes)
		return replica.View()
	}
	take := func(view fleet.View) error {
		member := fleet.Member{Node: "n", Name: "p", Pod: workload.Resident("", sample.Pod{CPUs: 1, MemoryGiB: 1}.Spec())}
		plan := fleet.NewPlan("h", false, []fleet.Member{member})
		_, err := s.TakeHold(t.Context(), plan, fleet.HoldRecord{Hold: &headroomv1.Hold{}}, view.Generation)
		return err
	}
	var outdated []fleet.View
	wantAllToLose := func(when string) {
		t.Helper()
		for i, view := range outdated {
			if err := take(view); !errors.Is(err, fleet.ErrRaced) {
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
			must[*fleet.HoldRecord](t)(s.ReleaseHold(t.Context(), "h", ""))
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
