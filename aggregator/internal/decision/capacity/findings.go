package capacity

import (
	"math"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

const (
	// minFindingSize is the share of a resource below which a finding is left out.
	minFindingSize = 0.01
	// minNotableChange is the share of the capacity by which the allocation must change to give a finding.
	minNotableChange = 0.05
	// A resource that runs out within urgentWithin gets a size above 1, so that it comes before every share of a capacity.
	urgentWithin = 90 * day
	// fullSize is the size of the finding that a resource has run out already.
	fullSize = 2
)

var (
	// unusableFigures are the parts of what is free that the fleet's pods cannot use.
	unusableFigures = []Figure{NUMAFragments, Stranded, Slivers, Remainders, Scattered, Unhealthy, Closed}
	// wasteFigures are the parts of what is allocated that the pods do not need.
	wasteFigures = []Figure{IdleExclusive, FinishedInit, Misaligned, Oversized}
)

// Finding is one notable thing about a resource of the whole fleet.
type Finding struct {
	Resource string
	// Size says how much the finding matters. It is a share of the capacity, except for FullyAllocated and RunningOut.
	Size  float64
	Cause FindingCause
}

// FindingCause is one of SilentNodes, FullyAllocated, RunningOut, Loss and AllocationChange.
type FindingCause interface{ isFindingCause() }

// SilentNodes says that some nodes did not report.
type SilentNodes struct{ Nodes float64 }

// FullyAllocated says that the resource has run out within the last week.
type FullyAllocated struct{}

// RunningOut says that the resource is expected to run out.
type RunningOut struct{ Forecast Forecast }

// Loss is an amount of the resource that is in an unknown state, is free but unusable, or is allocated but wasted.
type Loss struct {
	// Figure says how the amount is lost.
	Figure Figure
	Amount float64
	// Namespace wastes the most, and NamespaceShare is its share of Amount. Both are set only for waste.
	Namespace      string
	NamespaceShare float64
}

// AllocationChange says that the mean allocation differs notably from that of the earlier period.
type AllocationChange struct{ From, To float64 }

func (SilentNodes) isFindingCause()      {}
func (FullyAllocated) isFindingCause()   {}
func (RunningOut) isFindingCause()       {}
func (Loss) isFindingCause()             {}
func (AllocationChange) isFindingCause() {}

// Findings returns what is notable in a report's rows for the whole fleet, in the order of those rows.
// until is the end of the report's period.
func Findings(resources, namespaces []ReportRow, until time.Time) []Finding {
	var findings []Finding
	for i := range resources {
		findings = append(findings, findingsOfRow(&resources[i], namespaces, until)...)
	}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		// A share of a capacity of zero is infinite or NaN.
		isNotable := f.Size >= minFindingSize && !math.IsInf(f.Size, 0)
		return !isNotable
	})
}

// findingsOfRow returns the findings about one resource, however small they are.
func findingsOfRow(row *ReportRow, namespaces []ReportRow, until time.Time) []Finding {
	if row.Resource == Nodes {
		silent := row.Figures[Silent]
		return []Finding{{Resource: Nodes, Size: silent / (silent + row.Figures[Capacity]), Cause: SilentNodes{Nodes: silent}}}
	}
	findings := forecastFindings(row, until)
	// Other findings about pods would repeat those about CPUs.
	if row.Resource == amount.Pods {
		return findings
	}
	findings = append(findings, lossFinding(row, Loss{Figure: Unknown, Amount: row.Figures[Unknown]}))
	// Other findings about a class would repeat those about its devices.
	if isClass(row.Resource) {
		return findings
	}
	for _, figure := range unusableFigures {
		findings = append(findings, lossFinding(row, Loss{Figure: figure, Amount: row.Figures.Mean(figure)}))
	}
	for _, figure := range wasteFigures {
		findings = append(findings, lossFinding(row, wasteOf(row, figure, namespaces)))
	}
	return append(findings, changeFindings(row)...)
}

func forecastFindings(row *ReportRow, until time.Time) []Finding {
	forecast := row.Forecast
	switch {
	case forecast == nil:
		return nil
	case forecast.Outlook == ForecastFull:
		return []Finding{{Resource: row.Resource, Size: fullSize, Cause: FullyAllocated{}}}
	case forecast.Expected.IsZero():
		return nil
	}
	wait := max(0, forecast.Expected.Sub(until))
	size := urgentWithin.Hours() / (urgentWithin + wait).Hours() / 10
	if wait < urgentWithin {
		size = fullSize - wait.Hours()/urgentWithin.Hours()
	}
	return []Finding{{Resource: row.Resource, Size: size, Cause: RunningOut{Forecast: *forecast}}}
}

func lossFinding(row *ReportRow, loss Loss) Finding {
	return Finding{Resource: row.Resource, Size: loss.Amount / row.Figures[Capacity], Cause: loss}
}

// wasteOf returns one kind of waste of a resource, with the namespace that has the most of it.
func wasteOf(row *ReportRow, figure Figure, namespaces []ReportRow) Loss {
	loss := Loss{Figure: figure, Amount: row.Figures.Mean(figure)}
	var largest float64
	for i := range namespaces {
		namespace := &namespaces[i]
		wasted := namespace.Figures.Mean(figure)
		if namespace.Resource == row.Resource && wasted > largest {
			largest = wasted
			loss.Namespace = namespace.Name
			loss.NamespaceShare = min(1, wasted/loss.Amount)
		}
	}
	return loss
}

func changeFindings(row *ReportRow) []Finding {
	// If the earlier period has only a few hours, the time of day would look like a change.
	if row.Compared == nil || row.Compared.Hours() < min(row.Hours()/2, week*day.Hours()) {
		return nil
	}
	change := AllocationChange{From: row.Compared.Figures[Allocated], To: row.Figures[Allocated]}
	size := math.Abs((change.To - change.From) / row.Figures[Capacity])
	if size < minNotableChange {
		return nil
	}
	return []Finding{{Resource: row.Resource, Size: size, Cause: change}}
}
