package render

import (
	"strings"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Series returns a table with a row for each series, which ends in a sparkline of the allocated amount.
func (s Style) Series(list *headroomv1.GetSeriesResponse) string {
	p := &page{style: s}
	if len(list.GetSeries()) == 0 {
		p.line(text("There is no history of that in this period."))
	}
	since, until := periodOf(list)
	var rows [][]span
	for _, series := range list.GetSeries() {
		rows = append(rows, seriesRow(series, since, until, list.GetStep().AsDuration()))
	}
	if rows != nil {
		remark := when(list.GetSample(), " (sample)") + ". The first figures are of the latest step. A dot is a gap."
		p.heading("From "+since.Format(time.RFC3339), text(remark))
	}
	p.table("", []string{"RESOURCE", "GROUP", "CAPACITY", "ALLOCATED", "FITS CURRENT PODS", "USED", "MEAN", "PEAK", "ALLOCATED OVER TIME"}, rows)
	if list.GetPendingHours() > 0 {
		p.line(span{"Still being summed up or corrected: " + count(list.GetPendingHours(), "hour") + ".", faint})
	}
	return p.out.String()
}

// PendingSeries returns a table with a row for each series of waiting demand.
func (s Style) PendingSeries(list *headroomv1.GetSeriesResponse) string {
	p := &page{style: s}
	if len(list.GetSeries()) == 0 {
		p.line(text("No waiting demand for that is recorded in this period."))
		return p.out.String()
	}
	since, until := periodOf(list)
	var rows [][]span
	for _, series := range list.GetSeries() {
		rows = append(rows, pendingSeriesRow(series, since, until, list.GetStep().AsDuration()))
	}
	p.heading("From "+since.Format(time.RFC3339), text(when(list.GetSample(), " (sample)")+". A dot is a gap."))
	p.table("", []string{"RESOURCE", "GROUP", "LATEST", "MEAN", "PEAK", "PENDING OVER TIME"}, rows)
	return p.out.String()
}

func pendingSeriesRow(series *headroomv1.Series, since, until time.Time, step time.Duration) []span {
	points := series.GetPoints()
	var pending, coverage, peak float64
	for _, point := range points {
		pending += point.GetPending() * point.GetCoverage()
		coverage += point.GetCoverage()
		peak = max(peak, point.GetPendingPeak())
	}
	format := func(n float64) string { return figure.Amount(series.GetResource(), n) }
	return []span{
		text(figure.Name(series.GetResource())),
		text(series.GetGroup()),
		text(format(points[len(points)-1].GetPending())),
		text(format(pending / coverage)),
		text(format(peak)),
		{sparkline(points, (*headroomv1.Point).GetPending, since, until, step, peak), yellow},
	}
}

// periodOf returns the start of the earliest point and the end of the latest point of all series.
func periodOf(list *headroomv1.GetSeriesResponse) (since, until time.Time) {
	for i, series := range list.GetSeries() {
		points := series.GetPoints()
		start := points[0].GetTime().AsTime()
		end := points[len(points)-1].GetTime().AsTime().Add(list.GetStep().AsDuration())
		if i == 0 || start.Before(since) {
			since = start
		}
		if end.After(until) {
			until = end
		}
	}
	return since, until
}

func seriesRow(series *headroomv1.Series, since, until time.Time, step time.Duration) []span {
	points := series.GetPoints()
	var allocated, coverage, peak float64
	for _, point := range points {
		allocated += point.GetAllocated() * point.GetCoverage()
		coverage += point.GetCoverage()
		peak = max(peak, point.GetPeak())
	}
	last := points[len(points)-1]
	format := func(n float64) string { return figure.Amount(series.GetResource(), n) }
	return []span{
		text(figure.Name(series.GetResource())),
		text(series.GetGroup()),
		text(when(last.GetCapacity() > 0, format(last.GetCapacity()))),
		text(format(last.GetAllocated())),
		text(when(last.FitsCurrentPods != nil, format(last.GetFitsCurrentPods()))),
		text(when(last.Used != nil, format(last.GetUsed()))),
		text(format(allocated / coverage)),
		text(format(peak)),
		{sparkline(points, (*headroomv1.Point).GetAllocated, since, until, step, max(peak, last.GetCapacity())), blue},
	}
}

func sparkline(points []*headroomv1.Point, value func(*headroomv1.Point) float64, since, until time.Time, step time.Duration, top float64) string {
	const widest = 42
	blocks := []rune("▁▂▃▄▅▆▇█")
	steps := max(1, int(until.Sub(since)/step))
	line := []rune(strings.Repeat("·", min(widest, steps)))
	for _, point := range points {
		at := int(point.GetTime().AsTime().Sub(since)/step) * len(line) / steps
		height := 0
		if top > 0 {
			height = min(len(blocks)-1, int(float64(len(blocks))*value(point)/top))
		}
		line[at] = max(line[at], blocks[height])
	}
	return string(line)
}
