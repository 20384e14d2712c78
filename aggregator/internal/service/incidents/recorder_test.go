package incidents

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

type fakeStore struct {
	err   error
	saved []*Unsaved
}

func (f *fakeStore) SaveIncidents(_ context.Context, incidents []*Unsaved) error {
	if f.err == nil {
		f.saved = append(f.saved, incidents...)
	}
	return f.err
}

func TestIncidentsWaitForTheStoreUpToALimit(t *testing.T) {
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	db := &fakeStore{err: errors.New("away")}
	r := NewRecorder(func() time.Time { return now }, cluster.New(time.Now, time.Minute), db, func() {})
	for range maxUnsaved + 1 {
		r.NoteShadowRefusal(&cluster.Pod{Pod: &model.Pod{}}, "refused", nil)
	}
	if _, err := r.Save(t.Context()); err == nil {
		t.Fatal("the failure was lost")
	}
	db.err = nil
	for range 2 {
		if _, err := r.Save(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if len(db.saved) != maxUnsaved || r.Dropped() != 1 {
		t.Fatalf("saved %d and dropped %d", len(db.saved), r.Dropped())
	}
	if got := db.saved[0].Time; !got.Equal(now) {
		t.Errorf("got the time %v", got)
	}
}
