package store

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// changeEntry returns the entry of a change from one state to another.
func changeEntry(t rapid.TB, before *headroomv1.NodeSnapshot, after timed, sequence int) history.Entry {
	from, _ := nodeparts.Split(proto.CloneOf(before))
	to, _ := nodeparts.Split(proto.CloneOf(after.snapshot))
	base, err := nodereport.New(before)
	if err != nil {
		t.Fatal(err)
	}
	received, err := nodereport.Apply(base, nodeparts.Change(from, to))
	if err != nil {
		t.Fatal(err)
	}
	e := history.Entry{Record: model.Record{Name: before.Name, Position: at(1, int64(sequence)), LastSeen: after.since}, Since: after.since}
	edgehistory.SetParts(&e, received)
	return e
}

// rowsOf returns a node's row and every row of its history, as text.
func rowsOf(t rapid.TB, s *Store, node string) (rows []string) {
	const query = `SELECT array_agg(row ORDER BY row) FROM (
		SELECT history::text FROM history WHERE node = $1
		UNION ALL SELECT (to_jsonb(nodes) - 'changed')::text FROM nodes WHERE name = $1) AS rows (row)`
	if err := s.pool.QueryRow(context.Background(), query, node).Scan(&rows); err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestChangesAndSnapshotsGiveEqualHistory(t *testing.T) {
	ofSnapshots := openStore(t, pgtest.URL(t))
	ofChanges := openStore(t, pgtest.URL(t))
	nodes := 0
	seeded.Check(t, func(t *rapid.T) {
		nodes++
		name := fmt.Sprint("n", nodes)
		life := drawLife(t, name)
		for i, state := range life {
			e := entryOf(state, i+1, false)
			want := commit(t, ofSnapshots, e)
			if i > 0 {
				e = changeEntry(t, life[i-1].snapshot, state, i+1)
			}
			if got := commit(t, ofChanges, e); got != want || !got.Current {
				t.Fatalf("state %d: the change gives %v, and the snapshot %v", i, got, want)
			}
		}
		if diff := cmp.Diff(rowsOf(t, ofSnapshots, name), rowsOf(t, ofChanges, name)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestChangeIsStoredOnlyDirectlyAfterItsBase(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	withPod := func(name string) *headroomv1.NodeSnapshot {
		snapshot := sample.Machine{Cores: 4, MemoryGiB: 16}.Snapshot("n")
		sample.Start(snapshot, sample.Pod{Name: name, CPUs: 2, MemoryGiB: 1})
		return snapshot
	}
	next := timed{second(1), withPod("next")}
	if receipt := commit(t, s, changeEntry(t, withPod("first"), next, 2)); receipt.Current {
		t.Error("a change to an unknown node was stored")
	}
	commit(t, s, entryOf(timed{origin, withPod("first")}, 1, false))
	want := rowsOf(t, s, "n")
	afterRestart := changeEntry(t, withPod("first"), next, 2)
	afterRestart.Position.Epoch++
	for name, e := range map[string]history.Entry{
		"a gap":        changeEntry(t, withPod("first"), next, 3),
		"a repeat":     changeEntry(t, withPod("first"), next, 1),
		"another base": changeEntry(t, withPod("other"), next, 2),
		"a restart":    afterRestart,
	} {
		receipt := commit(t, s, e)
		if diff := cmp.Diff(want, rowsOf(t, s, "n")); diff != "" || receipt.Current {
			t.Errorf("%s: got %v, and %s", name, receipt, diff)
		}
	}
}

func TestNodeThatIsDeletedDuringANameClashCanReportAgain(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	save(t, s, state(1, 1, "a", 0, 0))
	execute(t, url, `UPDATE nodes SET name_clash = true, taken_over_at = last_seen`)
	if _, found, err := s.RetireNode(t.Context(), "n", bounds); err != nil || !found {
		t.Fatal(found, err)
	}
	if receipt := save(t, s, state(1, 2, "b", 1, 1)); !receipt.Current || receipt.StandIn == nil {
		t.Errorf("got %+v", receipt)
	}
}
