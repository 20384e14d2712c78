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

type column struct {
	title string
	cell  func(*headroomv1.ReportRow) string
}

func amount(title string, of func(*headroomv1.Figures) float64) column {
	return column{title, func(r *headroomv1.ReportRow) string { return Amount(r.GetResource(), of(r.GetFigures())) }}
}

// measured is empty where the figure is absent.
func measured(title string, of func(*headroomv1.Figures) *float64) column {
	return column{title, func(r *headroomv1.ReportRow) string {
		if n := of(r.GetFigures()); n != nil {
			return Amount(r.GetResource(), *n)
		}
		return ""
	}}
}

// some is empty where the figure rounds to nothing.
func some(title string, of func(*headroomv1.Figures) float64) column {
	return column{title, func(r *headroomv1.ReportRow) string {
		if text := Amount(r.GetResource(), of(r.GetFigures())); text != "0" {
			return text
		}
		return ""
	}}
}

func signed(resource string, n float64) string {
	text := Amount(resource, n)
	if n > 0 && text != "0" {
		return "+" + text
	}
	return text
}

var (
	resource  = column{"Resource", func(r *headroomv1.ReportRow) string { return Name(r.GetResource()) }}
	capacity  = amount("Capacity", (*headroomv1.Figures).GetCapacity)
	allocated = amount("Allocated", (*headroomv1.Figures).GetAllocated)
	used      = measured("Used", func(f *headroomv1.Figures) *float64 { return f.Used })
	peak      = measured("Peak", func(f *headroomv1.Figures) *float64 { return f.Peak })
	p95       = measured("P95", func(f *headroomv1.Figures) *float64 { return f.P95 })
	share     = column{"Share", func(r *headroomv1.ReportRow) string {
		if f := r.GetFigures(); f.GetCapacity() > 0 {
			return Percent(f.GetAllocated() / f.GetCapacity())
		}
		return ""
	}}
	change = column{"Change", func(r *headroomv1.ReportRow) string {
		if r.GetCompared() == nil {
			return ""
		}
		return signed(r.GetResource(), r.GetFigures().GetAllocated()-r.GetCompared().GetAllocated())
	}}
	trend = column{"Per week", func(r *headroomv1.ReportRow) string {
		if r.TrendPerWeek == nil {
			return ""
		}
		return signed(r.GetResource(), r.GetTrendPerWeek())
	}}
	usable = measured("Usable", func(f *headroomv1.Figures) *float64 {
		if f.GetRoom() == nil {
			return nil
		}
		return &f.Room.Usable
	})
	waste = []column{
		some("Idle exclusive", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetIdleExclusive() }),
		some("Finished init", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetFinishedInit() }),
		some("Misaligned", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetMisaligned() }),
		some("Lesser would do", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetPrized() }),
	}
)

// Loss is one reason why what is free cannot be used.
type Loss struct {
	Name string
	Of   func(*headroomv1.Room) float64
}

// Losses and Usable sum to a Room's Free.
var Losses = []Loss{
	{"NUMA fragments", (*headroomv1.Room).GetNumaFragments}, {"Stranded", (*headroomv1.Room).GetStranded}, {"Slivers", (*headroomv1.Room).GetSlivers},
	{"Remainders", (*headroomv1.Room).GetRemainders}, {"Scattered", (*headroomv1.Room).GetScattered},
	{"Unhealthy", (*headroomv1.Room).GetUnhealthy}, {"Closed", (*headroomv1.Room).GetClosed},
}

// table leaves out the rows, and then the columns, that have no figures.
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
	for i := len(columns) - 1; i >= names; i-- {
		if !slices.ContainsFunc(t.Rows, func(cells []string) bool { return cells[i] != "" }) {
			t.Header = slices.Delete(t.Header, i, i+1)
			for j := range t.Rows {
				t.Rows[j] = slices.Delete(t.Rows[j], i, i+1)
			}
		}
	}
	return t
}

// Countable leaves out the rows that count nodes and pods, of which no one asks how many are usable.
func Countable(rows []*headroomv1.ReportRow) []*headroomv1.ReportRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r *headroomv1.ReportRow) bool { return r.GetResource() == "nodes" || r.GetResource() == "pods" })
}

// Tables is a report's parts. One without rows has nothing to say.
type Tables struct{ Capacity, Outlook, Room, Waste, Groups, Namespaces, Shapes Table }

// All returns them in order.
func (t Tables) All() []Table {
	return []Table{t.Capacity, t.Outlook, t.Room, t.Waste, t.Groups, t.Namespaces, t.Shapes}
}

// TablesOf words a report.
func TablesOf(r *headroomv1.Report) Tables {
	means := map[bool]string{true: "Means over the period. The peak is of five minutes, and P95 of hours. Change is against the period compared with."}[r.GetSince() != nil]
	room := []column{resource, measured("Free", func(f *headroomv1.Figures) *float64 {
		if f.GetRoom() == nil {
			return nil
		}
		return &f.Room.Free
	}), usable}
	for _, loss := range Losses {
		room = append(room, some(loss.Name, func(f *headroomv1.Figures) float64 { return loss.Of(f.GetRoom()) }))
	}
	group := func(title string) column {
		return column{title, func(r *headroomv1.ReportRow) string { return cmp.Or(r.GetGroup(), "(none)") }}
	}
	t := Tables{
		Capacity: table("Capacity", means, r.GetResources(), 1, resource, capacity, allocated, share, used, peak, p95, change, trend,
			some("Unknown", (*headroomv1.Figures).GetUnknown), some("Silent", (*headroomv1.Figures).GetSilent)),
		Outlook: outlook(r),
		Room:    table("Free against usable", "Usable is what pods of the shapes that run here could still be given.", Countable(r.GetResources()), 1, room...),
		Waste:   table("Waste", "Parts of what is allocated. They may overlap.", r.GetResources(), 1, append([]column{resource}, waste...)...),
		Groups:  table("By "+r.GetGroupBy(), "", Countable(r.GetGroups()), 2, resource, group("Group"), capacity, allocated, share, usable, peak, p95, change, trend),
		Namespaces: table("By namespace", "", Countable(r.GetNamespaces()), 2, append([]column{
			resource, group("Namespace"), some("Allocated", (*headroomv1.Figures).GetAllocated), some("Allocated × hours", (*headroomv1.Figures).GetAllocatedHours), used, change,
		}, waste...)...),
		Shapes: Table{
			Title:  "Pod shapes now",
			Note:   "What usable is measured with.",
			Header: []string{"Shape", "Pods", "Gang of"},
			Names:  1,
		},
	}
	for _, s := range r.GetShapes() {
		t.Shapes.Rows = append(t.Shapes.Rows, []string{
			s.GetDescription(), Number(float64(s.GetPods())), map[bool]string{true: strconv.Itoa(int(s.GetGangSize()))}[s.GetGangSize() > 0],
		})
	}
	return t
}

func outlook(r *headroomv1.Report) Table {
	t := table("When it runs out", "When the daily peak reaches capacity, allowing for the weekly cycle. The error is this method's on past weeks, a week ahead.",
		Countable(r.GetResources()), 1, resource,
		column{"Runs out", func(r *headroomv1.ReportRow) string { return Outlook(r.GetForecast()) }},
		column{"Error", func(r *headroomv1.ReportRow) string {
			if o := r.GetForecast().GetOutlook(); o == headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS || o == headroomv1.ForecastOutlook_FORECAST_OUTLOOK_RUNS_OUT {
				return "±" + Amount(r.GetResource(), r.GetForecast().GetBacktestError())
			}
			return ""
		}})
	t.Names = 2
	return t
}

// Period says what time a report covers.
func Period(r *headroomv1.Report) string {
	if r.GetSince() == nil {
		return "One moment, without what needs history"
	}
	span := func(since, until time.Time) string {
		return since.Format("2 Jan 2006 15:04") + " to " + until.Format("2 Jan 2006 15:04")
	}
	text := span(r.GetSince().AsTime(), r.GetUntil().AsTime()) + " UTC"
	if slices.ContainsFunc(r.GetResources(), func(row *headroomv1.ReportRow) bool { return row.GetCompared() != nil }) {
		text += ", compared with " + span(r.GetCompareSince().AsTime(), r.GetCompareUntil().AsTime())
	}
	return text
}
