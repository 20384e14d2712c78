package message

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func reportDay(day int) time.Time { return time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC) }

func expectReportJSON(t *testing.T, wantJSON string, got proto.Message) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if err := protojson.Unmarshal([]byte(wantJSON), want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// reportTestRow returns a row of two hours. Each figure has another value, and was measured for half of the time.
func reportTestRow(scope, name string) capacity.Row {
	return capacity.Row{
		Key:     capacity.Key{Scope: scope, Resource: amount.CPU, Name: name},
		Start:   reportDay(2),
		Seconds: 7200,
		Peak:    70,
		P95:     65,
		Figures: capacity.Figures{
			capacity.Capacity: 200, capacity.Allocated: 60, capacity.Unknown: 21, capacity.Silent: 23,
			capacity.FinishedInit: 25, capacity.Misaligned: 27,
			capacity.Assessed: 0.5, capacity.FitsCurrentPods: 1, capacity.NUMAFragments: 2, capacity.Stranded: 3, capacity.Slivers: 4,
			capacity.Remainders: 5, capacity.Scattered: 6, capacity.Unhealthy: 7, capacity.Closed: 8, capacity.Oversized: 9,
			capacity.Metered: 0.5, capacity.Used: 10, capacity.IdleExclusive: 11,
		},
	}
}

func TestCapacityReportOnAPeriod(t *testing.T) {
	fleet := reportTestRow(capacity.ScopeFleet, "")
	report := &reports.Report{
		Timed:     true,
		Period:    reports.Period{Since: reportDay(2), Until: reportDay(3)},
		Compared:  reports.Period{Since: reportDay(1), Until: reportDay(2)},
		ChartStep: 4 * time.Hour,
		Resources: []capacity.ReportRow{{
			Row:          fleet,
			Timed:        true,
			Compared:     &capacity.Row{Key: fleet.Key, Seconds: 3600},
			TrendPerWeek: new(1.5),
			Forecast:     &capacity.Forecast{Outlook: capacity.ForecastRunsOut, Earliest: reportDay(9), BacktestError: 2, Days: 30},
			Chart:        []capacity.Row{fleet},
		}},
		Namespaces: []capacity.ReportRow{{Row: reportTestRow(capacity.ScopeNamespace, "ml"), Timed: true}},
	}
	expectReportJSON(t, `{
		"since": "2026-03-02T00:00:00Z", "until": "2026-03-03T00:00:00Z",
		"compareSince": "2026-03-01T00:00:00Z", "compareUntil": "2026-03-02T00:00:00Z", "step": "14400s",
		"resources": [{
			"resource": "cpu",
			"figures": {
				"hours": 2, "capacity": 200, "allocated": 60, "allocatedHours": 120, "peak": 70, "p95": 65,
				"used": 20, "unknown": 21, "silent": 23,
				"room": {
					"free": 72, "fitsCurrentPods": 2, "numaFragments": 4, "stranded": 6, "slivers": 8,
					"remainders": 10, "scattered": 12, "unhealthy": 14, "closed": 16
				},
				"waste": {"idleExclusive": 22, "finishedInit": 25, "misaligned": 27, "prized": 18}
			},
			"compared": {"hours": 1, "peak": 0, "p95": 0, "waste": {}},
			"trendPerWeek": 1.5,
			"forecast": {"outlook": "FORECAST_OUTLOOK_RUNS_OUT", "earliest": "2026-03-09T00:00:00Z", "backtestError": 2, "days": 30},
			"points": [{
				"time": "2026-03-02T00:00:00Z", "coverage": 0.5,
				"capacity": 200, "allocated": 60, "peak": 70, "unknown": 21, "silent": 23, "fitsCurrentPods": 2, "used": 20
			}]
		}],
		"namespaces": [{
			"resource": "cpu", "group": "ml",
			"figures": {
				"hours": 2, "capacity": 200, "allocated": 60, "allocatedHours": 120, "peak": 70, "used": 20, "unknown": 21, "silent": 23,
				"waste": {"idleExclusive": 22, "finishedInit": 25, "misaligned": 27, "prized": 18}
			}
		}]
	}`, CapacityReport(report))
}

func TestCapacityReportOnAMomentHasNoTimes(t *testing.T) {
	nodes := capacity.Row{
		Key:     capacity.Key{Scope: "label:pool", Resource: capacity.Nodes, Name: "batch"},
		Seconds: 1,
		Peak:    2,
		Figures: capacity.Figures{capacity.Capacity: 3, capacity.Allocated: 2, capacity.Assessed: 1},
	}
	report := &reports.Report{
		GroupBy: "pool",
		Groups:  []capacity.ReportRow{{Row: nodes}},
		Shapes: []capacity.PodShape{
			{Requests: amount.Map{amount.CPU: 8000}, Devices: map[string]float64{"x.io/gpu": 2}, WholeCPUs: true, Pods: 4, GangSize: 2},
			{Devices: map[string]float64{"x.io/gpu": 1.0 / 3}, Pods: 1},
		},
		Warnings: []reports.Warning{reports.NodesAssumedEmpty{Nodes: 1}},
		Sample:   true,
	}
	expectReportJSON(t, `{
		"groupBy": "pool",
		"groups": [{"resource": "nodes", "group": "batch", "figures": {"capacity": 3, "allocated": 2, "waste": {}}}],
		"shapes": [
			{"description": "8 CPUs, 2 x.io/gpu (Guaranteed)", "pods": 4, "gangSize": 2},
			{"description": "0.333 x.io/gpu", "pods": 1}
		],
		"warnings": ["nodes that are taken to be empty because no pod is known there: 1"],
		"sample": true
	}`, CapacityReport(report))
}

func TestSeriesResponseHasASeriesForEachKey(t *testing.T) {
	point := func(namespace string, day int) capacity.Row {
		key := capacity.Key{Scope: capacity.ScopeNamespace, Resource: amount.CPU, Name: namespace}
		return capacity.Row{Key: key, Start: reportDay(day), Seconds: 3600, Figures: capacity.Figures{capacity.Assessed: 1}}
	}
	rows := []capacity.Row{point("ml", 1), point("ml", 2), point("web", 1)}
	expectReportJSON(t, `{
		"series": [
			{"resource": "cpu", "group": "ml", "points": [
				{"time": "2026-03-01T00:00:00Z", "coverage": 1}, {"time": "2026-03-02T00:00:00Z", "coverage": 1}
			]},
			{"resource": "cpu", "group": "web", "points": [{"time": "2026-03-01T00:00:00Z", "coverage": 1}]}
		],
		"step": "3600s", "pendingHours": 2, "sample": true
	}`, SeriesResponse(&reports.Series{Rows: rows, Step: time.Hour, PendingHours: 2, Sample: true}))
}

func TestReportAndSeriesRequestsKeepEveryField(t *testing.T) {
	report := &headroomv1.GetReportRequest{Since: "a", Until: "b", CompareSince: "c", CompareUntil: "d", GroupBy: "e"}
	wantReport := reports.ReportRequest{Since: "a", Until: "b", CompareSince: "c", CompareUntil: "d", GroupBy: "e"}
	if diff := cmp.Diff(wantReport, CapacityReportRequest(report)); diff != "" {
		t.Error(diff)
	}
	series := &headroomv1.GetSeriesRequest{
		Since: "a", Until: "b", GroupBy: "c", Resources: []string{"d"}, Groups: []string{"e"}, Step: durationpb.New(time.Hour),
	}
	wantSeries := reports.SeriesRequest{
		Since: "a", Until: "b", GroupBy: "c", Resources: []string{"d"}, Groups: []string{"e"}, Step: time.Hour,
	}
	if diff := cmp.Diff(wantSeries, SeriesRequest(series)); diff != "" {
		t.Error(diff)
	}
}
