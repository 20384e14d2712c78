package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxReportFindings = 12

// reportLossPredicates has, for each figure of a capacity.Loss, the end of a sentence that begins with the lost amount.
var reportLossPredicates = map[capacity.Figure]string{
	capacity.Unknown: "is in an unknown state, and counts as neither allocated nor free",
	capacity.NUMAFragments: "is free only in NUMA fragments: " +
		"the node's totals have room for the pods that run here, and its kubelet would reject them",
	capacity.Stranded:      "is stranded on nodes that lack the CPUs, memory or devices to go with it",
	capacity.Slivers:       "is left in slivers of shared devices, too small for the pods that run here",
	capacity.Remainders:    "is left over in amounts smaller than the pods that run here ask of one node",
	capacity.Scattered:     "is scattered over racks, so that no whole gang fits in one",
	capacity.Unhealthy:     "is unhealthy",
	capacity.Closed:        "is free on nodes that are cordoned or not ready",
	capacity.IdleExclusive: "is allocated and runs nothing",
	capacity.FinishedInit:  "is kept by init containers that have finished",
	capacity.Misaligned:    "is held by pods that span NUMA nodes needlessly",
	capacity.Oversized:     "is held by pods that would accept a device with less memory",
}

// reportFindings returns a report's largest findings, with the largest first. Findings of equal size are in order of their text.
func reportFindings(report *reports.Report) (findings []*headroomv1.ReportFinding) {
	for _, finding := range report.Findings {
		findings = append(findings, &headroomv1.ReportFinding{
			Text:     reportFindingText(finding, report),
			Resource: finding.Resource,
			Size:     finding.Size,
		})
	}
	slices.SortStableFunc(findings, func(a, b *headroomv1.ReportFinding) int {
		return cmp.Or(cmp.Compare(b.GetSize(), a.GetSize()), cmp.Compare(a.GetText(), b.GetText()))
	})
	return findings[:min(len(findings), maxReportFindings)]
}

func reportFindingText(finding capacity.Finding, report *reports.Report) string {
	resource := finding.Resource
	switch cause := finding.Cause.(type) {
	case capacity.SilentNodes:
		return fmt.Sprintf("%s did not report, and are left out of every figure. 'headroom doctor' lists the nodes that are stale now.",
			figure.Phrase(resource, cause.Nodes))
	case capacity.FullyAllocated:
		return figure.Name(resource) + " has been fully allocated in the last week."
	case capacity.RunningOut:
		when := figure.WhenRunsOut(reportForecast(cause.Forecast))
		return fmt.Sprintf("%s runs out %s, if its daily peak goes on growing. On past weeks this forecast was off by %s.",
			figure.Name(resource), when, figure.Phrase(resource, cause.Forecast.BacktestError))
	case capacity.Loss:
		return reportLossText(finding, cause, report.Timed)
	case capacity.AllocationChange:
		return reportChangeText(resource, cause, report.Compared.Since)
	}
	panic(fmt.Sprintf("the finding %T has no text", finding.Cause))
}

func reportLossText(finding capacity.Finding, loss capacity.Loss, timed bool) string {
	quantity := figure.Amount(finding.Resource, loss.Amount)
	if timed {
		quantity += " on average"
	}
	predicate := reportLossPredicates[loss.Figure]
	if loss.Namespace != "" {
		predicate += fmt.Sprintf(", %s of that in namespace %s", figure.Percent(loss.NamespaceShare), loss.Namespace)
	}
	return fmt.Sprintf("%s of %s capacity (%s) %s.", figure.Percent(finding.Size), figure.Name(finding.Resource), quantity, predicate)
}

func reportChangeText(resource string, change capacity.AllocationChange, comparedSince time.Time) string {
	direction := "fell"
	if change.To > change.From {
		direction = "rose"
	}
	from := figure.Amount(resource, change.From)
	to := figure.Amount(resource, change.To)
	since := strings.TrimSuffix(comparedSince.UTC().Format(time.DateTime), " 00:00:00")
	return fmt.Sprintf("Allocation of %s %s from %s to %s, against the period from %s.", figure.Name(resource), direction, from, to, since)
}

func reportWarningText(warning reports.Warning) string {
	switch w := warning.(type) {
	case reports.EmptyFleet:
		return "the fleet has no nodes"
	case reports.NodesAssumedEmpty:
		return fmt.Sprintf("nodes that are taken to be empty because no pod is known there: %d", w.Nodes)
	case reports.PartlyCovered:
		return fmt.Sprintf("nodes reported for %.1f of the period's %.0f hours; the figures cover only the hours with reports", w.ReportedHours, w.PeriodHours)
	case reports.HoursPending:
		return fmt.Sprintf("hours that are still being summed up or corrected: %d", w.Hours)
	case reports.SeveralPriceLists:
		return `no money is shown, because there are several PriceLists and none is named "default"`
	case reports.GroupsNotKept:
		return fmt.Sprintf(
			"the groups are as they stand now, since history is not kept by %s; 'headroom serve --group-label' keeps it", w.GroupBy)
	}
	panic(fmt.Sprintf("the warning %T has no text", warning))
}
