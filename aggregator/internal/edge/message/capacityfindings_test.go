package message

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

func TestReportFindingText(t *testing.T) {
	// This time is midnight in UTC.
	comparedSince := reportDay(1).In(time.FixedZone("east", 3600))
	report := &reports.Report{Timed: true, Compared: reports.Period{Since: comparedSince}}
	forecast := capacity.Forecast{Outlook: capacity.ForecastRunsOut, Earliest: reportDay(9), Latest: reportDay(20), BacktestError: 2.5}
	for _, test := range []struct {
		resource string
		cause    capacity.FindingCause
		want     string
	}{
		{
			"nodes", capacity.SilentNodes{Nodes: 3},
			"3 nodes did not report, and are left out of every figure. 'headroom doctor' lists those that are silent now.",
		},
		{"class.headroom.dev/big", capacity.FullyAllocated{}, "big has been fully allocated in the last week."},
		{
			"cpu", capacity.RunningOut{Forecast: forecast},
			"CPU runs out between 9 Mar 2026 and 20 Mar 2026, if its daily peak goes on growing. " +
				"On past weeks this forecast was off by 2.5 CPUs.",
		},
		{
			"memory", capacity.Loss{Figure: capacity.FinishedInit, Amount: 3 << 30, Namespace: "ml", NamespaceShare: 0.75},
			"25% of memory capacity (3Gi on average) is kept by init containers that have finished, 75% of that in namespace ml.",
		},
		{"cpu", capacity.AllocationChange{From: 20, To: 50}, "Allocation of CPU rose from 20 to 50, against the period from 2026-03-01."},
		{"cpu", capacity.AllocationChange{From: 50, To: 20}, "Allocation of CPU fell from 50 to 20, against the period from 2026-03-01."},
	} {
		got := reportFindingText(capacity.Finding{Resource: test.resource, Size: 0.25, Cause: test.cause}, report)
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestReportShowsTheTwelveLargestFindingsWithTiesInOrderOfText(t *testing.T) {
	report := &reports.Report{}
	add := func(figure capacity.Figure, size float64) {
		loss := capacity.Loss{Figure: figure, Amount: 8}
		report.Findings = append(report.Findings, capacity.Finding{Resource: "cpu", Size: size, Cause: loss})
	}
	add(capacity.Unknown, 0.2)
	for figure := range reportLossPredicates {
		add(figure, 0.25)
	}
	var got []string
	for _, finding := range reportFindings(report) {
		got = append(got, strings.TrimPrefix(finding.GetText(), "25% of CPU capacity (8) "))
	}
	want := []string{
		"is free on nodes that are cordoned or not ready.",
		"is free only in NUMA fragments: the node's totals have room for the pods that run here, and its kubelet would reject them.",
		"is held by pods that span NUMA nodes needlessly.",
		"is held by pods that would accept a device with less memory.",
		"is allocated and runs nothing.",
		"is in an unknown state, and counts as neither allocated nor free.",
		"is kept by init containers that have finished.",
		"is left in slivers of shared devices, too small for the pods that run here.",
		"is left over in amounts smaller than the pods that run here ask of one node.",
		"is scattered over racks, so that no whole gang fits in one.",
		"is stranded on nodes that lack the CPUs, memory or devices to go with it.",
		"is unhealthy.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReportWarningText(t *testing.T) {
	for _, test := range []struct {
		warning reports.Warning
		want    string
	}{
		{reports.EmptyFleet{}, "the fleet has no nodes"},
		{reports.HoursPending{Hours: 3}, "hours that are still being summed up or corrected: 3"},
		{
			reports.PartlyCovered{ReportedHours: 48, PeriodHours: 72},
			"nodes reported for 48.0 of the period's 72 hours; the figures are of those",
		},
		{
			reports.GroupsNotKept{GroupBy: "team"},
			"the groups are as they stand now, since history is not kept by team; 'headroom serve --group-label' keeps it",
		},
	} {
		if diff := cmp.Diff(test.want, reportWarningText(test.warning)); diff != "" {
			t.Error(diff)
		}
	}
}
