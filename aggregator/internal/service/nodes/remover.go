package nodes

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// RemoverStore deletes a node's stored report.
type RemoverStore interface {
	RetireNode(ctx context.Context, name string, bounds history.Bounds) (lastSeen time.Time, found bool, _ error)
}

// Replica brings the fleet up to date with the store.
type Replica interface {
	CatchUp(context.Context) error
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Retention says how far back history is kept.
type Retention interface {
	Bounds() history.Bounds
}

// Remover deletes nodes at a user's request. It is safe for concurrent use.
type Remover struct {
	now       func() time.Time
	cluster   *cluster.Cluster
	store     RemoverStore
	replica   Replica
	health    Health
	retention Retention
}

// NewRemover returns a remover for the nodes of a cluster.
func NewRemover(
	now func() time.Time, c *cluster.Cluster, store RemoverStore, replica Replica, health Health, retention Retention,
) *Remover {
	return &Remover{now: now, cluster: c, store: store, replica: replica, health: health, retention: retention}
}

// RecentlyHeard warns that a deleted node's exporter may still run. Its next report would bring the node back.
type RecentlyHeard struct{ Ago time.Duration }

// DeleteReportedNode takes a node that an exporter reported out of the fleet, on every replica.
// The warning is nil if the node was stale.
func (r *Remover) DeleteReportedNode(ctx context.Context, name string) (warning *RecentlyHeard, _ error) {
	if err := r.checkDeletable(name); err != nil {
		return nil, err
	}
	lastSeen, found, err := r.store.RetireNode(ctx, name, r.retention.Bounds())
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	// The deletion is committed. If CatchUp fails, the next round of the replica reads it.
	_ = r.replica.CatchUp(ctx)
	if !found {
		return nil, noSuchNode(name)
	}
	silence := r.now().Sub(lastSeen)
	if silence >= r.cluster.StaleAfter() {
		return nil, nil
	}
	return &RecentlyHeard{Ago: max(0, silence)}, nil
}

// checkDeletable refuses a node that something other than an exporter keeps in the fleet.
func (r *Remover) checkDeletable(name string) error {
	if err := model.CheckName(name); err != nil {
		return service.Mark(service.ErrInvalid, err)
	}
	if err := r.health.CheckStore(); err != nil {
		return err
	}
	if err := r.cluster.CheckSynced(); err != nil {
		return err
	}
	sources := r.cluster.Fleet.Sources(name)
	if sources.NodeObject != nil && sources.NodeObject.Watched {
		return service.Mark(service.ErrRefused,
			fmt.Errorf("the watched cluster has the Node %s, and the node leaves when that is deleted: kubectl delete node %[1]s", name))
	}
	captured := sources.Report != nil && sources.Generation == 0
	sources.Report = nil
	if captured || sources.Exists() {
		return service.Mark(service.ErrRefused,
			fmt.Errorf("the node %s comes from the server's --from files or samples; restart the server without it", name))
	}
	return nil
}
