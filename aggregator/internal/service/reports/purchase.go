package reports

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/internal/when"
)

const (
	maxPlanDays = 730
	// maxGrowthPerMonth is 200%. The limit catches a caller who sends 5 and means 5%, which is 0.05.
	maxGrowthPerMonth = 2
)

// PurchaseRequest asks which nodes to buy.
type PurchaseRequest struct {
	// By is a date, or a span from now.
	By string
	// GrowthPerMonth is nil to use the forecast.
	GrowthPerMonth *float64
	IgnorePending  bool
	Planned        placement.Query
	Survive        string
	Like           []string
	Described      []*model.Report
}

// PurchasePlan is the answer to a PurchaseRequest.
type PurchasePlan struct {
	*whatif.PurchasePlan
	// Today is the start of the day that the plan counts from.
	Today, By time.Time
	Growth    []whatif.Growth
	// WithoutForecast has the entries of Growth whose history is too short. They are taken not to grow.
	WithoutForecast map[int]bool
	// PendingUnknown is set when work may wait that the plan does not know of.
	PendingUnknown bool
	// PodsWaitingInQueues counts the waiting pods that lack quota, or are behind work that does.
	PodsWaitingInQueues int
	// Prices is nil without a PriceList.
	Prices        *model.Prices
	PriceWarnings []Warning
	Sample        bool
}

// PlanPurchase says which nodes to buy, and by when.
func (s *Service) PlanPurchase(ctx context.Context, request PurchaseRequest) (*PurchasePlan, error) {
	plan := &PurchasePlan{Today: s.now().UTC().Truncate(when.Day)}
	days, err := daysUntil(request.By, plan.Today)
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	if growth := request.GrowthPerMonth; growth != nil && (math.IsNaN(*growth) || *growth < 0 || *growth > maxGrowthPerMonth) {
		return nil, service.Mark(service.ErrInvalid, errors.New("growthPerMonth: must be from 0 to 2, which is 0% to 200%"))
	}
	fleet := advice.FleetFor(s.cluster, request.Planned.Workload)
	if fleet.Partial != nil {
		return nil, fleet.Partial
	}
	plan.By = plan.Today.AddDate(0, 0, days)
	plan.Sample = isSample(fleet.Snapshot)
	plan.Prices, plan.PriceWarnings = pricesOf(fleet.Snapshot)
	plan.Growth = whatif.RunningWork(fleet.Snapshot)
	if err := s.projectGrowth(ctx, plan, request.GrowthPerMonth, days); err != nil {
		return nil, err
	}
	query := whatif.PurchaseQuery{
		Days:      days,
		Growth:    plan.Growth,
		Planned:   request.Planned,
		Survive:   request.Survive,
		Like:      request.Like,
		Described: request.Described,
		Prices:    plan.Prices,
	}
	if !request.IgnorePending {
		list, err := pending.New(s.cluster).List(ctx, "")
		if err != nil {
			return nil, err
		}
		query.Waiting = waitingWork(list)
		plan.PendingUnknown = !list.Complete()
		for _, w := range list.Work {
			if w.Cause == pending.Quota || w.Cause == pending.EarlierWorkload {
				plan.PodsWaitingInQueues += w.Pods
			}
		}
	}
	plan.PurchasePlan, err = work.Bounded(ctx, func(ctx context.Context) (*whatif.PurchasePlan, error) {
		return whatif.PlanPurchase(ctx, fleet, query)
	})
	if errors.Is(err, whatif.ErrBadInput) {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// daysUntil returns how many days lie between today and a date, or in a span such as "90d".
func daysUntil(by string, today time.Time) (int, error) {
	by = strings.TrimSpace(by)
	var span time.Duration
	date, err := time.Parse(time.DateOnly, by)
	if err == nil {
		span = date.Sub(today)
	} else {
		span, err = when.Span(by)
	}
	days := int(span / when.Day)
	if err != nil || days < 1 || days > maxPlanDays {
		example := today.AddDate(0, 6, 0).Format(time.DateOnly)
		return 0, fmt.Errorf("by: %.40q is not a date such as %s, or a span such as 90d, from a day to two years ahead", by, example)
	}
	return days, nil
}

// waitingWork leaves out the work that its owner has stopped, and the work that no room would start.
func waitingWork(list *pending.List) []whatif.WaitingWork {
	var waiting []whatif.WaitingWork
	for _, w := range list.Work {
		// A DaemonSet's pod waits for one particular node.
		isForOneNode := strings.HasPrefix(w.Name, "DaemonSet/")
		neverStarts := w.Cause == pending.Inadmissible || w.Invalid != nil
		if w.Cause != pending.Suspended && !neverStarts && !isForOneNode {
			waiting = append(waiting, whatif.WaitingWork{Name: w.Namespace + "/" + w.Name, Workload: w.Workload})
		}
	}
	return waiting
}

// projectGrowth gives each of a plan's entries of Growth its projection.
func (s *Service) projectGrowth(ctx context.Context, plan *PurchasePlan, statedPerMonth *float64, days int) error {
	if statedPerMonth != nil {
		for i := range plan.Growth {
			plan.Growth[i].Projection = capacity.StatedGrowth(plan.Growth[i].Now, *statedPerMonth, days)
		}
		return nil
	}
	// A fleet in which no node has an instance type has no rollups by that label.
	scope := capacity.ScopeFleet
	if slices.ContainsFunc(plan.Growth, func(g whatif.Growth) bool { return g.NodeType != "" }) {
		scope = capacity.ScopeLabel + corev1.LabelInstanceTypeStable
	}
	rows, err := s.readRollups(ctx, capacity.Query{
		Scope:   scope,
		Since:   plan.Today.Add(-capacity.ForecastSpan),
		Until:   plan.Today.Add(when.Day),
		Step:    when.Day,
		Figures: capacity.PointFigures,
		Limit:   maxReportRows,
	})
	// ErrRefused means that the store keeps no history.
	if err != nil && !errors.Is(err, service.ErrRefused) {
		return err
	}
	daily := capacity.ByKey(rows)
	plan.WithoutForecast = map[int]bool{}
	for i := range plan.Growth {
		g := &plan.Growth[i]
		projection, ok := capacity.Project(daily[capacity.Key{Scope: scope, Resource: g.Resource, Name: g.NodeType}], s.now(), days)
		if !ok {
			plan.WithoutForecast[i] = true
			projection = capacity.StatedGrowth(g.Now, 0, days)
		}
		g.Projection = projection
	}
	return nil
}
