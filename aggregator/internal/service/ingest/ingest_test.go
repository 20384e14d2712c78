package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fakeStore refuses each transaction that has the node "bad". It is the replica and the health too.
type fakeStore struct{ servicetest.Healthy }

func (fakeStore) Commit(_ context.Context, entries []history.Entry, _ history.Bounds) ([]model.Receipt, error) {
	if slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Name == "bad" }) {
		return nil, errors.New("refused")
	}
	return make([]model.Receipt, len(entries)), nil
}

func (fakeStore) Ping(context.Context) error                      { return nil }
func (fakeStore) NoteCommit(error)                                {}
func (fakeStore) WithoutReload(commit func())                     { commit() }
func (fakeStore) SetReport(*model.Report, int64, time.Time) error { return nil }
func (fakeStore) PublishReports()                                 {}

func TestRefusedReportDoesNotFailTheOthersOfItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := fakeStore{}
		s := New(time.Now, cache.New(), db, db, db, db)
		var submitting sync.WaitGroup
		for node, want := range map[string]error{"a": nil, "bad": service.ErrUnavailable, "c": nil} {
			heartbeat, err := s.Prepare(&headroomv1.ReportRequest{Node: node, Position: &headroomv1.Position{Epoch: 1}}, nil, time.Now())
			if err != nil {
				t.Fatal(err)
			}
			submitting.Go(func() {
				if _, err := s.Submit(t.Context(), heartbeat); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", node, err, want)
				}
			})
		}
		synctest.Wait()
		go s.Run(t.Context())
		submitting.Wait()
	})
}
