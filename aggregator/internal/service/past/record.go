package past

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const recordEvery = time.Second

// ClusterStore keeps the history of the watched cluster.
type ClusterStore interface {
	RecordCluster(ctx context.Context, nodes map[string]history.WatchedNode, whole bool, staleAfter time.Duration) (recorded bool, _ error)
}

// RecordCluster stores the changes to the watched cluster until ctx ends. Only the leader runs it.
func RecordCluster(ctx context.Context, now func() time.Time, c *cluster.Cluster, store ClusterStore, log *slog.Logger) {
	r := &recording{now: now, cluster: c, store: store, whole: true}
	work.Repeat(ctx, log, "record the cluster", recordEvery, r.record)
}

// recording is the state of one call of RecordCluster.
type recording struct {
	now     func() time.Time
	cluster *cluster.Cluster
	store   ClusterStore
	// whole is set when the store may differ on any node.
	whole bool
	last  time.Time
}

func (r *recording) record(ctx context.Context) error {
	nothingToRecord := !r.cluster.Watching() && !r.whole
	if nothingToRecord || !r.cluster.IsCurrent() {
		return nil
	}
	nodes := r.cluster.TakeChangedNodes(r.whole)
	recordedLately := r.now().Sub(r.last) < r.cluster.StaleAfter()/4
	unchanged := len(nodes) == 0 && !r.whole
	if unchanged && recordedLately {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, work.MaxTime)
	defer cancel()
	recorded, err := r.store.RecordCluster(ctx, nodes, r.whole, r.cluster.StaleAfter())
	r.whole = !recorded
	r.last = r.now()
	return err
}
