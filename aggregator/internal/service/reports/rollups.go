package reports

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

var errTooManyPoints = service.Mark(service.ErrInvalid,
	fmt.Errorf("the answer would be past the limit of %d points; ask for fewer resources or groups", maxPoints))

// scopeOf returns the scope of the rollups that are grouped by a name. It is empty if there are no such rollups.
func (s *Service) scopeOf(groupBy string, snapshot cache.Snapshot) string {
	label := strings.TrimPrefix(groupBy, capacity.ScopeLabel)
	topology := snapshot.Topologies.List()[0]
	depth := topology.Depth(strings.TrimPrefix(groupBy, capacity.ScopeLevel))
	switch {
	case groupBy == "":
		return capacity.ScopeFleet
	case groupBy == capacity.ScopeNamespace:
		return capacity.ScopeNamespace
	case slices.Contains(s.retention.GroupLabels(), label):
		return capacity.ScopeLabel + label
	case depth > 0 && depth < len(topology.Levels):
		return capacity.ScopeLevel + topology.Levels[depth-1].Name
	}
	return ""
}

// readRows reads a query's rows. A namespace counts as having nothing while the fleet reported and the namespace had no pods.
func (s *Service) readRows(ctx context.Context, query capacity.Query) ([]capacity.Row, error) {
	rows, err := s.readRollups(ctx, query)
	if err != nil || query.Scope != capacity.ScopeNamespace {
		return rows, err
	}
	query.Scope = capacity.ScopeFleet
	query.Resources = []string{capacity.Nodes}
	query.Names = nil
	fleetRows, err := s.readRollups(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(capacity.ByKey(rows))*len(fleetRows) > query.Limit {
		return nil, errTooManyPoints
	}
	return capacity.OverFleetsTime(rows, fleetRows), nil
}

// readRollups fails with errTooManyPoints if the query has more rows than its limit.
func (s *Service) readRollups(ctx context.Context, query capacity.Query) ([]capacity.Row, error) {
	limit := query.Limit
	query.Limit = limit + 1
	rows, err := s.store.Rollups(ctx, query)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if len(rows) > limit {
		return nil, errTooManyPoints
	}
	return rows, nil
}
