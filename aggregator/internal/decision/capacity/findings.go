package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// leastFinding is the share of a resource below which nothing is said.
	leastFinding = 0.01
	maxFindings  = 12
	soon         = 90 * day
)

type finder struct {
	report *headroomv1.Report
	row    *headroomv1.ReportRow
}

// AddFindings words what stands out in a report's rows.
func AddFindings(report *headroomv1.Report) {
	for _, row := range report.GetResources() {
		f := finder{report, row}
		f.addGaps()
		if row.GetResource() == Nodes {
			continue
		}
		f.addForecast()
		// A class has the same devices as their resource, and each pod's slot goes with its CPUs.
		if !isClass(row.GetResource()) && row.GetResource() != amount.Pods {
			f.addRoom()
			f.addWaste()
			f.addChange()
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b *headroomv1.ReportFinding) int {
		return cmp.Or(cmp.Compare(b.GetSize(), a.GetSize()), cmp.Compare(a.GetText(), b.GetText()))
	})
	report.Findings = report.GetFindings()[:min(len(report.GetFindings()), maxFindings)]
}

func (f finder) say(size float64, format string, args ...any) {
	if size >= leastFinding && !math.IsInf(size, 0) {
		f.report.Findings = append(f.report.Findings, &headroomv1.ReportFinding{Text: fmt.Sprintf(format, args...), Resource: f.row.GetResource(), Size: size})
	}
}

// about begins a sentence with an amount and its share.
func (f finder) about(n float64, rest string) {
	if capacity := f.row.GetFigures().GetCapacity(); capacity > 0 {
		average := map[bool]string{true: " on average"}[f.report.GetSince() != nil]
		f.say(n/capacity, "%s of %s capacity (%s%s) %s.", figure.Percent(n/capacity), figure.Name(f.row.GetResource()), figure.Amount(f.row.GetResource(), n), average, rest)
	}
}

func (f finder) addGaps() {
	switch figures := f.row.GetFigures(); f.row.GetResource() {
	case Nodes:
		f.say(figures.GetSilent()/(figures.GetSilent()+figures.GetCapacity()), "%s did not report, and are left out of every figure. 'headroom doctor' lists those that are silent now.", figure.Phrase(Nodes, figures.GetSilent()))
	case amount.Pods:
	default:
		f.about(figures.GetUnknown(), "is in an unknown state, and counts as neither allocated nor free")
	}
}

func (f finder) addForecast() {
	forecast := f.row.GetForecast()
	name := figure.Name(f.row.GetResource())
	switch wait := forecast.GetExpected().AsTime().Sub(f.report.GetUntil().AsTime()); {
	case forecast.GetOutlook() == headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL:
		f.say(2, "%s has been fully allocated in the last week.", name)
	case forecast.GetExpected() != nil:
		size := soon.Hours() / (soon + max(0, wait)).Hours() / 10
		if wait < soon {
			size = 2 - max(0, wait).Hours()/soon.Hours()
		}
		f.say(size, "%s runs out %s, if its daily peak goes on growing. On past weeks this forecast was off by %s.",
			name, figure.Outlook(forecast), figure.Phrase(f.row.GetResource(), forecast.GetBacktestError()))
	}
}

func (f finder) addRoom() {
	room := f.row.GetFigures().GetRoom()
	f.about(room.GetNumaFragments(), "is free only in NUMA fragments: the node's totals have room for the pods that run here, and its kubelet would reject them")
	f.about(room.GetStranded(), "is stranded on nodes that lack the CPUs, memory or devices to go with it")
	f.about(room.GetSlivers(), "is left in slivers of shared devices, too small for the pods that run here")
	f.about(room.GetRemainders(), "is left over in amounts smaller than the pods that run here ask of one node")
	f.about(room.GetScattered(), "is scattered over racks, so that no whole gang fits in one")
	f.about(room.GetUnhealthy(), "is unhealthy")
	f.about(room.GetClosed(), "is free on nodes that are cordoned or not ready")
}

func (f finder) addWaste() {
	for rest, of := range map[string]func(*headroomv1.Waste) float64{
		"is held exclusively and runs nothing":                        (*headroomv1.Waste).GetIdleExclusive,
		"is kept by init containers that have finished":               (*headroomv1.Waste).GetFinishedInit,
		"is held by pods that span NUMA nodes needlessly":             (*headroomv1.Waste).GetMisaligned,
		"is held by pods that would accept a device with less memory": (*headroomv1.Waste).GetPrized,
	} {
		total := of(f.row.GetFigures().GetWaste())
		most := &headroomv1.ReportRow{}
		for _, row := range f.report.GetNamespaces() {
			if row.GetResource() == f.row.GetResource() && of(row.GetFigures().GetWaste()) > of(most.GetFigures().GetWaste()) {
				most = row
			}
		}
		if most.GetGroup() != "" {
			rest += fmt.Sprintf(", %s of that in namespace %s", figure.Percent(min(1, of(most.GetFigures().GetWaste())/total)), most.GetGroup())
		}
		f.about(total, rest)
	}
}

func (f finder) addChange() {
	const notable = 0.05
	now := f.row.GetFigures()
	was := f.row.GetCompared()
	// A few hours of the earlier period would pass its time of day off as a change.
	if change := (now.GetAllocated() - was.GetAllocated()) / now.GetCapacity(); was.GetHours() >= min(now.GetHours()/2, week*day.Hours()) && was != nil && math.Abs(change) >= notable {
		f.say(math.Abs(change), "Allocation of %s %s from %s to %s, against the period from %s.", figure.Name(f.row.GetResource()),
			map[bool]string{true: "rose", false: "fell"}[change > 0], figure.Amount(f.row.GetResource(), was.GetAllocated()),
			figure.Amount(f.row.GetResource(), now.GetAllocated()), strings.TrimSuffix(f.report.GetCompareSince().AsTime().Format(time.DateTime), " 00:00:00"))
	}
}
