package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// AllFigures returns every Figure, for use in a Query.
func AllFigures() (all []Figure) {
	for figure := range FigureCount {
		all = append(all, figure)
	}
	return all
}

// Section has one scope's rows for a report. Each list is in order of key and time.
type Section struct {
	// Whole has one row for each key over the report's period. Compared has the same for the earlier period.
	Whole, Compared []Row
	// Timed is false for a report on one moment, which has only Whole.
	Timed bool
	// Daily has a row for each day, for trends. Ahead has a row for each day, for forecasts.
	// Ahead and Chart are set only for the scope of the whole fleet.
	Daily, Ahead, Chart []Row
	ChartStep           time.Duration
}

// Within returns the rows of one scope.
func Within(rows []Row, scope string) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Scope != scope })
}

// Hours returns the longest time that any row covers.
func Hours(rows []Row) (hours float64) {
	for _, row := range rows {
		hours = max(hours, row.Seconds/time.Hour.Seconds())
	}
	return hours
}

// ByKey groups rows by their keys.
func ByKey(rows []Row) map[Key][]Row {
	grouped := map[Key][]Row{}
	for _, row := range rows {
		grouped[row.Key] = append(grouped[row.Key], row)
	}
	return grouped
}

// Rows returns the section's rows as a report shows them. until is the end of the report's period.
func (s Section) Rows(until time.Time) (rows []*headroomv1.ReportRow) {
	compared := ByKey(s.Compared)
	daily := ByKey(s.Daily)
	ahead := ByKey(s.Ahead)
	chart := ByKey(s.Chart)
	for i := range s.Whole {
		whole := &s.Whole[i]
		row := &headroomv1.ReportRow{
			Resource:     whole.Resource,
			Group:        whole.Name,
			Figures:      whole.message(s.Timed),
			TrendPerWeek: trendPerWeek(daily[whole.Key]),
		}
		if earlier := compared[whole.Key]; earlier != nil {
			row.Compared = earlier[0].message(true)
		}
		isFleetResource := whole.Scope == ScopeFleet && whole.Resource != Nodes
		if s.Timed && isFleetResource {
			row.Forecast = Forecast(ahead[whole.Key], until)
		}
		for _, step := range chart[whole.Key] {
			row.Points = append(row.Points, step.point(s.ChartStep))
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b *headroomv1.ReportRow) int {
		return cmp.Or(
			compareResources(a.GetResource(), b.GetResource()),
			cmp.Compare(b.GetFigures().GetAllocated(), a.GetFigures().GetAllocated()),
		)
	})
	return rows
}

// compareResources puts the most expensive kinds of resource first, and orders each kind by name.
func compareResources(a, b string) int {
	return cmp.Or(cmp.Compare(resourceRank(a), resourceRank(b)), cmp.Compare(a, b))
}

func resourceRank(resource string) int {
	switch {
	case resource == Nodes || resource == amount.Pods:
		return 4
	case amount.IsMemory(resource):
		return 3
	case resource == amount.CPU:
		return 2
	case isClass(resource):
		return 1
	}
	return 0
}

func (r *Row) message(timed bool) *headroomv1.Figures {
	f := &r.Figures
	m := &headroomv1.Figures{
		Capacity:  f[Capacity],
		Allocated: f[Allocated],
		Used:      f.ifMeasured(Used, Metered),
		Unknown:   f[Unknown],
		Silent:    f[Silent],
		Waste:     &headroomv1.Waste{FinishedInit: f[FinishedInit], Misaligned: f[Misaligned]},
	}
	if r.Resource == amount.CPU {
		m.Waste.IdleExclusive = f.ifMeasured(IdleExclusive, Metered)
	}
	if timed {
		m.Hours = r.Seconds / time.Hour.Seconds()
		m.AllocatedHours = m.GetAllocated() * m.GetHours()
		m.Peak = new(r.Peak)
	}
	if timed && r.Scope != ScopeNamespace {
		m.P95 = new(r.P95)
	}
	if f[Assessed] == 0 {
		return m
	}
	assessed := func(figure Figure) float64 { return *f.ifMeasured(figure, Assessed) }
	m.Waste.Prized = assessed(Oversized)
	if r.Scope == ScopeNamespace || r.Resource == Nodes {
		return m
	}
	m.Room = &headroomv1.Room{
		Usable:        assessed(Usable),
		NumaFragments: assessed(NUMAFragments),
		Stranded:      assessed(Stranded),
		Slivers:       assessed(Slivers),
		Remainders:    assessed(Remainders),
		Scattered:     assessed(Scattered),
		Unhealthy:     assessed(Unhealthy),
		Closed:        assessed(Closed),
	}
	for figure := Usable; figure <= Closed; figure++ {
		m.Room.Free += assessed(figure)
	}
	return m
}
