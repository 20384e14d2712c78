package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// Section has one scope's rows for a report. Each list is in order of key and time.
type Section struct {
	// Whole has one row for each key over the report's period. Compared has the same for the earlier period.
	Whole, Compared []Row
	// Timed is false for a section on one moment, which has only Whole.
	Timed bool
	// TrendDays has a row for each day of the period, up to the length of ForecastSpan.
	TrendDays []Row
	// ForecastDays has a row for each day of the ForecastSpan that ends with the period.
	// It is set only for the scope of the whole fleet.
	ForecastDays []Row
	// Chart has a row for each step of the report's charts. It is set only for the scope of the whole fleet.
	Chart []Row
}

// ReportRow is one resource in one group or namespace of a report.
type ReportRow struct {
	// Row covers the report's whole period.
	Row
	// Timed is false for a row on one moment, whose Seconds, Peak and P95 mean nothing.
	Timed bool
	// Compared is nil if the earlier period has no history.
	Compared *Row
	// TrendPerWeek is how much the mean allocation grows in a week. It is nil if there is too little history.
	TrendPerWeek *float64
	// Forecast and Chart are set only for the whole fleet. The resource Nodes has no forecast.
	Forecast *Forecast
	Chart    []Row
}

// Within returns the rows of one scope.
func Within(rows []Row, scope string) []Row {
	var within []Row
	for i := range rows {
		if rows[i].Scope == scope {
			within = append(within, rows[i])
		}
	}
	return within
}

// ByKey groups rows by their keys.
func ByKey(rows []Row) map[Key][]Row {
	grouped := map[Key][]Row{}
	for _, row := range rows {
		grouped[row.Key] = append(grouped[row.Key], row)
	}
	return grouped
}

// MomentRows returns the rows of one scope of a Moment, in the order of a report.
func MomentRows(moment []Row, scope string) []ReportRow {
	return Section{Whole: Within(moment, scope)}.Rows(time.Time{})
}

// WithAbsentAsZero gives a key that only one of the two periods has a row of zeros in the other, so that a namespace or a
// group that came or went can be compared. It adds no row where the fleet's own section has no figures of the resource.
func (s Section) WithAbsentAsZero(fleet Section) Section {
	whole := withZeroRows(s.Whole, s.Compared, fleet.Whole)
	s.Compared = withZeroRows(s.Compared, s.Whole, fleet.Compared)
	s.Whole = whole
	return s
}

// withZeroRows adds to one period's rows the keys that only the other period has. fleet is the fleet's rows of the first period.
func withZeroRows(rows, other, fleet []Row) []Row {
	present := ByKey(rows)
	ofFleet := ByKey(fleet)
	rows = slices.Clone(rows)
	for _, row := range other {
		measured := ofFleet[Key{Scope: ScopeFleet, Resource: row.Resource}]
		if present[row.Key] == nil && measured != nil {
			rows = append(rows, Row{Key: row.Key, Start: measured[0].Start, Seconds: measured[0].Seconds})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return a.compare(b.Key) })
	return rows
}

// Rows returns the section's rows by resource, with the largest allocation first. until is the end of the report's period.
func (s Section) Rows(until time.Time) []ReportRow {
	compared := ByKey(s.Compared)
	trendDays := ByKey(s.TrendDays)
	forecastDays := ByKey(s.ForecastDays)
	chart := ByKey(s.Chart)
	var rows []ReportRow
	for _, whole := range s.Whole {
		row := ReportRow{
			Row:          whole,
			Timed:        s.Timed,
			TrendPerWeek: trendPerWeek(trendDays[whole.Key]),
			Chart:        chart[whole.Key],
		}
		earlier := compared[whole.Key]
		if len(earlier) > 0 {
			row.Compared = &earlier[0]
		}
		isFleetResource := whole.Scope == ScopeFleet && whole.Resource != Nodes
		if s.Timed && isFleetResource {
			row.Forecast = new(ForecastOf(forecastDays[whole.Key], until))
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b ReportRow) int {
		return cmp.Or(
			CompareResources(a.Resource, b.Resource),
			cmp.Compare(b.Figures[Allocated], a.Figures[Allocated]),
		)
	})
	return rows
}

// CompareResources puts the most expensive kinds of resource first, and orders each kind by name.
func CompareResources(a, b string) int {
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
