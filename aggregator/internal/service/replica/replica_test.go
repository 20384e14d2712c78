package replica

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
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
		report, err := model.NewReport(sample.Fleet()[0])
		if err := errors.Join(err, r.CatchUp(t.Context())); err != nil {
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
