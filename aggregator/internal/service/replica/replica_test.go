package replica

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// replacedStore is an empty database that has replaced the one that was read before.
type replacedStore struct{ Store }

func (replacedStore) Changes(_ context.Context, after model.Cursor, _ model.NodeTaker) (model.Changes, error) {
	if after.Database != 0 {
		return model.Changes{}, model.ErrReplaced
	}
	return model.Changes{Whole: true, Cursor: model.Cursor{Database: 1}}, nil
}

func (replacedStore) LoadDefinitions(context.Context, time.Time, func(*model.Definition, error)) error {
	return nil
}

func TestReloadWaitsForACommitAndThenDropsWhatTheDatabaseLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New(time.Now, time.Minute)
		r := New(time.Now, c, replacedStore{}, servicetest.Healthy{}, slog.New(slog.DiscardHandler))
		report := reportOf("a")
		if err := r.CatchUp(t.Context()); err != nil {
			t.Fatal(err)
		}
		reloaded := make(chan error)
		r.WithoutReload(func() {
			go func() { reloaded <- r.CatchUp(t.Context()) }()
			synctest.Wait()
			if err := r.SetReport(report, 1, time.Now()); err != nil {
				t.Error(err)
			}
			r.PublishReports()
		})
		if err := <-reloaded; err != nil {
			t.Fatal(err)
		}
		if r.Reloads() != 1 || c.Now().Len() != 0 {
			t.Errorf("got %d reloads and %d nodes", r.Reloads(), c.Now().Len())
		}
	})
}

func reportOf(name string) *model.Report {
	return scenario.Fleet(scenario.Node(name).OnlyReported()).Sources(name).Report
}

// fakeStore gives all of its nodes and definitions at each reading. The node "unreadable" cannot be decoded.
type fakeStore struct {
	nodes       []model.Record
	definitions []*model.Definition
	replaced    bool
	// taken has the nodes that the replica wanted.
	taken    []string
	readings int
}

func (f *fakeStore) Changes(_ context.Context, after model.Cursor, taker model.NodeTaker) (model.Changes, error) {
	if f.replaced && after.Database != 0 {
		return model.Changes{}, model.ErrReplaced
	}
	f.readings++
	for _, node := range f.nodes {
		if !taker.Wants(node) {
			continue
		}
		f.taken = append(f.taken, node.Name)
		switch {
		case node.Deleted:
			taker.Take(node, nil, nil)
		case node.Name == "unreadable":
			taker.Take(node, nil, errors.New("unreadable"))
		default:
			taker.Take(node, reportOf(node.Name), nil)
		}
	}
	return model.Changes{Cursor: model.Cursor{Database: 1}, Definitions: int64(len(f.definitions))}, nil
}

func (f *fakeStore) LoadDefinitions(_ context.Context, _ time.Time, each func(*model.Definition, error)) error {
	each(&model.Definition{}, errors.New("unreadable"))
	for _, definition := range f.definitions {
		each(definition, nil)
	}
	return nil
}

func (f *fakeStore) LastSeen(_ context.Context, names []string, each func(model.Record)) error {
	for _, node := range f.nodes {
		if slices.Contains(names, node.Name) {
			each(node)
		}
	}
	return nil
}

func (*fakeStore) CorrectFutureLastSeen(context.Context, []string, history.Bounds) error { return nil }

func newReplica(now func() time.Time, db *fakeStore) *Replica {
	return New(now, cluster.New(now, time.Minute), db, servicetest.Healthy{}, slog.New(slog.DiscardHandler))
}

func clock() time.Time { return scenario.Now }

func stored(name string, generation int64) model.Record {
	return model.Record{Name: name, Generation: generation, LastSeen: scenario.Now}
}

// checkGenerations reads the store, and compares the generations of the fleet's nodes.
func checkGenerations(t *testing.T, r *Replica, want map[string]int64) {
	t.Helper()
	if err := r.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for node := range r.cluster.Fleet.Snapshot().From("") {
		got[node.Name] = node.Generation
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFleetFollowsTheStoredNodes(t *testing.T) {
	db := &fakeStore{nodes: []model.Record{stored("unreadable", 1), stored("a", 1), stored("b", 1), stored("c", 1), stored("captured", 1)}}
	r := newReplica(clock, db)
	if err := r.cluster.Fleet.AddCapture(reportOf("captured")); err != nil {
		t.Fatal(err)
	}
	checkGenerations(t, r, map[string]int64{"a": 1, "b": 1, "c": 1, "captured": 0})

	db.taken = nil
	db.nodes = []model.Record{stored("a", 1), stored("b", 5), {Name: "c", Generation: 2, Deleted: true}}
	checkGenerations(t, r, map[string]int64{"a": 1, "b": 5, "captured": 0})
	if diff := cmp.Diff([]string{"b", "c"}, db.taken); diff != "" {
		t.Errorf("only changed nodes should be read: %s", diff)
	}

	db.replaced = true
	db.nodes = []model.Record{stored("b", 2), stored("captured", 1)}
	checkGenerations(t, r, map[string]int64{"b": 2, "captured": 0})
}

func TestUnreadableDefinitionIsLeftOut(t *testing.T) {
	pool := &model.Definition{Ref: model.Ref{Kind: model.ResourcePool, Name: "licences"}, Revision: 1, Manifest: []byte("{}")}
	r := newReplica(clock, &fakeStore{definitions: []*model.Definition{pool}})
	err := r.CatchUp(t.Context())
	got := r.cluster.Fleet.StoredDefinitions()
	if err != nil || !slices.Equal(got, []*model.Definition{pool}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHeartbeatsToOtherAggregatorsAreFollowed(t *testing.T) {
	// The store's last-seen time, and the fleet's afterwards, as seconds after the fleet last heard the node.
	for storedAfter, want := range map[time.Duration]time.Duration{-5: 0, 25: 25, 600: 0} {
		db := &fakeStore{nodes: []model.Record{stored("a", 1)}}
		r := newReplica(func() time.Time { return scenario.Now.Add(30 * time.Second) }, db)
		checkGenerations(t, r, map[string]int64{"a": 1})
		db.nodes[0].LastSeen = scenario.Now.Add(storedAfter * time.Second)
		err := r.followHeartbeats(t.Context())
		if diff := cmp.Diff(scenario.Now.Add(want*time.Second), r.cluster.Now().Get("a").LastSeen); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}
