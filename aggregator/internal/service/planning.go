package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// BudgetsFeed is the Kind of the feed that brings disruption budgets.
const BudgetsFeed = "PodDisruptionBudgets"

// budgets is by namespace and name. The zero value is ready.
type budgets struct {
	mu     sync.Mutex
	byName map[string]map[string]*capacity.Budget
}

// SetBudget sets or, with nil, removes a disruption budget.
func (s *Service) SetBudget(namespace, name string, budget *capacity.Budget) {
	b := &s.budgets
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byName == nil {
		b.byName = map[string]map[string]*capacity.Budget{}
	}
	if b.byName[namespace] == nil {
		b.byName[namespace] = map[string]*capacity.Budget{}
	}
	b.byName[namespace][name] = budget
	if budget == nil {
		delete(b.byName[namespace], name)
	}
	if len(b.byName[namespace]) == 0 {
		delete(b.byName, namespace)
	}
}

// budgetsNow returns the budgets of each pod as they stand, and whether there are any.
func (s *Service) budgetsNow() (func(pod string) []*capacity.Budget, bool) {
	all := map[string][]*capacity.Budget{}
	s.budgets.mu.Lock()
	defer s.budgets.mu.Unlock()
	for namespace, own := range s.budgets.byName {
		for _, budget := range own {
			all[namespace] = append(all[namespace], budget)
		}
	}
	return func(name string) (covering []*capacity.Budget) {
		namespace, _, _ := strings.Cut(name, "/")
		for _, budget := range all[namespace] {
			if pod := s.Pod(name); pod == nil || budget.Selector.Matches(labels.Set(pod.Labels)) {
				covering = append(covering, budget)
			}
		}
		return covering
	}, len(all) > 0
}

func plan[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	answer, err := bounded(ctx, work)
	if errors.Is(err, capacity.ErrBadInput) {
		err = Mark(ErrInvalid, err)
	}
	return answer, err
}

// WhatIf takes a scenario whose workload is nil or has passed manifest.Check.
func (s *Service) WhatIf(ctx context.Context, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	now := s.nowFor(scenario.GetWorkload())
	if now.Partial != nil {
		return nil, now.Partial
	}
	return plan(ctx, func(ctx context.Context) (*headroomv1.Outcome, error) { return capacity.WhatIf(ctx, now, scenario) })
}

// MakeRoom takes a request that has passed manifest.Check.
func (s *Service) MakeRoom(ctx context.Context, ask *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	if ask.GetRequest().GetOptions().GetAt() != "" {
		return nil, Mark(ErrInvalid, errors.New("options.at: room can be made only now"))
	}
	now := s.nowFor(ask.GetRequest())
	if now.Partial != nil {
		return nil, now.Partial
	}
	for _, f := range s.Feeds() {
		if f.Kind == BudgetsFeed && f.Fault != "" {
			return nil, Mark(ErrUnavailable, fmt.Errorf("no pod is moved while the disruption budgets are unknown: %s", f.Trouble()))
		}
	}
	budgetsOf, some := s.budgetsNow()
	moves, err := plan(ctx, func(ctx context.Context) (*headroomv1.MovePlan, error) {
		return capacity.MakeRoom(ctx, now, ask, budgetsOf)
	})
	if len(moves.GetMoves()) > 0 && !some && !now.Watching {
		moves.Warnings = append(moves.Warnings, "no disruption budgets were given; if the cluster has any, add 'kubectl get pdb -A -o json'")
	}
	return moves, err
}
