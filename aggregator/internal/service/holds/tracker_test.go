package holds

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// saved is what a tracker has written to its store.
type saved struct {
	// Grants has "INDEX POD on NODE" for a new grant, and "INDEX ended" for the end of a grant.
	Grants   []string
	Finished map[int]string
	Lost     map[int]*model.LostPlace
}

// fakeTrackerStore is the replica and the health too. It keeps only what concerns the hold with the serial 1.
type fakeTrackerStore struct {
	servicetest.Healthy
	saved
	grantsErr error
	healthErr error
	// silences has the argument of each call of ExpireHolds.
	silences []map[int64]time.Duration
}

func (f *fakeTrackerStore) SaveGrants(_ context.Context, grants []*model.Grant) error {
	if f.grantsErr != nil {
		return f.grantsErr
	}
	for _, g := range grants {
		if g.Ended {
			f.Grants = append(f.Grants, fmt.Sprint(g.Index, " ended"))
		} else {
			f.Grants = append(f.Grants, fmt.Sprintf("%d %s on %s", g.Index, g.Pod.Name, g.PodNode))
		}
	}
	return nil
}

func (f *fakeTrackerStore) FinishMembers(_ context.Context, done map[int64]map[int]string) error {
	f.Finished = done[1]
	return nil
}

func (f *fakeTrackerStore) SaveLostPlaces(_ context.Context, places map[model.MemberKey]*model.LostPlace) error {
	for key, place := range places {
		if f.Lost == nil {
			f.Lost = map[int]*model.LostPlace{}
		}
		f.Lost[key.Index] = place
	}
	return nil
}

func (f *fakeTrackerStore) ExpireHolds(_ context.Context, silences map[int64]time.Duration) error {
	f.silences = append(f.silences, silences)
	return nil
}

func (f *fakeTrackerStore) CheckStore() error { return f.healthErr }
func (*fakeTrackerStore) Wake()               {}
func (*fakeTrackerStore) MarkOutdated()       {}

// clusterWithHold has the nodes a and b, the cordoned node c, and a hold "h" with one licence on each of some nodes.
func clusterWithHold(nodes ...string) *cluster.Cluster {
	c := servicetest.ClusterOf(scenario.Node("a").Watched(), scenario.Node("b").Watched(), scenario.Node("c").Watched().Cordoned())
	c.SetWatchState(cluster.WatchState{Kind: "Pods", Synced: true})
	hold := servicetest.Hold("h", scenario.Pod("p"), nodes...)
	hold.KeepsDeclared = true
	for i := range hold.Members {
		hold.Members[i].Devices = []model.HeldDevice{{Resource: "example.com/licence", Scope: "pool/licences", Siblings: []string{}}}
	}
	servicetest.AddHold(c, hold)
	return c
}

func newTracker(c *cluster.Cluster) (*Tracker, *fakeTrackerStore) {
	db := &fakeTrackerStore{}
	return NewTracker(servicetest.Now, c, db, db, db, wording.LostPlace), db
}

func podOn(node string) *cluster.Pod { return servicetest.PodOfHold("h", scenario.Pod("p"), node) }

// wantSaved runs a round of the replica, and then checks all that the tracker has saved.
func wantSaved(t *testing.T, tracker *Tracker, db *fakeTrackerStore, want saved) {
	t.Helper()
	tracker.SettleChangedNodes()
	if _, err := tracker.SaveFinished(t.Context()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, db.saved); diff != "" {
		t.Error(diff)
	}
}

func review(t *testing.T, tracker *Tracker, leading bool) {
	t.Helper()
	if err := tracker.reviewHolds(t.Context(), leading); err != nil {
		t.Fatal(err)
	}
}

var cordonedPlace = &model.LostPlace{Pod: "h-1", Node: "c", Reason: "the node is cordoned"}

func TestPodsEndTheirPlaces(t *testing.T) {
	for name, c := range map[string]struct {
		node    string
		deleted bool
		want    saved
	}{
		"a pod that waits keeps its place": {},
		"a pod takes the place on its node": {
			node: "a",
			want: saved{Grants: []string{"0 default/p on a"}, Finished: map[int]string{0: "uid-p"}},
		},
		"a pod that ends at once still takes its place": {
			node:    "a",
			deleted: true,
			want:    saved{Grants: []string{"0 default/p on a"}, Finished: map[int]string{0: "uid-p"}},
		},
		"a pod that is deleted while it waits gives up a place": {
			deleted: true,
			want:    saved{Finished: map[int]string{0: "uid-p"}},
		},
		"a pod on another node gives up the lost place, and keeps its licence": {
			node: "b",
			want: saved{
				Grants:   []string{"1 default/p on b"},
				Finished: map[int]string{1: "uid-p"},
				Lost:     map[int]*model.LostPlace{1: cordonedPlace},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			watched := clusterWithHold("a", "c")
			tracker, db := newTracker(watched)
			watched.SetPod(watched.Fleet.Writer, podOn(c.node))
			if c.deleted {
				watched.RemovePod(watched.Fleet.Writer, podOn(c.node))
			}
			wantSaved(t, tracker, db, c.want)
		})
	}
}

func TestReviewFindsAPodThatWasBoundWhileNoAggregatorRan(t *testing.T) {
	c := clusterWithHold("a")
	c.SetPod(c.Fleet.Writer, podOn("b"))
	tracker, db := newTracker(c)
	review(t, tracker, false)
	wantSaved(t, tracker, db, saved{Grants: []string{"0 default/p on b"}, Finished: map[int]string{0: "uid-p"}})
}

func TestOnlyTheLeaderRecordsLostPlaces(t *testing.T) {
	c := clusterWithHold("a", "c")
	revised := *c.Fleet.Snapshot().Hold("h")
	revised.Lost = map[int]model.LostPlace{0: {Reason: "the node is not ready"}}
	servicetest.AddHold(c, &revised)
	tracker, db := newTracker(c)
	review(t, tracker, false)
	wantSaved(t, tracker, db, saved{})
	review(t, tracker, true)
	wantSaved(t, tracker, db, saved{Lost: map[int]*model.LostPlace{0: nil, 1: cordonedPlace}})
}

func TestGrantOfAPodThatWasNeverSeenEndsOnlyAfterTheLongestLag(t *testing.T) {
	c := clusterWithHold("a")
	grant := &model.Grant{MemberKey: model.MemberKey{Serial: 7, Index: 3}, Node: "a", PodNode: "a", Pod: &model.Pod{Name: "default/q"}}
	c.Fleet.SetHolds(model.Changes{Grants: []*model.Grant{grant}})
	now := scenario.Now
	db := &fakeTrackerStore{}
	tracker := NewTracker(func() time.Time { return now }, c, db, db, db, wording.LostPlace)
	review(t, tracker, false)
	now = now.Add(longestWatchLag)
	review(t, tracker, false)
	wantSaved(t, tracker, db, saved{})
	now = now.Add(time.Second)
	review(t, tracker, false)
	wantSaved(t, tracker, db, saved{Grants: []string{"3 ended"}})
}

func TestNothingEndsAHoldBeforeItsGrantsAreStored(t *testing.T) {
	c := clusterWithHold("a")
	tracker, db := newTracker(c)
	db.grantsErr = errAway
	c.SetPod(c.Fleet.Writer, podOn("a"))
	errExpire := tracker.ExpireDue(t.Context())
	_, errFinish := tracker.SaveFinished(t.Context())
	if !errors.Is(errExpire, errAway) || !errors.Is(errFinish, errAway) || db.silences != nil || db.Finished != nil {
		t.Errorf("while grants fail: %v, %v, %+v", errExpire, errFinish, db)
	}
	db.grantsErr = nil
	wantSaved(t, tracker, db, saved{Grants: []string{"0 default/p on a"}, Finished: map[int]string{0: "uid-p"}})
}

func TestChangesToAHoldThatTheDatabaseLostAreNotStored(t *testing.T) {
	for serial, want := range map[int64]saved{
		1: {Grants: []string{"0 default/p on a"}, Finished: map[int]string{0: "uid-p"}},
		2: {},
	} {
		c := clusterWithHold("a")
		tracker, db := newTracker(c)
		c.SetPod(c.Fleet.Writer, podOn("a"))
		tracker.SettleChangedNodes()
		tracker.DropChangesToLostHolds(model.Changes{Holds: []*model.Hold{{Plan: &model.Plan{ID: "h", Serial: serial}}}})
		wantSaved(t, tracker, db, want)
	}
}

func TestExpiryIsToldHowLongAnUnwatchedNodeHasBeenSilent(t *testing.T) {
	c := clusterWithHold("a", "silent")
	scenario.Node("silent").OnlyReported().Stale().AddTo(c.Fleet.Writer)
	tracker, db := newTracker(c)
	if err := tracker.ExpireDue(t.Context()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]map[int64]time.Duration{{1: time.Hour}}, db.silences); diff != "" {
		t.Error(diff)
	}
}

func TestHoldsExpireOnlyWhileTheStoreAnswersAndTheWatchIsCurrent(t *testing.T) {
	for name, c := range map[string]struct {
		healthErr  error
		watchFault string
		want       int
	}{
		"all is well":       {want: 3},
		"Postgres is away":  {healthErr: errAway},
		"the watch is lost": {watchFault: "out of reach"},
	} {
		synctest.Test(t, func(t *testing.T) {
			watched := clusterWithHold("a")
			watched.SetWatchState(cluster.WatchState{Kind: "Pods", Synced: true, Fault: c.watchFault})
			tracker, db := newTracker(watched)
			db.healthErr = c.healthErr
			ctx, cancel := context.WithTimeout(t.Context(), 2*expireHoldsEvery+time.Millisecond)
			defer cancel()
			tracker.Run(ctx, slog.New(slog.DiscardHandler), func() bool { return true })
			if len(db.silences) != c.want {
				t.Errorf("%s: expired %d times, want %d", name, len(db.silences), c.want)
			}
		})
	}
}
