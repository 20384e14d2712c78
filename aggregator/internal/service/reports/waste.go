package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/cost"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

const (
	defaultWorkloads = 20
	maxWorkloads     = 1000
	// reportWorkloads is how many workloads a capacity report lists.
	reportWorkloads = 5
)

// WasteRequest asks who holds idle devices, and what that costs. Each field may be empty.
type WasteRequest struct {
	Since, Until string
	// Month is such as "2026-11", in place of Since and Until.
	Month     string
	TeamLabel string
	Limit     int
}

// Waste is the answer to a WasteRequest.
type Waste struct {
	cost.Report
	// Period is zero for an answer on one hour of the fleet as it stands.
	Period Period
	// Now is when the answer was made. It is zero if Period is.
	Now       time.Time
	TeamLabel string
	// Prices is nil without a PriceList.
	Prices   *model.Prices
	Warnings []Warning
	Sample   bool
}

// GetWaste answers on a period. If there is no history and the request names no period, it answers on the fleet as it stands.
func (s *Service) GetWaste(ctx context.Context, request WasteRequest) (*Waste, error) {
	if request.Limit < 0 || request.Limit > maxWorkloads {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("limit: %d is not from 1 to %d", request.Limit, maxWorkloads))
	}
	if request.TeamLabel != "" && len(validation.IsQualifiedName(request.TeamLabel)) > 0 {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("teamLabel: %.100q is not the key of a label", request.TeamLabel))
	}
	period, err := request.period(s.now())
	if err != nil {
		return nil, err
	}
	fleet := s.cluster.Now()
	if err := cmp.Or(fleet.Partial, s.health.CheckStore()); err != nil {
		return nil, err
	}

	return work.Bounded(ctx, func(ctx context.Context) (*Waste, error) {
		waste, err := s.wasteInPeriod(ctx, fleet, period, request.TeamLabel, cmp.Or(request.Limit, defaultWorkloads))
		namesPeriod := cmp.Or(request.Since, request.Until, request.Month) != ""
		if errors.Is(err, service.ErrRefused) && !namesPeriod {
			return wasteAtMoment(ctx, fleet, request.TeamLabel)
		}
		return waste, err
	})
}

func (r WasteRequest) period(now time.Time) (Period, error) {
	if r.Month == "" {
		return requestedPeriod(r.Since, r.Until).parse(now, now, defaultReportPeriod)
	}

	start, err := time.Parse("2006-01", r.Month)
	switch {
	case r.Since != "" || r.Until != "":
		return Period{}, service.Mark(service.ErrInvalid, errors.New("month: give either a month, or since and until"))
	case err != nil || !start.Before(now):
		return Period{}, service.Mark(service.ErrInvalid, fmt.Errorf("month: %.40q is not a month that has begun, such as %s", r.Month, now.Format("2006-01")))
	}
	return Period{Since: start, Until: start.AddDate(0, 1, 0)}, nil
}

func newWaste(fleet placement.Fleet, teamLabel string) *Waste {
	waste := &Waste{TeamLabel: teamLabel, Sample: isSample(fleet.Snapshot)}
	waste.Prices, waste.Warnings = pricesOf(fleet.Snapshot)
	return waste
}

// pricesOf returns the fleet's only PriceList or, of several, the one named "default".
func pricesOf(fleet cache.Snapshot) (*model.Prices, []Warning) {
	lists := slices.DeleteFunc(slices.Clone(fleet.Definitions), func(d *model.Definition) bool { return d.Prices == nil })
	if named := fleet.Definition(model.Ref{Kind: model.PriceList, Name: "default"}); named != nil {
		return named.Prices, nil
	}
	switch len(lists) {
	case 0:
		return nil, nil
	case 1:
		return lists[0].Prices, nil
	}
	return nil, []Warning{SeveralPriceLists{}}
}

// wasteInPeriod fails with ErrRefused if the period has no history.
func (s *Service) wasteInPeriod(ctx context.Context, fleet placement.Fleet, period Period, teamLabel string, limit int) (*Waste, error) {
	// The store cannot rank workloads by cost, because it has no prices. It returns extra workloads, and the costliest are chosen below.
	hours, idlest, counted, err := s.store.Hours(ctx, period.Since, period.Until, limit+maxWorkloads)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if counted == 0 {
		err := fmt.Errorf("no hours by team are kept from %s to %s", input.Stamp(period.Since), input.Stamp(period.Until))
		return nil, service.Mark(service.ErrRefused, err)
	}
	kept := capacity.TeamLabels(s.retention.GroupLabels())
	if teamLabel != "" && !slices.Contains(kept, teamLabel) {
		err := fmt.Errorf("teamLabel: history is kept by %s, and not by %s; add it with 'headroom serve --group-label'", strings.Join(kept, ", "), teamLabel)
		return nil, service.Mark(service.ErrInvalid, err)
	}

	waste := newWaste(fleet, teamLabel)
	waste.Period = period
	waste.Now = s.now()
	if waste.Now.Before(period.Until) {
		waste.Period.Until = waste.Now
	}
	waste.Report = cost.Compute(hours, idlest, waste.Prices, teamLabel)
	waste.Workloads = waste.Workloads[:min(limit, len(waste.Workloads))]
	// The latest hour has no rollup yet.
	if length := waste.Period.length().Hours(); float64(counted) < length-1 {
		waste.Warnings = append(waste.Warnings, PartlyCovered{ReportedHours: float64(counted), PeriodHours: length})
	}
	return waste, nil
}

func wasteAtMoment(ctx context.Context, fleet placement.Fleet, teamLabel string) (*Waste, error) {
	hours, err := capacity.MomentHours(ctx, fleet, []string{teamLabel})
	if err != nil {
		return nil, err
	}
	waste := newWaste(fleet, teamLabel)
	waste.Report = cost.Compute(hours, nil, waste.Prices, teamLabel)
	waste.Warnings = append(waste.Warnings, momentWarnings(fleet)...)
	return waste, nil
}

// wasteOfReport returns the section of a capacity report on idle devices and costs, or nil if there is nothing to say.
func (s *Service) wasteOfReport(ctx context.Context, fleet placement.Fleet, report *Report) (*Waste, error) {
	if !report.Timed {
		if prices, _ := pricesOf(fleet.Snapshot); prices == nil {
			return nil, nil
		}
		return wasteAtMoment(ctx, fleet, "")
	}
	waste, err := s.wasteInPeriod(ctx, fleet, report.Period, "", reportWorkloads)
	if errors.Is(err, service.ErrRefused) {
		return nil, nil
	}
	return waste, err
}
