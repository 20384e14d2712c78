package figure

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Table is one part of a report, in words and rounded figures.
type Table struct {
	Title, Note string
	Header      []string
	// Names is how many columns, from the left, hold no figures.
	Names int
	Rows  [][]string
}

// Loss is one reason why what is free cannot be used.
type Loss struct {
	Name string
	Of   func(*headroomv1.Room) float64
}

// Losses lists every kind of loss. The losses and a Room's FitsCurrentPods add up to its Free.
var Losses = []Loss{
	{"NUMA fragments", (*headroomv1.Room).GetNumaFragments},
	{"Stranded", (*headroomv1.Room).GetStranded},
	{"Slivers", (*headroomv1.Room).GetSlivers},
	{"Remainders", (*headroomv1.Room).GetRemainders},
	{"Scattered", (*headroomv1.Room).GetScattered},
	{"Unhealthy", (*headroomv1.Room).GetUnhealthy},
	{"Closed", (*headroomv1.Room).GetClosed},
}

// table builds a table, without the rows and columns that have no figures. The first names columns hold names.
func table(title, note string, rows []*headroomv1.ReportRow, names int, columns ...column) Table {
	t := Table{Title: title, Note: note, Names: names}
	for _, c := range columns {
		t.Header = append(t.Header, c.title)
	}
	for _, row := range rows {
		var cells []string
		for _, c := range columns {
			cells = append(cells, c.cell(row))
		}
		if cmp.Or(cells[names:]...) != "" {
			t.Rows = append(t.Rows, cells)
		}
	}
	return t.withoutEmptyColumns()
}

// withoutEmptyColumns drops the columns of figures that no row fills.
func (t Table) withoutEmptyColumns() Table {
	for i := len(t.Header) - 1; i >= t.Names; i-- {
		if !slices.ContainsFunc(t.Rows, func(cells []string) bool { return cells[i] != "" }) {
			t.Header = slices.Delete(t.Header, i, i+1)
			for j := range t.Rows {
				t.Rows[j] = slices.Delete(t.Rows[j], i, i+1)
			}
		}
	}
	return t
}

// Countable leaves out the rows that count nodes and pods, of which no one asks how many are free.
func Countable(rows []*headroomv1.ReportRow) []*headroomv1.ReportRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r *headroomv1.ReportRow) bool {
		return r.GetResource() == "nodes" || r.GetResource() == "pods"
	})
}

// Tables has the parts of a report. A table without rows should not be shown.
type Tables struct {
	Capacity, Forecast, Room, Waste, Groups, Namespaces, Shapes Table
	// IdleAndCost is the tables of WasteTables.
	IdleAndCost []Table
}

// All returns the tables in the order in which a report shows them.
func (t Tables) All() []Table {
	return slices.Concat([]Table{t.Capacity, t.Forecast, t.Room, t.Waste}, t.IdleAndCost, []Table{t.Groups, t.Namespaces, t.Shapes})
}

// TablesOf formats a report as tables.
func TablesOf(r *headroomv1.Report) Tables {
	return Tables{
		Capacity:    capacityTable(r),
		Forecast:    forecastTable(r),
		Room:        freeTable(r),
		Waste:       wasteTable(r),
		Groups:      groupTable(r),
		Namespaces:  namespaceTable(r),
		Shapes:      shapeTable(r),
		IdleAndCost: WasteTables(r.GetWaste()),
	}
}

func capacityTable(r *headroomv1.Report) Table {
	var note string
	if r.GetSince() != nil {
		note = "Means over the period. The peak is of five minutes, and P95 of hours. A change is against the earlier period, if that has history."
	}
	unknown := nonZeroAmount("Unknown", (*headroomv1.Figures).GetUnknown)
	silent := nonZeroAmount("Silent", (*headroomv1.Figures).GetSilent)
	return table("Capacity", note, r.GetResources(), 1,
		resource, capacity, allocated, share, used, peak, p95, change, trend, unknown, silent)
}

func forecastTable(r *headroomv1.Report) Table {
	const note = "When the daily peak reaches capacity, allowing for the weekly cycle. " +
		"The error is this method's on past weeks, a week ahead."
	runsOut := column{"Runs out", func(row *headroomv1.ReportRow) string { return WhenRunsOut(row.GetForecast()) }}
	backtestError := column{"Error", func(row *headroomv1.ReportRow) string {
		switch row.GetForecast().GetOutlook() {
		case headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS, headroomv1.ForecastOutlook_FORECAST_OUTLOOK_RUNS_OUT:
			return "±" + Amount(row.GetResource(), row.GetForecast().GetBacktestError())
		default:
			return ""
		}
	}}
	t := table("When it runs out", note, Countable(r.GetResources()), 1, resource, runsOut, backtestError)
	t.Names = 2 // The column "Runs out" decides which rows stay, but it holds words.
	return t
}

func freeTable(r *headroomv1.Report) Table {
	note := "Fits current pods is what more pods of the shapes listed under Pod shapes now could get."
	if r.GetUsableFor() != "" {
		note += " Usable now is counted for " + r.GetUsableFor() + "."
	}
	usableNow := column{"Usable now", func(row *headroomv1.ReportRow) string {
		if row.UsableNow == nil {
			return ""
		}
		return Number(row.GetUsableNow())
	}}
	free := optionalAmount("Free", func(f *headroomv1.Figures) *float64 {
		if f.GetRoom() == nil {
			return nil
		}
		return &f.Room.Free
	})
	columns := []column{resource, free, fitsCurrentPods}
	for _, loss := range Losses {
		columns = append(columns, nonZeroAmount(loss.Name, func(f *headroomv1.Figures) float64 { return loss.Of(f.GetRoom()) }))
	}
	return table("What is free", note, Countable(r.GetResources()), 1, append(columns, usableNow)...)
}

func wasteTable(r *headroomv1.Report) Table {
	columns := append([]column{resource}, waste...)
	return table("Waste", "Parts of what is allocated. They may overlap.", r.GetResources(), 1, columns...)
}

func groupColumn(title string) column {
	return column{title, func(r *headroomv1.ReportRow) string { return cmp.Or(r.GetGroup(), "(none)") }}
}

func groupTable(r *headroomv1.Report) Table {
	return table("By "+r.GetGroupBy(), "", Countable(r.GetGroups()), 2,
		resource, groupColumn("Group"), capacity, allocated, share, fitsCurrentPods, peak, p95, change, trend)
}

func namespaceTable(r *headroomv1.Report) Table {
	columns := []column{
		resource,
		groupColumn("Namespace"),
		allocatedInEitherPeriod,
		nonZeroAmount("Allocated × hours", (*headroomv1.Figures).GetAllocatedHours),
		used,
		change,
	}
	columns = append(columns, waste...)
	return table("By namespace", "", Countable(r.GetNamespaces()), 2, columns...)
}

func shapeTable(r *headroomv1.Report) Table {
	t := Table{
		Title:  "Pod shapes now",
		Note:   "The pods that Fits current pods is counted for.",
		Header: []string{"Shape", "Pods", "Gang of"},
		Names:  1,
	}
	for _, shape := range r.GetShapes() {
		var gangSize string
		if shape.GetGangSize() > 0 {
			gangSize = strconv.Itoa(int(shape.GetGangSize()))
		}
		t.Rows = append(t.Rows, []string{shape.GetDescription(), Number(float64(shape.GetPods())), gangSize})
	}
	return t
}

// Period says what time a report covers, and what it is compared with.
func Period(r *headroomv1.Report) string {
	if r.GetSince() == nil {
		return "One moment, without what needs history"
	}
	reported := timeRange(r.GetSince().AsTime(), r.GetUntil().AsTime()) + " UTC"
	compared := timeRange(r.GetCompareSince().AsTime(), r.GetCompareUntil().AsTime())
	if slices.ContainsFunc(r.GetResources(), func(row *headroomv1.ReportRow) bool { return row.GetCompared() != nil }) {
		return reported + ", compared with " + compared
	}
	return reported + ". The period to compare with, " + compared + ", is empty: no node reported then"
}

// NoFindings says what it means that a report has no findings.
func NoFindings(r *headroomv1.Report) string {
	if len(r.GetResources()) == 0 {
		return "No data yet: no node has reported. Run headroom-exporter on each node, or watch a cluster with 'headroom serve --kubeconfig FILE'."
	}
	return "Nothing stands out: no loss or waste that was measured reaches 1% of any resource."
}

func timeRange(since, until time.Time) string {
	return since.Format("2 Jan 2006 15:04") + " to " + until.Format("2 Jan 2006 15:04")
}
