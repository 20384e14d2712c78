package holds

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fakeStore loses a number of races, and logs its writes. It is the replica, the health and the expirer too.
type fakeStore struct {
	Store
	servicetest.Healthy
	races     int
	grantsErr error
	writes    []string
}

func (f *fakeStore) TakeHold(_ context.Context, _ *model.Plan, terms model.HoldRecord, _ func(string) int64) (*model.HoldRecord, error) {
	if f.races > 0 {
		f.races--
		return nil, model.ErrRaced
	}
	return &terms, nil
}

func (f *fakeStore) SaveGrants(context.Context, []*model.Grant) error {
	f.writes = append(f.writes, "grants")
	return f.grantsErr
}

func (f *fakeStore) FinishMembers(context.Context, map[int64]map[int]string) error {
	f.writes = append(f.writes, "finish")
	return nil
}

func (f *fakeStore) ExpireHolds(context.Context, map[int64]time.Duration) error {
	f.writes = append(f.writes, "expire")
	return nil
}

func (*fakeStore) SaveLostPlaces(context.Context, map[model.MemberKey]*model.LostPlace) error {
	return nil
}
func (*fakeStore) ExpireDue(context.Context) error { return nil }
func (*fakeStore) Wake()                           {}
func (*fakeStore) MarkOutdated()                   {}

func TestHoldThatLosesARaceIsTriedAgainUpToALimit(t *testing.T) {
	c := servicetest.Cluster(t)
	for races, want := range map[int]error{maxRaces: nil, maxRaces + 1: service.ErrContended} {
		db := &fakeStore{races: races}
		s := New(c, db, db, db, db, model.Quota{})
		got, err := s.CreateHold(t.Context(), Holder{}, &headroomv1.CreateHoldRequest{Owner: "me", Request: servicetest.Request(1)})
		if !errors.Is(err, want) || (got.GetHold() != nil) != (want == nil) || s.Races() != int64(races) {
			t.Errorf("%d races: got %v, %v, and counted %d", races, got.GetHold(), err, s.Races())
		}
	}
}

func TestNothingEndsAHoldBeforeItsGrantsAreStored(t *testing.T) {
	db := &fakeStore{grantsErr: errors.New("away")}
	tracker := NewTracker(time.Now, cluster.New(time.Now, time.Minute), db, db, db)
	tracker.pending.setGrant(&model.Grant{MemberKey: model.MemberKey{Serial: 1}})
	tracker.queueFinish(model.Place{Plan: &model.Plan{Serial: 1}}, "pod")
	endHolds := func() error {
		_, err := tracker.SaveFinished(t.Context())
		return errors.Join(err, tracker.ExpireDue(t.Context()))
	}
	if err := endHolds(); err == nil || !slices.Equal(db.writes, []string{"grants", "grants"}) {
		t.Errorf("while grants fail: wrote %q, %v", db.writes, err)
	}
	*db = fakeStore{}
	if err := endHolds(); err != nil || !slices.Equal(db.writes, []string{"grants", "finish", "expire"}) {
		t.Errorf("afterwards: wrote %q, %v", db.writes, err)
	}
}

func TestChangesToAHoldThatTheDatabaseLostAreNotStored(t *testing.T) {
	db := &fakeStore{}
	tracker := NewTracker(time.Now, cluster.New(time.Now, time.Minute), db, db, db)
	tracker.pending.setGrant(&model.Grant{MemberKey: model.MemberKey{Serial: 1}})
	tracker.queueFinish(model.Place{Plan: &model.Plan{Serial: 1}}, "pod")
	tracker.DropChangesToLostHolds(model.Changes{})
	_, err := tracker.SaveFinished(t.Context())
	if err := errors.Join(err, tracker.ExpireDue(t.Context())); err != nil || !slices.Equal(db.writes, []string{"expire"}) {
		t.Errorf("wrote %q, %v", db.writes, err)
	}
}
