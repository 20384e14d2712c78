// Package capacity measures a fleet's capacity and waste, and sums them over time. It does no I/O and reads no clock.
package capacity

import (
	"cmp"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Figure is one thing that is measured of a resource.
type Figure int

// These are the figures. Rollups store them by position, so their order must not change.
const (
	Capacity Figure = iota
	Allocated
	// Unknown is capacity whose state is unknown. Silent is the capacity of nodes that did not report.
	Unknown
	Silent
	// FinishedInit is kept by init containers that have finished. Misaligned belongs to pods that span NUMA nodes needlessly.
	FinishedInit
	Misaligned

	// Assessed is the fraction of the time for which the figures from FitsCurrentPods to Oversized were computed.
	Assessed
	// The figures from FitsCurrentPods to Closed divide what is free, by whether and why the fleet's pods cannot use it.
	FitsCurrentPods
	// NUMAFragments fits the node's totals, but the kubelet would reject the pods.
	NUMAFragments
	// Stranded is on nodes that lack another resource that the pods need.
	Stranded
	// Slivers is in parts of shared devices that are too small for the pods.
	Slivers
	// Remainders is less than one pod requests.
	Remainders
	// Scattered is in racks that cannot take a whole gang.
	Scattered
	Unhealthy
	// Closed is on nodes that are cordoned or not ready.
	Closed
	// Oversized is allocated to pods that would accept a device with less memory. The API calls this figure "prized".
	Oversized

	// Metered is the fraction of the time for which Used and IdleExclusive were measured.
	// IdleExclusive is exclusive CPUs and allocated devices that did nothing.
	Metered
	Used
	IdleExclusive

	FigureCount
)

// AllFigures returns every Figure, for use in a Query.
func AllFigures() (all []Figure) {
	for figure := range FigureCount {
		all = append(all, figure)
	}
	return all
}

// Figures has a value for each Figure. CPUs are in cores, memory is in bytes, and devices are in whole devices.
type Figures [FigureCount]float64

// Scale multiplies each figure by a factor.
func (f *Figures) Scale(by float64) {
	for i := range f {
		f[i] *= by
	}
}

func (f *Figures) add(other *Figures, times float64) {
	for i := range f {
		f[i] += other[i] * times
	}
}

// measuredFraction returns the fraction of the time for which a figure was measured.
func (f *Figures) measuredFraction(figure Figure) float64 {
	switch {
	case figure >= FitsCurrentPods && figure <= Oversized:
		return f[Assessed]
	case figure == Used || figure == IdleExclusive:
		return f[Metered]
	}
	return 1
}

// Measured reports whether a figure was measured at any time.
func (f *Figures) Measured(figure Figure) bool { return f.measuredFraction(figure) != 0 }

// Mean returns a figure's mean over the time in which it was measured, or 0 if it never was.
func (f *Figures) Mean(figure Figure) float64 {
	if !f.Measured(figure) {
		return 0
	}
	return f[figure] / f.measuredFraction(figure)
}

// Free returns the mean amount that no pod has, whether the fleet's pods could use it or not.
func (f *Figures) Free() (free float64) {
	for figure := FitsCurrentPods; figure <= Closed; figure++ {
		free += f.Mean(figure)
	}
	return free
}

// These are the scopes that rows are grouped by. A scope that ends in a colon is followed by a label's key or a level's name.
const (
	ScopeFleet     = "fleet"
	ScopeNamespace = "namespace"
	ScopeLabel     = "label:"
	ScopeLevel     = "level:"
)

// Nodes is the resource of which each node has one.
const Nodes = "nodes"

const deviceClassPrefix = "deviceclass.resource.kubernetes.io/"

// ResourceOf returns the name under which a class appears in reports.
func ResourceOf(c *class.Class) string {
	switch c.Kind {
	case class.ResourceClass:
		return amount.ClassPrefix + c.Name
	case class.DeviceClass:
		return deviceClassPrefix + c.Name
	default:
		return c.Name
	}
}

// Spellings returns the resources that a name may stand for.
func Spellings(name string) []string {
	return []string{name, amount.ClassPrefix + name, deviceClassPrefix + name}
}

func isClass(resource string) bool {
	return strings.HasPrefix(resource, amount.ClassPrefix) || strings.HasPrefix(resource, deviceClassPrefix)
}

// Key names one resource in one group of nodes, or in one namespace.
type Key struct{ Scope, Resource, Name string }

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Scope, other.Scope), cmp.Compare(k.Resource, other.Resource), cmp.Compare(k.Name, other.Name))
}

// Row has the figures of one Key over a period.
type Row struct {
	Key
	Start time.Time
	// Seconds is how long at least one node of the group reported. The figures are means over that time.
	Seconds float64
	// Peak is the highest five-minute mean of Allocated. P95 is the 95th percentile of its hourly means.
	Peak, P95 float64
	Figures   Figures
}

// Hours returns how long at least one node of the row's group reported.
func (r *Row) Hours() float64 { return r.Seconds / time.Hour.Seconds() }

// HasFreeFigures reports whether the row has the figures from FitsCurrentPods to Closed. A namespace and the resource Nodes never do.
func (r *Row) HasFreeFigures() bool {
	canBeFree := r.Scope != ScopeNamespace && r.Resource != Nodes
	return canBeFree && r.Figures.Measured(FitsCurrentPods)
}

// Query asks for the rows of one scope. Since and Until are whole hours.
type Query struct {
	Scope        string
	Since, Until time.Time
	// Resources and Names select rows. A nil list selects all rows.
	Resources, Names []string
	Step             time.Duration
	Figures          []Figure
	Percentile       bool
	Limit            int
}

// Usage is the mean usage of one namespace on one node.
type Usage struct {
	Namespace                        string
	CPUs, IdleExclusive, MemoryBytes float64
}

func toFigureUnits(resource string, n int64) float64 {
	if resource == amount.CPU {
		return float64(n) / amount.PerCPU
	}
	return float64(n)
}
