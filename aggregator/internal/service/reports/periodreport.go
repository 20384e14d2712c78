package reports

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/internal/when"
)

const (
	chartPoints   = 360
	maxReportRows = 500_000
)

// reportOnPeriod reports from the rollups. It fails with ErrRefused if the period has no rollups.
func (s *Service) reportOnPeriod(ctx context.Context, fleet placement.Fleet, groupBy string, period, compared Period) (*Report, error) {
	// The period was widened to whole hours, so its end can lie in the future.
	elapsed := period
	now := s.now()
	if now.Before(period.Until) {
		elapsed.Until = now
	}
	pending, err := s.store.PendingHours(ctx, elapsed.Since, elapsed.Until.Truncate(time.Hour))
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	resources, err := s.readSection(ctx, capacity.ScopeFleet, period, compared)
	if err != nil {
		return nil, err
	}
	if len(resources.Whole) == 0 {
		err := fmt.Errorf("there is no history from %s to %s", input.Stamp(period.Since), input.Stamp(period.Until))
		return nil, service.Mark(service.ErrRefused, err)
	}
	namespaces, err := s.readSection(ctx, capacity.ScopeNamespace, period, compared)
	if err != nil {
		return nil, err
	}
	report := &Report{
		Timed:      true,
		Period:     elapsed,
		Compared:   compared,
		ChartStep:  period.stepFor(chartPoints),
		GroupBy:    groupBy,
		Resources:  resources.Rows(elapsed.Until),
		Namespaces: namespaces.WithAbsentAsZero(resources).Rows(elapsed.Until),
		Warnings:   periodWarnings(resources.Whole, elapsed, pending),
	}
	if groupBy == "" {
		return report, nil
	}
	if err := s.addGroups(ctx, report, fleet, period, resources); err != nil {
		return nil, err
	}
	return report, nil
}

// addGroups gives a report its groups from the rollups or, if the rollups lack them, from the fleet as it stands.
func (s *Service) addGroups(ctx context.Context, report *Report, fleet placement.Fleet, period Period, resources capacity.Section) error {
	scope := s.scopeOf(report.GroupBy, fleet.Snapshot)
	if scope != "" {
		groups, err := s.readSection(ctx, scope, period, report.Compared)
		if err != nil {
			return err
		}
		// If a period has no groups at all, then history was not kept by them, and their figures are unknown.
		if len(groups.Whole) > 0 && len(groups.Compared) > 0 {
			groups = groups.WithAbsentAsZero(resources)
		}
		if len(groups.Whole) > 0 {
			report.Groups = groups.Rows(report.Period.Until)
			return nil
		}
	}
	report.Warnings = append(report.Warnings, GroupsNotKept{GroupBy: report.GroupBy})
	moment, err := capacity.Moment(ctx, fleet, []string{report.GroupBy})
	if err != nil {
		return err
	}
	report.Groups, err = groupsOfMoment(moment, report.GroupBy)
	return err
}

func periodWarnings(fleetRows []capacity.Row, period Period, pendingHours int) (warnings []Warning) {
	var reportedHours float64
	for i := range fleetRows {
		reportedHours = max(reportedHours, fleetRows[i].Hours())
	}
	periodHours := period.length().Hours()
	// A gap of up to 1% of the period and one hour gives no warning. The latest hour has no rollup yet.
	if reportedHours < 0.99*periodHours-1 {
		warnings = append(warnings, PartlyCovered{ReportedHours: reportedHours, PeriodHours: periodHours})
	}
	if pendingHours > 0 {
		warnings = append(warnings, HoursPending{Hours: pendingHours})
	}
	return warnings
}

// readSection reads the rollups of one scope. Only groups of nodes get trends, and only the fleet gets forecasts and charts.
func (s *Service) readSection(ctx context.Context, scope string, period, compared Period) (capacity.Section, error) {
	read := func(p Period, step time.Duration, figures []capacity.Figure) ([]capacity.Row, error) {
		return s.readRows(ctx, capacity.Query{
			Scope:      scope,
			Since:      p.Since,
			Until:      p.Until,
			Step:       step,
			Figures:    figures,
			Limit:      maxReportRows,
			Percentile: step == p.length() && scope != capacity.ScopeNamespace,
		})
	}
	section := capacity.Section{Timed: true}
	var err error
	section.Whole, err = read(period, period.length(), capacity.AllFigures())
	if err != nil {
		return section, err
	}
	section.Compared, err = read(compared, compared.length(), capacity.AllFigures())
	if err != nil {
		return section, err
	}
	if scope == capacity.ScopeNamespace || len(section.Whole) == 0 {
		return section, nil
	}
	forecastPeriod := Period{Since: period.Until.Add(-capacity.ForecastSpan).Truncate(when.Day), Until: period.Until}
	days, err := read(forecastPeriod, when.Day, capacity.PointFigures)
	if err != nil {
		return section, err
	}
	section.TrendDays = slices.DeleteFunc(slices.Clone(days), func(r capacity.Row) bool { return r.Start.Before(period.Since) })
	if scope != capacity.ScopeFleet {
		return section, nil
	}
	section.ForecastDays = days
	section.Chart, err = read(period, period.stepFor(chartPoints), capacity.PointFigures)
	return section, err
}
