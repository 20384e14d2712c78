package reports_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

func getReport(t *testing.T, s *reports.Service, request reports.ReportRequest) *reports.Report {
	t.Helper()
	report, err := s.GetReport(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// allocatedCPUs returns the mean allocation of CPUs in each group.
func allocatedCPUs(rows []capacity.ReportRow) map[string]float64 {
	allocated := map[string]float64{}
	for _, row := range rows {
		if row.Resource == "cpu" {
			allocated[row.Name] = row.Figures[capacity.Allocated]
		}
	}
	return allocated
}

func TestReportOnAPeriod(t *testing.T) {
	report := getReport(t, newService(twoDays(), busyNode), reports.ReportRequest{Since: "1d ago"})
	expectEqual(t, true, report.Timed)
	expectEqual(t, map[string]float64{"": 50}, allocatedCPUs(report.Resources))
	expectEqual(t, map[string]float64{"ml": 4}, allocatedCPUs(report.Namespaces))
	expectEqual(t, time.Hour, report.ChartStep)
	expectEqual(t, 24, len(report.Resources[0].Chart))
	expectEqual(t, 1, len(report.Shapes))
	expectEqual(t, []reports.Warning{}, report.Warnings)
	expectEqual(t, []capacity.Finding{{Resource: "cpu", Size: 0.3, Cause: capacity.AllocationChange{From: 20, To: 50}}}, report.Findings)
}

func TestReportComparesANamespaceThatCameOrWent(t *testing.T) {
	store := twoDays().add(capacity.Key{Scope: capacity.ScopeNamespace, Resource: "cpu", Name: "gone"}, 48, 24, 6)
	changes := func(request reports.ReportRequest) map[string][2]float64 {
		beforeAndAfter := map[string][2]float64{}
		for _, row := range getReport(t, newService(store, busyNode), request).Namespaces {
			if row.Compared != nil {
				beforeAndAfter[row.Name] = [2]float64{row.Compared.Figures[capacity.Allocated], row.Figures[capacity.Allocated]}
			}
		}
		return beforeAndAfter
	}
	expectEqual(t, map[string][2]float64{"ml": {0, 4}, "gone": {6, 0}}, changes(reports.ReportRequest{Since: "1d ago"}))
	// Nothing is known of a period before history, so it is not taken for zero.
	expectEqual(t, map[string][2]float64{}, changes(reports.ReportRequest{Since: "1d ago", CompareSince: "9d ago"}))
}

func TestForecastReachesBeforeThePeriodAndTheTrendDoesNot(t *testing.T) {
	store := (&fakeStore{}).add(fleetCPU, 30*24, 0, 50)
	cpu := getReport(t, newService(store), reports.ReportRequest{Since: "1d ago"}).Resources[0]
	// The history begins and ends at noon, so it has 29 whole days.
	expectEqual(t, &capacity.Forecast{Outlook: capacity.ForecastLasts, Days: 29}, cpu.Forecast)
	expectEqual(t, (*float64)(nil), cpu.TrendPerWeek)
	cpu = getReport(t, newService(store), reports.ReportRequest{}).Resources[0]
	expectEqual(t, new(0.0), cpu.TrendPerWeek)
}

func TestReportPeriods(t *testing.T) {
	between := func(since, until int) reports.Period {
		return reports.Period{Since: hoursAgo(since), Until: hoursAgo(until)}
	}
	for name, test := range map[string]struct {
		request          reports.ReportRequest
		period, compared reports.Period
	}{
		"the default is 30 days":        {reports.ReportRequest{}, between(720, 0), between(1440, 720)},
		"a period is widened to hours":  {reports.ReportRequest{Since: "150m ago", Until: "90m ago"}, between(3, 1), between(5, 3)},
		"a period ends now at the most": {reports.ReportRequest{Since: "2h ago", Until: "2030-01-01"}, between(2, 0), between(4, 2)},
		"only compareSince is given":    {reports.ReportRequest{Since: "2h ago", CompareSince: "570m ago"}, between(2, 0), between(10, 8)},
		"only compareUntil is given":    {reports.ReportRequest{Since: "2h ago", CompareUntil: "10h ago"}, between(2, 0), between(12, 10)},
		"both are given": {
			reports.ReportRequest{Since: "2h ago", CompareSince: "20h ago", CompareUntil: "10h ago"}, between(2, 0), between(20, 10),
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := getReport(t, newService(twoDays()), test.request)
			expectEqual(t, test.period, report.Period)
			expectEqual(t, test.compared, report.Compared)
		})
	}
}

func TestReportDoesNotEndInTheFuture(t *testing.T) {
	now := scenario.Now.Add(20 * time.Minute)
	report := getReport(t, newServiceAt(now, twoDays()), reports.ReportRequest{Since: "2h ago"})
	expectEqual(t, reports.Period{Since: hoursAgo(2), Until: now}, report.Period)
}

func TestReportWarnsOfMissingAndPendingHours(t *testing.T) {
	store := twoDays()
	store.pending = 3
	report := getReport(t, newService(store), reports.ReportRequest{Since: "3d ago"})
	want := []reports.Warning{reports.PartlyCovered{ReportedHours: 48, PeriodHours: 72}, reports.HoursPending{Hours: 3}}
	expectEqual(t, want, report.Warnings)
}

func TestReportGroups(t *testing.T) {
	for requested, want := range map[string]struct {
		groupBy   string
		allocated map[string]float64
		notKept   bool
	}{
		"":            {groupBy: "pool", allocated: map[string]float64{"batch": 30}},
		"namespace":   {groupBy: "pool", allocated: map[string]float64{"batch": 30}},
		"label:pool":  {groupBy: "pool", allocated: map[string]float64{"batch": 30}},
		"team":        {groupBy: "team", allocated: map[string]float64{"red": 4}, notKept: true},
		"level:block": {groupBy: "level:block", allocated: map[string]float64{"b1": 4}, notKept: true},
	} {
		t.Run("by "+requested, func(t *testing.T) {
			report := getReport(t, newService(twoDays(), busyNode), reports.ReportRequest{Since: "1d ago", GroupBy: requested})
			expectEqual(t, want.groupBy, report.GroupBy)
			expectEqual(t, want.allocated, allocatedCPUs(report.Groups))
			expectEqual(t, !want.notKept, report.Groups[0].Timed)
			var warnings []reports.Warning
			if want.notKept {
				warnings = append(warnings, reports.GroupsNotKept{GroupBy: want.groupBy})
			}
			expectEqual(t, warnings, report.Warnings)
		})
	}
}

func TestReportCoversOneMomentIfThereIsNoHistory(t *testing.T) {
	for name, store := range map[string]*fakeStore{
		"the store is empty":         {},
		"the store keeps no history": failing("PendingHours", service.ErrRefused),
	} {
		t.Run(name, func(t *testing.T) {
			sampleNode := scenario.Node("b").Label(model.SampleLabel, "true")
			report := getReport(t, newService(store, busyNode, sampleNode, scenario.Node("c").Watched()), reports.ReportRequest{})
			expectEqual(t, false, report.Timed)
			expectEqual(t, true, report.Sample)
			expectEqual(t, map[string]float64{"": 4}, allocatedCPUs(report.Resources))
			expectEqual(t, map[string]float64{"default": 4}, allocatedCPUs(report.Namespaces))
			expectEqual(t, map[string]float64{"batch": 4, "": 0}, allocatedCPUs(report.Groups))
			expectEqual(t, []reports.Warning{reports.NodesAssumedEmpty{Nodes: 1}}, report.Warnings)
		})
	}
}

func TestReportOnAnEmptyFleet(t *testing.T) {
	want := &reports.Report{Warnings: []reports.Warning{reports.EmptyFleet{}}}
	expectEqual(t, want, getReport(t, newService(&fakeStore{}), reports.ReportRequest{}))
}

func TestReportErrors(t *testing.T) {
	for name, test := range map[string]struct {
		store   *fakeStore
		request reports.ReportRequest
		kind    error
		text    string
	}{
		"a period without history": {
			store:   &fakeStore{},
			request: reports.ReportRequest{Since: "1d ago"},
			kind:    service.ErrRefused,
			text:    "there is no history from 2025-12-31T12:00:00Z to 2026-01-01T12:00:00Z",
		},
		"a period in a store that keeps no history": {
			store:   failing("PendingHours", service.ErrRefused),
			request: reports.ReportRequest{CompareUntil: "1d ago"},
			kind:    service.ErrRefused,
			text:    "refused",
		},
		"a period that runs backwards": {
			store:   twoDays(),
			request: reports.ReportRequest{Since: "1h ago", Until: "2h ago"},
			kind:    service.ErrInvalid,
			text:    "since: 2026-01-01T11:00:00Z must lie before 2026-01-01T10:00:00Z, by at most 100 years",
		},
		"too long a period to compare with": {
			store:   twoDays(),
			request: reports.ReportRequest{CompareSince: "1900-01-01", CompareUntil: "2025-01-01"},
			kind:    service.ErrInvalid,
			text:    "compareSince: 1900-01-01T00:00:00Z must lie before 2025-01-01T00:00:00Z, by at most 100 years",
		},
		"an unknown label": {
			store:   twoDays(),
			request: reports.ReportRequest{GroupBy: "colour"},
			kind:    service.ErrInvalid,
			text:    `groupBy: no node has the label "colour", and no level that name`,
		},
		"an unhealthy store":           {store: failing("CheckStore", errAway), kind: errAway, text: errAway.Error()},
		"pending hours cannot be read": {store: failing("PendingHours", errAway), kind: service.ErrUnavailable, text: errAway.Error()},
		"the rollups cannot be read":   {store: failing("Rollups", errAway), kind: service.ErrUnavailable, text: errAway.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newService(test.store, busyNode).GetReport(t.Context(), test.request)
			expectError(t, test.kind, test.text, err)
		})
	}
}
