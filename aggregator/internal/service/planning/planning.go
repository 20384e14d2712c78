// Package planning answers what-if and make-room requests.
package planning

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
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

// MakeRoom says which pods to move so that a workload fits. maxMoves is 0 for the default.
func (s *Service) MakeRoom(ctx context.Context, query placement.Query, maxMoves int) (*whatif.MovePlan, error) {
	now := advice.FleetFor(s.cluster, query.Workload)
	if now.Partial != nil {
		return nil, now.Partial
	}
	for _, watch := range s.cluster.WatchStates() {
		if watch.ObjectKind == budgetKind && watch.Fault != "" {
			err := fmt.Errorf("no pod is moved while the disruption budgets are unknown: %w", watch.Err())
			return nil, service.Mark(service.ErrUnavailable, err)
		}
	}
	found, err := plan(ctx, func(ctx context.Context) (*whatif.MovePlan, error) {
		return whatif.MakeRoom(ctx, now, query, maxMoves)
	})
	if err != nil {
		return nil, err
	}
	if len(found.Moves) > 0 && !now.Objects.Applied(query.Objects).Knows(budgetKind) && !now.Watching {
		found.Warnings = append(found.Warnings, reason.NoBudgetsGiven{})
	}
	return found, nil
}
