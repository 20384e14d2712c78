// Package reports gives what needs the hourly rollups: capacity reports, time series, waste and purchase plans.
package reports

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Store has the hourly rollups.
type Store interface {
	PendingHours(ctx context.Context, since, until time.Time) (int, error)
	Rollups(context.Context, capacity.Query) ([]capacity.Row, error)
	Hours(ctx context.Context, since, until time.Time, limit int) (sums capacity.Hours, idlest []capacity.OwnerHours, counted int, _ error)
	CountSeries(context.Context, capacity.Query) (int, error)
	RollupResources(context.Context) ([]string, error)
	RollupGroups(ctx context.Context, scope string) ([]string, error)
	DemandKeys(context.Context, capacity.Query) ([]capacity.Key, error)
	DemandRollups(context.Context, capacity.Query) ([]capacity.DemandRow, error)
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Retention says which labels rollups are grouped by.
type Retention interface {
	GroupLabels() []string
}

// Service is safe for concurrent use.
type Service struct {
	now       func() time.Time
	cluster   *cluster.Cluster
	store     Store
	health    Health
	retention Retention
}

// New returns a service that reports on a cluster and its rollups.
func New(now func() time.Time, c *cluster.Cluster, store Store, health Health, retention Retention) *Service {
	return &Service{now: now, cluster: c, store: store, health: health, retention: retention}
}

func isSample(snapshot cache.Snapshot) bool {
	for node := range snapshot.From("") {
		if node.Sample {
			return true
		}
	}
	return false
}
