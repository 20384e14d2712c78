// Package planning answers questions about changes to the fleet: what-if, drains, making room and consolidation.
package planning

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
)

var budgetKind = new(kubeobject.DisruptionBudget).Kind()

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// plan runs a search within the time limit, and marks bad input as such.
func plan[T any](ctx context.Context, search func(context.Context) (T, error)) (T, error) {
	answer, err := work.Bounded(ctx, search)
	if errors.Is(err, whatif.ErrBadInput) {
		err = service.Mark(service.ErrInvalid, err)
	}
	return answer, err
}

// WhatIf says what a scenario would change.
func (s *Service) WhatIf(ctx context.Context, scenario whatif.Scenario) (*whatif.Outcome, error) {
	now := advice.FleetFor(s.cluster, scenario.Query.Workload)
	if now.Partial != nil {
		return nil, now.Partial
	}
	return plan(ctx, func(ctx context.Context) (*whatif.Outcome, error) { return whatif.Apply(ctx, now, scenario) })
}

// CheckDrain says what a drain or an outage of some nodes would do.
func (s *Service) CheckDrain(ctx context.Context, query whatif.DrainQuery) (*whatif.DrainCheck, error) {
	now := s.cluster.Now()
	if now.Partial != nil {
		return nil, now.Partial
	}
	return plan(ctx, func(ctx context.Context) (*whatif.DrainCheck, error) { return whatif.CheckDrain(ctx, now, query) })
}

// MakeRoom says which pods to move so that a workload fits. maxMoves is 0 for the default.
func (s *Service) MakeRoom(ctx context.Context, query placement.Query, maxMoves int, permissions ...whatif.Permission) (*whatif.MovePlan, error) {
	now := advice.FleetFor(s.cluster, query.Workload)
	if err := s.checkMayMove(now); err != nil {
		return nil, err
	}
	return plan(ctx, func(ctx context.Context) (*whatif.MovePlan, error) {
		return whatif.MakeRoom(ctx, now, query, maxMoves, permissions...)
	})
}

// Consolidate says which pods to move so that whole nodes or units are empty.
func (s *Service) Consolidate(ctx context.Context, query whatif.ConsolidationQuery) (*whatif.Consolidation, error) {
	now := s.cluster.Now()
	if err := s.checkMayMove(now); err != nil {
		return nil, err
	}
	return plan(ctx, func(ctx context.Context) (*whatif.Consolidation, error) { return whatif.Consolidate(ctx, now, query) })
}

// checkMayMove returns an error if too little is known of the cluster to propose that any pod moves.
func (s *Service) checkMayMove(now placement.Fleet) error {
	if now.Partial != nil {
		return now.Partial
	}
	for _, watch := range s.cluster.WatchStates() {
		if watch.ObjectKind == budgetKind && watch.Fault != "" {
			err := fmt.Errorf("no pod is moved while the disruption budgets are unknown: %w", watch.Err())
			return service.Mark(service.ErrUnavailable, err)
		}
	}
	return nil
}
