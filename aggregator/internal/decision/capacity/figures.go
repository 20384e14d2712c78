// Package capacity measures a fleet's capacity and waste, sums those up over
// time, and tries out changes. It does no I/O and reads no clock.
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

// The figures. Those after Assessed count only as far as that is 1, and likewise those after Metered.
const (
	Capacity Figure = iota
	Allocated
	Unknown
	Silent
	FinishedInit
	Misaligned

	Assessed
	Usable
	NUMAFragments
	Stranded
	Slivers
	Remainders
	Scattered
	Unhealthy
	Closed
	Prized

	Metered
	Used
	IdleExclusive

	FigureCount
)

// Figures count CPUs in cores, memory in bytes and devices in whole ones.
type Figures [FigureCount]float64

// Scale multiplies each.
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

// taken returns a figure that counts only as far as a flag is set, or nil if that never is.
func (f *Figures) taken(figure, flag Figure) *float64 {
	if f[flag] == 0 {
		return nil
	}
	return new(f[figure] / f[flag])
}

// The scopes. Those that end in a colon are followed by a label's key or a level's name.
const (
	ScopeFleet     = "fleet"
	ScopeNamespace = "namespace"
	ScopeLabel     = "label:"
	ScopeLevel     = "level:"
)

// Nodes is the resource of which each node has one.
const Nodes = "nodes"

const deviceClassPrefix = "deviceclass.resource.kubernetes.io/"

func resourceOf(c *class.Class) string {
	return map[string]string{class.ResourceClass: amount.ClassPrefix, class.DeviceClass: deviceClassPrefix}[c.Kind] + c.Name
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

// Row is a Key's figures over some time.
type Row struct {
	Key
	Start time.Time
	// Seconds is how long some node of the group reported. The figures are means over that.
	Seconds float64
	// Peak is of five minutes of Allocated, and P95 of its hours.
	Peak, P95 float64
	Figures   Figures
}

// Query asks for the rows of one scope, from and to whole hours.
type Query struct {
	Scope        string
	Since, Until time.Time
	// Resources and Names are nil for all.
	Resources, Names []string
	Step             time.Duration
	Figures          []Figure
	Percentile       bool
	Limit            int
}

// Usage is what one namespace used on one node, as means.
type Usage struct {
	Namespace                        string
	CPUs, IdleExclusive, MemoryBytes float64
}

// share is a resource of a whole node or, with a namespace, the part that this has.
type share struct{ resource, namespace string }

// sheet is one node's figures.
type sheet map[share]*Figures

func (s sheet) of(resource, namespace string) *Figures {
	f := s[share{resource, namespace}]
	if f == nil {
		f = &Figures{}
		s[share{resource, namespace}] = f
	}
	return f
}

// own adds to a figure of both the node and, if there is one, a namespace.
func (s sheet) own(resource, namespace string, figure Figure, n float64) {
	s.of(resource, "")[figure] += n
	if namespace != "" {
		s.of(resource, namespace)[figure] += n
	}
}

func inUnits(resource string, n int64) float64 {
	if resource == amount.CPU {
		return float64(n) / amount.PerCPU
	}
	return float64(n)
}
