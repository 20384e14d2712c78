package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Allocations is a table with a row for each.
func (s Style) Allocations(list *headroomv1.ListAllocationsResponse) string {
	p := &page{style: s}
	if len(list.GetAllocations()) == 0 {
		p.line(text("No allocations found."))
	}
	watched := slices.ContainsFunc(list.GetAllocations(), (*headroomv1.Allocation).GetFromCluster)
	var rows [][]span
	for _, a := range list.GetAllocations() {
		until := text(moment(a.GetEndedAt()))
		if a.GetEndedAt() == nil {
			until = span{"still has it", green}
		}
		var ids []string
		for _, d := range a.GetDevices() {
			ids = append(ids, d.GetId())
		}
		rows = append(rows, []span{
			text(moment(a.GetStartedAt())), until, text(a.GetNode()), text(join("/", a.GetNamespace(), a.GetPod())), text(a.GetCpus()),
			text(numbers(a.GetNumaNodes(), ",")), text(strings.Join(ids, " ")), text(when(watched, cmp.Or(when(a.GetFromCluster(), "cluster"), "exporter"))),
		})
	}
	p.table("", []string{"FROM", "UNTIL", "NODE", "OWNER", "CPUS", "NUMA", "DEVICES", "TOLD BY"}, rows)
	if list.GetNextPageToken() != "" {
		p.line(span{"There are more: narrow the question, or raise --limit.", faint})
	}
	p.list("Warnings", list.GetWarnings())
	return p.out.String()
}

// Changes is a table with a row for each.
func (s Style) Changes(list *headroomv1.ListChangesResponse) string {
	p := &page{style: s}
	p.heading(count(len(list.GetChanges())+int(list.GetOmitted()), "change"), text(" from "+moment(list.GetSince())+" to "+moment(list.GetUntil())))
	var rows [][]span
	for _, c := range list.GetChanges() {
		rows = append(rows, []span{text(c.GetNode()), text(enumWord(c.GetKind(), "CHANGE_KIND_")), text(c.GetSubject()), text(cmp.Or(c.GetBefore(), "-")), text(cmp.Or(c.GetAfter(), "-"))})
	}
	p.table("", []string{"NODE", "KIND", "SUBJECT", "BEFORE", "AFTER"}, rows)
	if list.GetOmitted() > 0 {
		p.line(span{count(list.GetOmitted(), "change") + " are left out: ask about one --node.", faint})
	}
	p.list("Warnings", list.GetWarnings())
	return p.out.String()
}

// Series is a table with a row for each, and a small picture of its allocation.
func (s Style) Series(list *headroomv1.GetSeriesResponse) string {
	p := &page{style: s}
	if len(list.GetSeries()) == 0 {
		p.line(text("There is no history of that in this period."))
	}
	var since, until time.Time
	for i, series := range list.GetSeries() {
		first := series.GetPoints()[0].GetTime().AsTime()
		end := series.GetPoints()[len(series.GetPoints())-1].GetTime().AsTime().Add(list.GetStep().AsDuration())
		if i == 0 || first.Before(since) {
			since = first
		}
		if end.After(until) {
			until = end
		}
	}
	var rows [][]span
	for _, series := range list.GetSeries() {
		var allocated, time, peak float64
		for _, point := range series.GetPoints() {
			allocated = allocated + point.GetAllocated()*point.GetCoverage()
			time = time + point.GetCoverage()
			peak = max(peak, point.GetPeak())
		}
		last := series.GetPoints()[len(series.GetPoints())-1]
		of := func(n float64, known bool) span { return text(when(known, figure.Amount(series.GetResource(), n))) }
		rows = append(rows, []span{
			text(figure.Name(series.GetResource())), text(series.GetGroup()), of(last.GetCapacity(), last.GetCapacity() > 0), of(last.GetAllocated(), true),
			of(last.GetUsable(), last.Usable != nil), of(last.GetUsed(), last.Used != nil), of(allocated/time, true), of(peak, true),
			{sparkline(series.GetPoints(), since, until, list.GetStep().AsDuration(), max(peak, last.GetCapacity())), blue},
		})
	}
	if rows != nil {
		p.heading("From "+since.Format(time.RFC3339), text(when(list.GetSample(), " (sample)")+". The first figures are of the latest step. A dot is a gap."))
	}
	p.table("", []string{"RESOURCE", "GROUP", "CAPACITY", "ALLOCATED", "USABLE", "USED", "MEAN", "PEAK", "ALLOCATED OVER TIME"}, rows)
	if list.GetPendingHours() > 0 {
		p.line(span{"Still being summed up or corrected: " + count(list.GetPendingHours(), "hour") + ".", faint})
	}
	return p.out.String()
}

func sparkline(points []*headroomv1.Point, since, until time.Time, step time.Duration, top float64) string {
	const widest = 42
	blocks := []rune("▁▂▃▄▅▆▇█")
	steps := max(1, int(until.Sub(since)/step))
	line := []rune(strings.Repeat("·", min(widest, steps)))
	for _, point := range points {
		at := int(point.GetTime().AsTime().Sub(since)/step) * len(line) / steps
		height := 0
		if top > 0 {
			height = min(len(blocks)-1, int(float64(len(blocks))*point.GetAllocated()/top))
		}
		line[at] = max(line[at], blocks[height])
	}
	return string(line)
}
