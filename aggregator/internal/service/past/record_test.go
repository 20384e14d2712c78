package past

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// recordLog notes each call of RecordCluster. It does not record the first one, as after a time without a watch.
type recordLog struct {
	start time.Time
	calls []string
}

func (l *recordLog) RecordCluster(_ context.Context, nodes map[string]history.WatchedNode, whole bool, _ time.Duration) (bool, error) {
	l.calls = append(l.calls, fmt.Sprint(time.Since(l.start), " ", slices.Sorted(maps.Keys(nodes)), " whole=", whole))
	return len(l.calls) > 1, nil
}

func TestClusterIsRecordedWholeAndThenByItsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clusterOf(time.Now, scenario.Node("a").Watched(), scenario.Node("b").Watched())
		c.SetWatchState(cluster.WatchState{Kind: "Nodes", Synced: true})
		db := &recordLog{start: time.Now()}
		time.AfterFunc(4500*time.Millisecond, func() { c.DeleteNode("b") })
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		RecordCluster(ctx, time.Now, c, db, slog.New(slog.DiscardHandler))
		want := []string{"0s [a b] whole=true", "1s [a b] whole=true", "5s [b] whole=false", "20s [] whole=false"}
		if diff := cmp.Diff(want, db.calls); diff != "" {
			t.Error(diff)
		}
	})
}
