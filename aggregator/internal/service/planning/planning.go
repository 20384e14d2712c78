// Package planning answers what-if and make-room requests.
package planning

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// plan runs a search within the time limit, and marks bad input as such.
func plan[T any](ctx context.Context, search func(context.Context) (T, error)) (T, error) {
	answer, err := work.Bounded(ctx, search)
	if errors.Is(err, capacity.ErrBadInput) {
		err = service.Mark(service.ErrInvalid, err)
	}
	return answer, err
}

// WhatIf says what a scenario would change. The scenario's workload must be nil or have passed manifest.Check.
func (s *Service) WhatIf(ctx context.Context, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	now := advice.FleetFor(s.cluster, scenario.GetWorkload())
	if now.Partial != nil {
		return nil, now.Partial
	}
	return plan(ctx, func(ctx context.Context) (*headroomv1.Outcome, error) { return capacity.WhatIf(ctx, now, scenario) })
}

// MakeRoom says which pods to move so that a workload fits. The workload must have passed manifest.Check.
func (s *Service) MakeRoom(ctx context.Context, request *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	if request.GetRequest().GetOptions().GetAt() != "" {
		return nil, service.Mark(service.ErrInvalid, errors.New("options.at: room can be made only now"))
	}
	now := advice.FleetFor(s.cluster, request.GetRequest())
	if now.Partial != nil {
		return nil, now.Partial
	}
	for _, f := range s.cluster.Feeds() {
		if f.Kind == cluster.BudgetsFeed && f.Fault != "" {
			return nil, service.Mark(service.ErrUnavailable, fmt.Errorf("no pod is moved while the disruption budgets are unknown: %s", f.Trouble()))
		}
	}
	budgetsOf, hasBudgets := s.cluster.Budgets()
	moves, err := plan(ctx, func(ctx context.Context) (*headroomv1.MovePlan, error) {
		return capacity.MakeRoom(ctx, now, request, budgetsOf)
	})
	if len(moves.GetMoves()) > 0 && !hasBudgets && !now.Watching {
		moves.Warnings = append(moves.Warnings, "no disruption budgets were given; if the cluster has any, add 'kubectl get pdb -A -o json'")
	}
	return moves, err
}
