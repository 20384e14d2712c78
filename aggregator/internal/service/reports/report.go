package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultReportPeriod = 30 * when.Day
	chartPoints         = 360
	maxReportRows       = 500_000
)

// GetReport reports on a period. If there is no history and the request names no period, it reports on the fleet as it
// stands.
func (s *Service) GetReport(ctx context.Context, request *headroomv1.GetReportRequest) (*headroomv1.Report, error) {
	now := s.cluster.Now()
	report := &headroomv1.Report{Sample: isSample(now.Snapshot)}
	// Namespaces have a section of their own in any case.
	report.GroupBy = strings.TrimPrefix(request.GetGroupBy(), capacity.ScopeLabel)
	if slices.Contains([]string{"", capacity.ScopeNamespace}, request.GetGroupBy()) {
		report.GroupBy = ""
		labels := s.retention.GroupLabels()
		if at := slices.IndexFunc(labels, func(key string) bool { return hasLabel(now, key) }); at >= 0 {
			report.GroupBy = labels[at]
		}
	}
	p, err := periodOf(s.now(), "", request.GetSince(), request.GetUntil(), s.now(), defaultReportPeriod)
	if err != nil {
		return nil, err
	}
	compared, err := periodOf(s.now(), "compare", request.GetCompareSince(), request.GetCompareUntil(), p.since, p.length())
	if request.GetCompareSince() != "" && request.GetCompareUntil() == "" {
		compared, err = periodFrom(s.now(), request.GetCompareSince(), p.length())
	}
	err = cmp.Or(err, now.Partial, s.health.CheckStore())
	if err != nil {
		return nil, err
	}
	timed := request.GetSince()+request.GetUntil()+request.GetCompareSince()+request.GetCompareUntil() != ""
	return work.Bounded(ctx, func(ctx context.Context) (_ *headroomv1.Report, err error) {
		err = s.reportOver(ctx, report, p, compared, now)
		if errors.Is(err, service.ErrRefused) && !timed {
			err = nil // The store keeps no history, and the request needs none.
		}
		switch {
		case err != nil || report.Resources != nil:
		case timed:
			err = service.Mark(service.ErrRefused, fmt.Errorf("there is no history from %s to %s", input.Stamp(p.since), input.Stamp(p.until)))
		default:
			err = reportMoment(ctx, report, now)
		}
		if err != nil {
			return nil, err
		}
		report.Shapes = capacity.Shapes(now.Snapshot)
		capacity.AddFindings(report)
		return report, nil
	})
}

func hasLabel(f placement.Fleet, key string) bool {
	return slices.ContainsFunc(f.Topologies.Members(), func(m network.Member) bool { return m.Labels[key] != "" })
}

func reportMoment(ctx context.Context, report *headroomv1.Report, f placement.Fleet) error {
	if f.Len() == 0 {
		report.Warnings = append(report.Warnings, "the fleet has no nodes")
	}
	unseen := 0
	for node := range f.From("") {
		if node.Kubelet == nil && !node.Setting.NoKubelet && len(node.Pods) == 0 && !node.Watched {
			unseen++
		}
	}
	if unseen > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("nodes that are taken to be empty because no pod is known there: %d", unseen))
	}
	rows, err := momentGroups(ctx, report, f)
	report.Resources = capacity.Section{Whole: capacity.Within(rows, capacity.ScopeFleet)}.Rows(time.Time{})
	report.Namespaces = capacity.Section{Whole: capacity.Within(rows, capacity.ScopeNamespace)}.Rows(time.Time{})
	return err
}

// momentGroups gives a report its groups, and returns the rows of every scope.
func momentGroups(ctx context.Context, report *headroomv1.Report, f placement.Fleet) ([]capacity.Row, error) {
	rows, err := capacity.Moment(ctx, f, []string{report.GetGroupBy()})
	groups := capacity.Within(rows, capacity.ScopeLabel+report.GetGroupBy())
	if len(groups) == 0 {
		groups = capacity.Within(rows, capacity.ScopeLevel+strings.TrimPrefix(report.GetGroupBy(), capacity.ScopeLevel))
	}
	if err == nil && len(groups) == 0 && report.GetGroupBy() != "" {
		err = service.Mark(service.ErrInvalid, fmt.Errorf("groupBy: no node has the label %.253q, and no level that name", report.GetGroupBy()))
	}
	report.Groups = capacity.Section{Whole: groups}.Rows(time.Time{})
	return rows, err
}

// reportOver leaves the report as it is if the period has no rollups.
func (s *Service) reportOver(ctx context.Context, report *headroomv1.Report, p, compared period, now placement.Fleet) error {
	end := slices.MinFunc([]time.Time{p.until, s.now()}, time.Time.Compare)
	pending, err := s.store.PendingHours(ctx, p.since, end.Truncate(time.Hour))
	if err != nil {
		return service.Mark(service.ErrUnavailable, err)
	}
	whole, err := s.section(ctx, capacity.ScopeFleet, p, compared)
	if err != nil || whole.Whole == nil {
		return err
	}
	report.Since = timestamppb.New(p.since)
	report.Until = timestamppb.New(end)
	report.Resources = whole.Rows(end)
	report.Step = durationpb.New(whole.ChartStep)
	report.CompareSince = timestamppb.New(compared.since)
	report.CompareUntil = timestamppb.New(compared.until)
	if hours := capacity.Hours(whole.Whole); hours < 0.99*end.Sub(p.since).Hours()-1 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("nodes reported for %.1f of the period's %.0f hours; the figures are of those", hours, end.Sub(p.since).Hours()))
	}
	if pending > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("hours that are still being summed up or corrected: %d", pending))
	}
	namespaces, err := s.section(ctx, capacity.ScopeNamespace, p, compared)
	report.Namespaces = namespaces.Rows(end)
	if err != nil || report.GetGroupBy() == "" {
		return err
	}
	if scope := s.scopeOf(report.GetGroupBy(), now.Snapshot); scope != "" {
		groups, err := s.section(ctx, scope, p, compared)
		report.Groups = groups.Rows(end)
		if err != nil || groups.Whole != nil {
			return err
		}
	}
	report.Warnings = append(report.Warnings, fmt.Sprintf(
		"the groups are as they stand now, since history is not kept by %s; 'headroom serve --group-label' keeps it", report.GetGroupBy()))
	_, err = momentGroups(ctx, report, now)
	return err
}

func (s *Service) section(ctx context.Context, scope string, p, compared period) (section capacity.Section, err error) {
	read := func(p period, step time.Duration, figures []capacity.Figure) (rows []capacity.Row) {
		if err == nil {
			rows, err = s.seriesRows(ctx, capacity.Query{
				Scope:      scope,
				Since:      p.since,
				Until:      p.until,
				Step:       step,
				Figures:    figures,
				Limit:      maxReportRows,
				Percentile: step == p.length() && scope != capacity.ScopeNamespace,
			})
		}
		return rows
	}
	section = capacity.Section{Timed: true, Whole: read(p, p.length(), capacity.AllFigures()), Compared: read(compared, compared.length(), capacity.AllFigures())}
	if scope == capacity.ScopeNamespace || section.Whole == nil {
		return section, err
	}
	days := read(period{p.until.Add(-capacity.ForecastSpan).Truncate(when.Day), p.until}, when.Day, capacity.PointFigures)
	section.Daily = slices.DeleteFunc(slices.Clone(days), func(r capacity.Row) bool { return r.Start.Before(p.since) })
	if scope == capacity.ScopeFleet {
		section.Ahead = days
		section.ChartStep = p.stepFor(chartPoints)
		section.Chart = read(p, section.ChartStep, capacity.PointFigures)
	}
	return section, err
}
