package nodes

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

type fakeStore struct {
	RetirerStore
	err     error
	retired map[string]int64
}

func (f *fakeStore) RetireNodes(_ context.Context, generations map[string]int64, _ history.Bounds) error {
	f.retired = generations
	return f.err
}

func TestDeletedNodeStaysQueuedUntilTheStoreCommitsIt(t *testing.T) {
	c := cluster.New(time.Now, time.Minute)
	report, err := model.NewReport(sample.Fleet()[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Fleet.SetReport(report, 7, time.Now()); err != nil {
		t.Fatal(err)
	}
	db := &fakeStore{err: errors.New("away")}
	r := NewRetirer(time.Now, c, db, servicetest.Healthy{}, func() {})
	c.DeleteNode(report.Name)
	if _, err := r.Save(t.Context()); err == nil {
		t.Fatal("the failure was lost")
	}
	*db = fakeStore{}
	if _, err := r.Save(t.Context()); err != nil || db.retired[report.Name] != 7 {
		t.Fatalf("retired %v, %v", db.retired, err)
	}
	if changed, _ := r.Save(t.Context()); changed {
		t.Error("the node was retired twice")
	}
}
