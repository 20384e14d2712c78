package reports

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// PendingSeries has the demand of waiting work over time.
type PendingSeries struct {
	// Rows has a row for each point, in order of resource, group and time. A step without a sample has no rows.
	Rows []capacity.DemandRow
	Step time.Duration
	// Sample is set if the fleet has a made-up node.
	Sample bool
}

// GetPendingSeries returns what waiting work requested. The request's GroupBy is "namespace", "cause" or empty.
func (s *Service) GetPendingSeries(ctx context.Context, request SeriesRequest) (*PendingSeries, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	var err error
	request.Resources, err = s.withFullNames(ctx, request.Resources, snapshot)
	if err != nil {
		return nil, err
	}
	query, err := s.pendingQuery(request, snapshot)
	if err != nil {
		return nil, err
	}
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	keys, err := s.store.DemandKeys(ctx, query)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if err := s.checkPendingNames(ctx, request, query.Scope, keys, snapshot); err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key capacity.Key) bool {
		isOtherResource := len(query.Resources) > 0 && !slices.Contains(query.Resources, key.Resource)
		isOtherGroup := len(query.Names) > 0 && !slices.Contains(query.Names, key.Name)
		return isOtherResource || isOtherGroup
	})
	if len(keys) > maxPoints {
		return nil, errTooManyPoints
	}
	points := maxPoints
	if query.Step == 0 {
		points = defaultPoints
	}
	period := Period{Since: query.Since, Until: query.Until}
	query.Step = max(query.Step, period.stepFor(points/max(1, len(keys))))
	rows, err := s.store.DemandRollups(ctx, query)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	return &PendingSeries{Rows: rows, Step: query.Step, Sample: isSample(snapshot)}, nil
}

func (s *Service) pendingQuery(request SeriesRequest, snapshot cache.Snapshot) (capacity.Query, error) {
	now := s.now()
	period, err := requestedPeriod(request.Since, request.Until).parse(now, now, defaultSeriesPeriod)
	if err != nil {
		return capacity.Query{}, err
	}
	switch request.GroupBy {
	case "":
		return s.seriesQuery(request, capacity.ScopeFleet, period, snapshot)
	case capacity.ScopeNamespace, capacity.ScopeCause:
		return s.seriesQuery(request, request.GroupBy, period, snapshot)
	}
	problem := fmt.Errorf("groupBy: %.253q is not one of namespace, cause; pending work has no nodes to be grouped by", request.GroupBy)
	return capacity.Query{}, service.Mark(service.ErrInvalid, problem)
}

// checkPendingNames fails on a resource or group that has no demand in the period, and is neither in the fleet nor in its history.
func (s *Service) checkPendingNames(
	ctx context.Context, request SeriesRequest, scope string, keys []capacity.Key, snapshot cache.Snapshot,
) error {
	resources := map[string]bool{}
	groups := map[string]bool{}
	for _, key := range keys {
		resources[key.Resource] = true
		groups[key.Name] = true
	}
	if scope == capacity.ScopeCause {
		for _, name := range pending.CauseNames {
			groups[name] = true
		}
	}
	if err := s.checkSeriesResources(ctx, request.Resources, resources, snapshot); err != nil {
		return err
	}
	return s.checkSeriesGroups(ctx, request.Groups, groups, scope, snapshot)
}
