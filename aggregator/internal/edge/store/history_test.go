package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type timed struct {
	since    time.Time
	snapshot *headroomv1.NodeSnapshot
}

// drawLife returns a node's states. Pods come back under their old names, so that equal parts recur.
func drawLife(t *rapid.T, name string) (life []timed) {
	s := sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 1, Labels: map[string]string{}}.Snapshot(name)
	now := origin
	for range rapid.IntRange(1, 8).Draw(t, "states") {
		pod := fmt.Sprint("p", rapid.IntRange(0, 2).Draw(t, "pod"))
		switch at := slices.IndexFunc(s.Pods, func(p *headroomv1.Pod) bool { return p.Name == pod }); {
		case rapid.IntRange(0, 3).Draw(t, "relabel") == 0:
			s.Labels["l"] = pod
		case at >= 0:
			simulate.Stop(s, at)
		default:
			sample.Start(s, sample.Pod{Namespace: "n", Name: pod, CPUs: 2, MemoryGiB: 1, GPUs: len(s.Pods) % 2})
		}
		now = now.Add(rapid.SampledFrom([]time.Duration{time.Microsecond, time.Second, 30 * time.Minute}).Draw(t, "wait"))
		slices.SortFunc(s.Pods, func(a, b *headroomv1.Pod) int { return strings.Compare(a.Name, b.Name) })
		life = append(life, timed{now, proto.CloneOf(s)})
	}
	return life
}

func entryOf(state timed, sequence int, replayed bool) history.Entry {
	e := history.Entry{
		Record:   model.Record{Name: state.snapshot.Name, Position: at(1, int64(sequence)), LastSeen: state.since},
		Since:    state.since,
		Replayed: replayed,
	}
	received, _ := nodereport.Check(proto.CloneOf(state.snapshot)) // These tests have only valid snapshots.
	edgehistory.SetParts(&e, received)
	return e
}

func snapshotAt(t rapid.TB, s *Store, name string, at time.Time) (snapshot *headroomv1.NodeSnapshot) {
	if err := s.Intervals(context.Background(), at, at, name, time.Minute, func(_ string, intervals []*history.Interval) (err error) {
		var parts []history.Part
		for _, interval := range intervals {
			parts = append(parts, interval.Part)
		}
		snapshot, err = nodeparts.Join(edgehistory.SnapshotParts(parts), proto.Unmarshal)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func TestPastEqualsTheSnapshotsHoweverLateTheyCame(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	conn := dial(t, url)
	nodes := 0
	rows := func(t *rapid.T, node string) (text string) {
		if err := conn.QueryRow(t.Context(), `SELECT coalesce(string_agg(concat_ws(' ', pod, cpus, started_at, ended_at), ', ' ORDER BY started_at, pod), '') FROM allocations WHERE node = $1`,
			node).Scan(&text); err != nil {
			t.Fatal(err)
		}
		return text
	}
	seeded.Check(t, func(t *rapid.T) {
		nodes++
		name := fmt.Sprint("late", nodes)
		life := drawLife(t, name)
		order := make([]int, len(life))
		for i := range order {
			order[i] = i
		}
		for _, i := range rapid.Permutation(append(order, order[:len(order)/2]...)).Draw(t, "order") {
			commit(t, s, entryOf(life[i], i+1, true))
		}
		var before *headroomv1.NodeSnapshot
		for i, state := range life {
			if diff := cmp.Diff(before, snapshotAt(t, s, name, state.since.Add(-time.Microsecond)), protocmp.Transform()); diff != "" {
				t.Fatalf("just before state %d: %s", i, diff)
			}
			if diff := cmp.Diff(state.snapshot, snapshotAt(t, s, name, state.since), protocmp.Transform()); diff != "" {
				t.Fatalf("at state %d: %s", i, diff)
			}
			before = state.snapshot
			state.snapshot = proto.CloneOf(state.snapshot)
			state.snapshot.Name = "timely" + name
			commit(t, s, entryOf(state, i+1, false))
		}
		if late, timely := rows(t, name), rows(t, "timely"+name); late != timely {
			t.Fatalf("allocations that came late are\n%s\nand those that came in order\n%s", late, timely)
		}
	})
}

func count(t *testing.T, url, from string) (n int) {
	t.Helper()
	if err := dial(t, url).QueryRow(t.Context(), `SELECT count(*) FROM `+from).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestUnchangedNodeWritesNoHistory(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	state := timed{origin, sample.Fleet()[0]}
	commit(t, s, entryOf(state, 1, false))
	before := count(t, url, "history")
	state.since = second(10)
	repeat := entryOf(state, 1, false)
	commit(t, s, repeat)
	repeat.Parts = nil
	repeat.LastSeen = second(20)
	if receipt := commit(t, s, repeat); !receipt.Current || count(t, url, "history") != before || before != 4 {
		t.Errorf("%d rows for a state, an inventory and two pods became %d, with %v", before, count(t, url, "history"), receipt)
	}
}

func TestRetentionKeepsWhatIsStillAllocated(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	node := sample.Fleet()[0]
	commit(t, s, entryOf(timed{origin.Add(-20 * time.Hour), node}, 1, false))
	simulate.Stop(node, 0)
	commit(t, s, entryOf(timed{origin, node}, 2, false))
	if err := s.Expire(t.Context(), &history.Retention{CheckedAt: origin, Detail: time.Hour}); err != nil || count(t, url, "allocations") != 2 {
		t.Fatalf("got %v, and %d allocations before any expired", err, count(t, url, "allocations"))
	}
	if err := s.Expire(t.Context(), &history.Retention{CheckedAt: origin.Add(3 * day), Detail: day}); err != nil || count(t, url, "allocations") != 1 || count(t, url, "allocations WHERE pod = 'tune'") != 1 {
		t.Fatalf("got %v, and %d allocations", err, count(t, url, "allocations"))
	}
	if diff := cmp.Diff(node, snapshotAt(t, s, node.Name, time.Now()), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	// The day's partition has gone, and is made again.
	simulate.Stop(node, 0)
	if !commit(t, s, entryOf(timed{second(1), node}, 3, false)).Current {
		t.Error("a later state was not stored")
	}
}
