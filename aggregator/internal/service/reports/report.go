package reports

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/internal/when"
)

const defaultReportPeriod = 30 * when.Day

// ReportRequest asks for a report. Each field may be empty.
type ReportRequest struct {
	// The times are text, since a time such as "7d ago" depends on the service's clock.
	Since, Until               string
	CompareSince, CompareUntil string
	// GroupBy is a node label, or a level of the first topology.
	GroupBy string
}

func (r ReportRequest) namesPeriod() bool {
	return cmp.Or(r.Since, r.Until, r.CompareSince, r.CompareUntil) != ""
}

// Report sums up a fleet's capacity over a period, or at one moment.
type Report struct {
	// Timed is false for a report on one moment, whose Period, Compared and ChartStep are zero.
	Timed            bool
	Period, Compared Period
	ChartStep        time.Duration
	// GroupBy is empty if the report has no Groups.
	GroupBy string
	// Resources has the rows of the whole fleet.
	Resources, Groups, Namespaces []capacity.ReportRow
	Findings                      []capacity.Finding
	// Shapes has the pod shapes that the fleet runs now.
	Shapes []capacity.PodShape
	// Waste is nil if the report has neither hours by team nor prices.
	Waste    *Waste
	Warnings []Warning
	// Sample is set if the fleet has a made-up node.
	Sample bool
}

// GetReport reports on a period. If there is no history and the request names no period, it reports on the fleet as it
// stands.
func (s *Service) GetReport(ctx context.Context, request ReportRequest) (*Report, error) {
	fleet := s.cluster.Now()
	now := s.now()
	period, err := requestedPeriod(request.Since, request.Until).parse(now, now, defaultReportPeriod)
	if err != nil {
		return nil, err
	}
	compared, err := comparedPeriod(request, period, now)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(fleet.Partial, s.health.CheckStore()); err != nil {
		return nil, err
	}
	groupBy := s.reportGrouping(request.GroupBy, fleet)
	return work.Bounded(ctx, func(ctx context.Context) (*Report, error) {
		report, err := s.reportOnPeriod(ctx, fleet, groupBy, period, compared)
		// ErrRefused means that the period has no history, or that the store keeps none.
		if errors.Is(err, service.ErrRefused) && !request.namesPeriod() {
			report, err = reportOnMoment(ctx, fleet, groupBy)
		}
		if err != nil {
			return nil, err
		}
		report.Sample = isSample(fleet.Snapshot)
		report.Shapes = capacity.Shapes(fleet.Snapshot)
		report.Findings = capacity.Findings(report.Resources, report.Namespaces, report.Period.Until)
		report.Waste, err = s.wasteOfReport(ctx, fleet, report)
		return report, err
	})
}

// reportGrouping returns what a report's groups are by. The default is the first group label that some node has.
func (s *Service) reportGrouping(requested string, fleet placement.Fleet) string {
	// A request for namespaces gets the default too, since namespaces have a section of their own.
	if requested != "" && requested != capacity.ScopeNamespace {
		return strings.TrimPrefix(requested, capacity.ScopeLabel)
	}
	for _, key := range s.retention.GroupLabels() {
		hasLabel := func(node network.Member) bool { return node.Labels[key] != "" }
		if slices.ContainsFunc(fleet.Topologies.Members(), hasLabel) {
			return key
		}
	}
	return ""
}
