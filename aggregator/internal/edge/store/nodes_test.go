package store

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

var quiet = slog.New(slog.DiscardHandler)

func openStore(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

var (
	origin = time.Now().Add(-6 * time.Hour).Truncate(time.Hour)
	bounds = history.Bounds{StaleAfter: time.Minute, Oldest: origin.Add(-day)}
)

func second(n int) time.Time { return origin.Add(time.Duration(n) * time.Second) }

// labelledNode is a stored node whose snapshot has only its name and one label.
type labelledNode struct {
	model.Record
	Label string
}

func state(epoch, sequence int64, label string, observed, seen int) labelledNode {
	return labelledNode{model.Record{Name: "n", Position: at(epoch, sequence), ObservedAt: second(observed), LastSeen: second(seen)}, label}
}

func save(t *testing.T, s *Store, n labelledNode) model.Receipt {
	t.Helper()
	e := history.Entry{Record: n.Record, Since: n.LastSeen}
	snapshot := &headroomv1.NodeSnapshot{Name: n.Name, Labels: map[string]string{"label": n.Label}}
	edgehistory.SetParts(&e, must[nodereport.Received](t)(nodereport.Check(snapshot)))
	return commit(t, s, e)
}

func commit(t rapid.TB, s *Store, e history.Entry) model.Receipt {
	t.Helper()
	receipts, err := s.Commit(context.Background(), []history.Entry{e}, bounds)
	if err != nil {
		t.Error(err)
		return model.Receipt{}
	}
	return receipts[0]
}

func loadEach(t rapid.TB, s *Store, each func(model.Record, *model.Report)) {
	t.Helper()
	all := model.NodeTaker{
		Wants: func(model.Record) bool { return true },
		Known: func(string) *model.Report { return nil },
		Take: func(n model.Record, report *model.Report, unreadable error) {
			if unreadable != nil {
				t.Error(unreadable)
			}
			if report == nil {
				report = &model.Report{}
			}
			each(n, report)
		},
	}
	if _, err := s.Changes(context.Background(), model.Cursor{}, all); err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, s *Store) map[string]labelledNode {
	t.Helper()
	nodes := map[string]labelledNode{}
	loadEach(t, s, func(n model.Record, report *model.Report) {
		nodes[n.Name] = labelledNode{n, report.Object.Labels["label"]}
	})
	return nodes
}

func TestOnlyALaterSnapshotReplaces(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	for _, step := range []struct {
		name         string
		report, want labelledNode
		current      bool
		generation   int64
	}{
		{"first", state(2, 5, "a", 1, 1), state(2, 5, "a", 1, 1), true, 1},
		{"repeated", state(2, 5, "a", 2, 2), state(2, 5, "a", 1, 2), true, 1},
		{"another at the same position", state(2, 5, "b", 3, 3), state(2, 5, "a", 1, 2), false, 1},
		{"older sequence", state(2, 4, "b", 4, 4), state(2, 5, "a", 1, 2), false, 1},
		{"older epoch", state(1, 9, "b", 5, 5), state(2, 5, "a", 1, 2), false, 1},
		{"later sequence, by a clock that went back", state(2, 6, "c", 0, 6), state(2, 6, "c", 0, 6), true, 2},
		{"later epoch", state(1<<60, 1, "", 7, 7), state(1<<60, 1, "", 7, 7), true, 3},
	} {
		if got, want := save(t, s, step.report), (model.Receipt{Current: step.current, Position: step.want.Position, Generation: step.generation}); got != want {
			t.Errorf("%s: got %v, want %v", step.name, got, want)
		}
		step.want.Generation = step.generation
		if diff := cmp.Diff(step.want, load(t, s)["n"]); diff != "" {
			t.Errorf("%s: %s", step.name, diff)
		}
	}
}

func TestHeartbeat(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	stored := at(1, 2)
	save(t, s, state(1, 2, "a", 0, 0))
	for i, step := range []struct {
		node     string
		at       model.Position
		want     model.Receipt
		lastSeen int
	}{
		{"n", stored, model.Receipt{Current: true, Position: stored, Generation: 1}, 1},
		{"n", at(1, 1), model.Receipt{Current: false, Position: stored, Generation: 1}, 1},
		{"n", at(1, 3), model.Receipt{Current: false, Position: stored, Generation: 1}, 1},
		{"other", stored, model.Receipt{}, 1},
		{"n", stored, model.Receipt{Current: true, Position: stored, Generation: 1}, 5},
	} {
		got := commit(t, s, history.Entry{Record: model.Record{Name: step.node, Position: step.at, LastSeen: second(i + 1)}})
		if nodes := load(t, s); got != step.want || len(nodes) != 1 || !nodes["n"].LastSeen.Equal(second(step.lastSeen)) {
			t.Errorf("step %d: got %v, and stored %v", i, got, nodes)
		}
	}
}

func TestRacingAggregatorsKeepTheLatest(t *testing.T) {
	const writers, states = 6, 30
	url := pgtest.URL(t)
	stores := []*Store{openStore(t, url), openStore(t, url)}
	var mu sync.Mutex
	accepted := map[int64]labelledNode{} // by generation
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for i := range states {
				// Writers disagree about each position's state, and sometimes go back.
				n := state(1, int64(i), fmt.Sprint(writer), 0, 0)
				if i < states-1 {
					n.Position.Sequence -= random.Int64N(3)
				}
				receipt := save(t, stores[writer%2], n)
				if receipt.Position.Sequence < n.Position.Sequence {
					t.Errorf("after %v the store holds %v", n.Position, receipt.Position)
				}
				mu.Lock()
				if earlier, taken := accepted[receipt.Generation]; receipt.Current && taken && !cmp.Equal(earlier, n) {
					t.Errorf("generation %d is both %v and %v", receipt.Generation, earlier, n)
				} else if receipt.Current {
					accepted[receipt.Generation] = n
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	last := load(t, stores[0])["n"]
	if last.Position.Sequence != states-1 || last.Generation != int64(len(accepted)) || last.Label != accepted[last.Generation].Label {
		t.Errorf("stored %v after %d generations", last, len(accepted))
	}
	for generation := int64(2); generation <= last.Generation; generation++ {
		if accepted[generation].Position.Sequence <= accepted[generation-1].Position.Sequence {
			t.Errorf("generation %d is no later than the one before", generation)
		}
	}
}

func TestNodesOutliveTheStore(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	want := map[string]string{"a": "1", "b": "2", "'; DROP TABLE nodes; -- é": "3"}
	for name, label := range want {
		save(t, s, labelledNode{model.Record{Name: name}, label})
	}
	large := &headroomv1.NodeSnapshot{Name: "large", Sources: []*headroomv1.Source{{Message: strings.Repeat("x", model.MaxSnapshotBytes-1024)}}}
	commit(t, s, entryOf(timed{origin, large}, 1, false))
	s.Close()
	if s.Ping(t.Context()) == nil {
		t.Error("a closed store answers")
	}

	s = openStore(t, url)
	got := load(t, s)
	if !proto.Equal(snapshotAt(t, s, "large", origin), large) {
		t.Error("the largest snapshot came back changed")
	}
	for name, label := range want {
		if got[name].Label != label {
			t.Errorf("node %q came back changed", name)
		}
	}
}

func TestStoreReconnects(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	execute(t, url, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	// Each dead connection in the pool may fail one call.
	for range s.pool.Stat().TotalConns() {
		_ = s.Ping(t.Context())
	}
	if !save(t, s, state(1, 1, "a", 0, 0)).Current {
		t.Error("the snapshot was not stored")
	}
}

func at(epoch, sequence int64) model.Position {
	return model.Position{Epoch: epoch, Sequence: sequence}
}
