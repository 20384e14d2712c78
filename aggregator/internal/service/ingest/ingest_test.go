package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// fakeStore gives every report the same receipt, and refuses each transaction that has the node "bad".
// It is the replica and the health too.
type fakeStore struct {
	fleet   *cache.Cache
	receipt model.Receipt
	away    error

	batches  [][]string
	catchUps int
}

func (f *fakeStore) Commit(_ context.Context, entries []history.Entry, _ history.Bounds) ([]model.Receipt, error) {
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	f.batches = append(f.batches, names)
	if slices.Contains(names, "bad") {
		return nil, errors.New("refused")
	}
	return slices.Repeat([]model.Receipt{f.receipt}, len(entries)), nil
}

func (f *fakeStore) SetReport(report *model.Report, generation int64, seen time.Time) error {
	return f.fleet.Batch().SetReport(report, generation, seen)
}

func (f *fakeStore) CatchUp(context.Context) error {
	f.catchUps++
	return nil
}

func (f *fakeStore) CheckStore() error         { return f.away }
func (f *fakeStore) PublishReports()           { f.fleet.Publish() }
func (*fakeStore) Ping(context.Context) error  { return nil }
func (*fakeStore) NoteCommit(error)            {}
func (*fakeStore) WithoutReload(commit func()) { commit() }

func newService(db *fakeStore) *Service {
	return New(time.Now, db.fleet, db, db, db, servicetest.Healthy{})
}

var (
	began    = scenario.Now.Add(time.Second)
	received = scenario.Now.Add(time.Minute)
)

func position(sequence int64) model.Position { return model.Position{Epoch: 1, Sequence: sequence} }

func entryOf(node string) history.Entry {
	return history.Entry{Record: model.Record{Name: node, Position: position(5), LastSeen: received}, Since: began}
}

func TestOutcomeOfAReport(t *testing.T) {
	// Before each report, the fleet has generation 1 of the node, last seen at scenario.Now.
	type state struct {
		Generation int64
		LastSeen   time.Time
	}
	unchanged := state{1, scenario.Now}
	for name, test := range map[string]struct {
		heartbeat, replayed bool
		receipt             model.Receipt
		want                Outcome
		wantState           state
	}{
		"a new state": {
			receipt: model.Receipt{Current: true, Position: position(5), Generation: 2},
			want:    Current, wantState: state{2, received},
		},
		"an older state": {
			receipt: model.Receipt{Position: position(6), Generation: 1},
			want:    Superseded, wantState: unchanged,
		},
		"a replayed state that is the latest": {
			replayed: true, receipt: model.Receipt{Current: true, Position: position(5), Generation: 2},
			want: Recorded, wantState: state{2, began},
		},
		"a replayed state that the fleet has": {
			replayed: true, receipt: model.Receipt{Current: true, Position: position(5), Generation: 1},
			want: Recorded, wantState: unchanged,
		},
		"a heartbeat": {
			heartbeat: true, receipt: model.Receipt{Current: true, Position: position(5), Generation: 1},
			want: Current, wantState: state{1, received},
		},
		"a heartbeat for an older state": {
			heartbeat: true, receipt: model.Receipt{Position: position(6), Generation: 1},
			want: Superseded, wantState: unchanged,
		},
		"a heartbeat for a state that the fleet lacks": {
			heartbeat: true, receipt: model.Receipt{Current: true, Position: position(5), Generation: 2},
			want: SnapshotNeeded, wantState: unchanged,
		},
		"a heartbeat for a node that the store lacks": {heartbeat: true, want: SnapshotNeeded, wantState: unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			db := &fakeStore{fleet: scenario.Fleet(scenario.Node("a").OnlyReported()), receipt: test.receipt}
			s := newService(db)
			go s.Run(t.Context())
			entry := entryOf("a")
			entry.Replayed = test.replayed
			report := db.fleet.Sources("a").Report
			if test.heartbeat {
				report = nil
			}
			got, err := s.Submit(t.Context(), entry, report)
			if err != nil {
				t.Fatal(err)
			}
			want := Result{Outcome: test.want, Position: test.receipt.Position, HasPosition: test.receipt.Generation > 0}
			node := db.fleet.Snapshot().Get("a")
			if diff := cmp.Diff(want, got) + cmp.Diff(test.wantState, state{node.Generation, node.LastSeen}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFleetCatchesUpWhenItIsAheadOfTheStore(t *testing.T) {
	db := &fakeStore{fleet: scenario.Fleet(scenario.Node("a").OnlyReported()), receipt: model.Receipt{Current: true, Generation: 2}}
	report := db.fleet.Sources("a").Report
	if err := db.fleet.SetReport(report, 9, scenario.Now); err != nil {
		t.Fatal(err)
	}
	s := newService(db)
	go s.Run(t.Context())
	if _, err := s.Submit(t.Context(), entryOf("a"), report); err != nil || db.catchUps != 1 {
		t.Errorf("got %d catch-ups, %v", db.catchUps, err)
	}
}

func TestDeletedNodeIsAcknowledgedWithoutACommit(t *testing.T) {
	db := &fakeStore{fleet: scenario.Fleet(scenario.Node("a"))}
	db.fleet.DeleteNode("a", scenario.Now)
	got, err := newService(db).Submit(t.Context(), entryOf("a"), nil)
	if diff := cmp.Diff(Result{Outcome: Current, Position: position(5), HasPosition: true}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestRefusedReports(t *testing.T) {
	for want, db := range map[error]*fakeStore{
		service.ErrUnavailable: {fleet: cache.New(), away: service.ErrUnavailable},
		service.ErrInvalid:     {fleet: cache.New(), receipt: model.Receipt{EpochTooHigh: true}},
	} {
		s := newService(db)
		go s.Run(t.Context())
		if _, err := s.Submit(t.Context(), entryOf("a"), nil); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestFullQueueRefusesAtOnce(t *testing.T) {
	s := newService(&fakeStore{fleet: cache.New()})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range maxQueued {
		if _, err := s.Submit(ended, entryOf("a"), nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	if _, err := s.Submit(t.Context(), entryOf("a"), nil); !errors.Is(err, service.ErrOverloaded) {
		t.Errorf("got %v", err)
	}
}

func TestBatches(t *testing.T) {
	for name, test := range map[string]struct {
		nodes []string
		want  [][]string
	}{
		"a node is in a batch only once": {
			nodes: []string{"a", "b", "a", "c"},
			want:  [][]string{{"a", "b"}, {"a", "c"}},
		},
		"a refused report does not fail the others": {
			nodes: []string{"a", "bad", "c"},
			want:  [][]string{{"a", "bad", "c"}, {"a"}, {"bad", "c"}, {"bad"}, {"c"}},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := &fakeStore{fleet: cache.New()}
			s := newService(db)
			var submitting sync.WaitGroup
			for _, node := range test.nodes {
				submitting.Go(func() {
					want := map[string]error{"bad": service.ErrUnavailable}[node]
					if _, err := s.Submit(t.Context(), entryOf(node), nil); !errors.Is(err, want) {
						t.Errorf("%s: node %s got %v, want %v", name, node, err, want)
					}
				})
				synctest.Wait()
			}
			go s.Run(t.Context())
			submitting.Wait()
			if diff := cmp.Diff(test.want, db.batches); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}
