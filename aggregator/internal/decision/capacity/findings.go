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
	// minFindingSize is the share of a resource below which a finding is left out.
	minFindingSize = 0.01
	maxFindings    = 12
	urgentWithin   = 90 * day
)

// findingWriter adds the findings about one row to a report.
type findingWriter struct {
	report *headroomv1.Report
	row    *headroomv1.ReportRow
}

// AddFindings adds sentences about the notable figures in a report's rows. The largest finding comes first.
func AddFindings(report *headroomv1.Report) {
	for _, row := range report.GetResources() {
		w := findingWriter{report, row}
		w.addUnknown()
		if row.GetResource() == Nodes {
			continue
		}
		w.addForecast()
		// Findings about a class would repeat those about its devices, and findings about pods would repeat those about CPUs.
		if !isClass(row.GetResource()) && row.GetResource() != amount.Pods {
			w.addUnusable()
			w.addWaste()
			w.addChange()
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b *headroomv1.ReportFinding) int {
		return cmp.Or(cmp.Compare(b.GetSize(), a.GetSize()), cmp.Compare(a.GetText(), b.GetText()))
	})
	report.Findings = report.GetFindings()[:min(len(report.GetFindings()), maxFindings)]
}

// add adds a finding, unless it is too small. size orders the findings, and is usually a share of the capacity.
func (w findingWriter) add(size float64, format string, args ...any) {
	if size >= minFindingSize && !math.IsInf(size, 0) {
		w.report.Findings = append(w.report.Findings, &headroomv1.ReportFinding{
			Text:     fmt.Sprintf(format, args...),
			Resource: w.row.GetResource(),
			Size:     size,
		})
	}
}

// addShare adds a finding that begins with an amount and its share of the capacity, and ends with predicate.
func (w findingWriter) addShare(n float64, predicate string) {
	capacity := w.row.GetFigures().GetCapacity()
	if capacity <= 0 {
		return
	}
	resource := w.row.GetResource()
	quantity := figure.Amount(resource, n)
	if w.report.GetSince() != nil {
		quantity += " on average"
	}
	w.add(n/capacity, "%s of %s capacity (%s) %s.", figure.Percent(n/capacity), figure.Name(resource), quantity, predicate)
}

func (w findingWriter) addUnknown() {
	figures := w.row.GetFigures()
	switch w.row.GetResource() {
	case Nodes:
		silent := figures.GetSilent()
		w.add(silent/(silent+figures.GetCapacity()),
			"%s did not report, and are left out of every figure. 'headroom doctor' lists those that are silent now.",
			figure.Phrase(Nodes, silent))
	case amount.Pods:
	default:
		w.addShare(figures.GetUnknown(), "is in an unknown state, and counts as neither allocated nor free")
	}
}

func (w findingWriter) addForecast() {
	forecast := w.row.GetForecast()
	name := figure.Name(w.row.GetResource())
	// A forecast within urgentWithin gets a size above 1, so that it comes before every share of the capacity.
	switch {
	case forecast.GetOutlook() == headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL:
		w.add(2, "%s has been fully allocated in the last week.", name)
	case forecast.GetExpected() != nil:
		wait := forecast.GetExpected().AsTime().Sub(w.report.GetUntil().AsTime())
		size := urgentWithin.Hours() / (urgentWithin + max(0, wait)).Hours() / 10
		if wait < urgentWithin {
			size = 2 - max(0, wait).Hours()/urgentWithin.Hours()
		}
		w.add(size, "%s runs out %s, if its daily peak goes on growing. On past weeks this forecast was off by %s.",
			name, figure.Outlook(forecast), figure.Phrase(w.row.GetResource(), forecast.GetBacktestError()))
	}
}

func (w findingWriter) addUnusable() {
	free := w.row.GetFigures().GetRoom()
	w.addShare(free.GetNumaFragments(),
		"is free only in NUMA fragments: the node's totals have room for the pods that run here, and its kubelet would reject them")
	w.addShare(free.GetStranded(), "is stranded on nodes that lack the CPUs, memory or devices to go with it")
	w.addShare(free.GetSlivers(), "is left in slivers of shared devices, too small for the pods that run here")
	w.addShare(free.GetRemainders(), "is left over in amounts smaller than the pods that run here ask of one node")
	w.addShare(free.GetScattered(), "is scattered over racks, so that no whole gang fits in one")
	w.addShare(free.GetUnhealthy(), "is unhealthy")
	w.addShare(free.GetClosed(), "is free on nodes that are cordoned or not ready")
}

func (w findingWriter) addWaste() {
	w.addWasteOf((*headroomv1.Waste).GetIdleExclusive, "is held exclusively and runs nothing")
	w.addWasteOf((*headroomv1.Waste).GetFinishedInit, "is kept by init containers that have finished")
	w.addWasteOf((*headroomv1.Waste).GetMisaligned, "is held by pods that span NUMA nodes needlessly")
	w.addWasteOf((*headroomv1.Waste).GetPrized, "is held by pods that would accept a device with less memory")
}

// addWasteOf adds a finding about one kind of waste, and names the namespace that has the most of it.
func (w findingWriter) addWasteOf(amountOf func(*headroomv1.Waste) float64, predicate string) {
	total := amountOf(w.row.GetFigures().GetWaste())
	var largest float64
	var namespace string
	for _, row := range w.report.GetNamespaces() {
		wasted := amountOf(row.GetFigures().GetWaste())
		if row.GetResource() == w.row.GetResource() && wasted > largest {
			largest = wasted
			namespace = row.GetGroup()
		}
	}
	if namespace != "" {
		predicate += fmt.Sprintf(", %s of that in namespace %s", figure.Percent(min(1, largest/total)), namespace)
	}
	w.addShare(total, predicate)
}

// addChange adds a finding if the allocation differs notably from that of the earlier period.
func (w findingWriter) addChange() {
	const notable = 0.05
	current := w.row.GetFigures()
	earlier := w.row.GetCompared()
	// If the earlier period has only a few hours, the time of day would look like a change.
	if earlier == nil || earlier.GetHours() < min(current.GetHours()/2, week*day.Hours()) {
		return
	}
	change := (current.GetAllocated() - earlier.GetAllocated()) / current.GetCapacity()
	if math.Abs(change) < notable {
		return
	}
	direction := "fell"
	if change > 0 {
		direction = "rose"
	}
	resource := w.row.GetResource()
	from := figure.Amount(resource, earlier.GetAllocated())
	to := figure.Amount(resource, current.GetAllocated())
	since := strings.TrimSuffix(w.report.GetCompareSince().AsTime().Format(time.DateTime), " 00:00:00")
	w.add(math.Abs(change), "Allocation of %s %s from %s to %s, against the period from %s.",
		figure.Name(resource), direction, from, to, since)
}
