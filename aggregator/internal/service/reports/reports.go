// Package reports gives capacity reports and time series from the hourly rollups.
package reports

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Store has the hourly rollups.
type Store interface {
	PendingHours(ctx context.Context, since, until time.Time) (int, error)
	Rollups(context.Context, capacity.Query) ([]capacity.Row, error)
	CountSeries(context.Context, capacity.Query) (int, error)
	RollupResources(context.Context) ([]string, error)
	RollupGroups(ctx context.Context, scope string) ([]string, error)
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

// scopeOf returns the scope of the rollups that are grouped by a name. It is empty if there are no such rollups.
func (s *Service) scopeOf(groupBy string, snapshot cache.Snapshot) string {
	label := strings.TrimPrefix(groupBy, capacity.ScopeLabel)
	level := strings.TrimPrefix(groupBy, capacity.ScopeLevel)
	topology := snapshot.Topologies.List()[0]
	switch depth := topology.Depth(level); {
	case groupBy == "":
		return capacity.ScopeFleet
	case groupBy == capacity.ScopeNamespace:
		return groupBy
	case slices.Contains(s.retention.GroupLabels(), label):
		return capacity.ScopeLabel + label
	case depth > 0 && depth < len(topology.Levels):
		return capacity.ScopeLevel + topology.Levels[depth-1].Name
	}
	return ""
}

func isSample(snapshot cache.Snapshot) bool {
	for node := range snapshot.From("") {
		if node.Sample {
			return true
		}
	}
	return false
}

var errTooManyPoints = service.Mark(service.ErrInvalid, fmt.Errorf("the answer would be past the limit of %d points; ask for fewer resources or groups", maxPoints))

func (s *Service) rollups(ctx context.Context, q capacity.Query) ([]capacity.Row, error) {
	q.Limit++
	rows, err := s.store.Rollups(ctx, q)
	if len(rows) == q.Limit {
		return nil, errTooManyPoints
	}
	return rows, service.Mark(service.ErrUnavailable, err)
}

// seriesRows counts a namespace as having nothing while the fleet reported and it did not appear.
func (s *Service) seriesRows(ctx context.Context, q capacity.Query) ([]capacity.Row, error) {
	rows, err := s.rollups(ctx, q)
	if err != nil || q.Scope != capacity.ScopeNamespace {
		return rows, err
	}
	q.Scope = capacity.ScopeFleet
	q.Resources = []string{capacity.Nodes}
	q.Names = nil
	whole, err := s.rollups(ctx, q)
	if len(capacity.ByKey(rows))*len(whole) > q.Limit {
		return nil, errTooManyPoints
	}
	return capacity.OverFleetsTime(rows, whole), err
}
