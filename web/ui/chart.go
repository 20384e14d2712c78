package ui

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These are the edges of a chart's plot, in the units of its viewBox.
const (
	plotLeft   = 52.0
	plotRight  = 472.0
	plotTop    = 10.0
	plotBottom = 160.0
)

// chart is one series as SVG paths, which break wherever no node reported. Style sheets give it its colours.
type chart struct {
	Title, Summary                             string
	Allocated, FitsCurrentPods, Peak, Capacity string
	Levels, Times                              []tick
}

type tick struct {
	At    float64
	Label string
}

// chartScale is the period and the greatest amount that a chart must show.
type chartScale struct {
	since, until time.Time
	step         time.Duration
	most         float64
}

// including returns the scale widened to show a series. There must be at least one point, and the points must be sorted by time.
func (s chartScale) including(points []*headroomv1.Point) chartScale {
	since := points[0].GetTime().AsTime()
	until := points[len(points)-1].GetTime().AsTime().Add(s.step)
	if s.since.IsZero() || since.Before(s.since) {
		s.since = since
	}
	if until.After(s.until) {
		s.until = until
	}
	for _, p := range points {
		s.most = max(s.most, p.GetCapacity(), p.GetPeak(), p.GetPendingPeak(), p.GetAllocated()+p.GetFitsCurrentPods())
	}
	return s
}

// chartsOf draws all of a response's series.
func chartsOf(response *headroomv1.GetSeriesResponse) []chart {
	return chartsAmong(response.GetSeries(), response)
}

// chartsAmong draws some of a response's series. All series of one resource have the same scale, so that groups can be compared.
func chartsAmong(shown []*headroomv1.Series, response *headroomv1.GetSeriesResponse) (charts []chart) {
	scales := map[string]chartScale{}
	for _, series := range response.GetSeries() {
		scale := scales[series.GetResource()]
		scale.step = response.GetStep().AsDuration()
		scales[series.GetResource()] = scale.including(series.GetPoints())
	}
	for _, series := range shown {
		title := strings.TrimSuffix(figure.Name(series.GetResource())+" · "+series.GetGroup(), " · ")
		charts = append(charts, scales[series.GetResource()].draw(title, series.GetResource(), series.GetPoints()))
	}
	return charts
}

// chartOf draws a series on a scale of its own.
func chartOf(title, resource string, points []*headroomv1.Point, step time.Duration) chart {
	return chartScale{step: step}.including(points).draw(title, resource, points)
}

// draw draws a series that the scale includes.
func (s chartScale) draw(title, resource string, points []*headroomv1.Point) chart {
	last := points[len(points)-1]
	level := roundLevel(s.most/4, figure.IsBytes(resource))
	top := level * max(1, math.Ceil(s.most/level))
	x := func(t time.Time) float64 {
		return plotLeft + (plotRight-plotLeft)*float64(t.Sub(s.since))/float64(s.until.Sub(s.since))
	}
	y := func(n float64) float64 { return plotBottom - (plotBottom-plotTop)*n/top }
	trace := func(closed bool, value func(*headroomv1.Point) float64) string {
		var path strings.Builder
		for i, p := range points {
			start := p.GetTime().AsTime()
			afterGap := i == 0 || start.Sub(points[i-1].GetTime().AsTime()) > s.step
			beforeGap := i+1 == len(points) || points[i+1].GetTime().AsTime().Sub(start) > s.step
			if afterGap && closed {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), plotBottom)
			} else if afterGap {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), y(value(p)))
			}
			fmt.Fprintf(&path, "V%.1fH%.1f", y(value(p)), x(start.Add(s.step)))
			if beforeGap && closed {
				fmt.Fprintf(&path, "V%.1fZ", plotBottom)
			}
		}
		return path.String()
	}
	c := chart{Title: title, Times: timeTicks(s.since, s.until, x)}
	if last.Pending != nil {
		c.Summary = "Latest: " + figure.Amount(resource, last.GetPending()) + " requested"
		c.Allocated = trace(true, (*headroomv1.Point).GetPending)
		c.Peak = trace(false, (*headroomv1.Point).GetPendingPeak)
	} else {
		c.Summary = "Latest: " + figure.Amount(resource, last.GetAllocated()) + " allocated"
		c.Allocated = trace(true, (*headroomv1.Point).GetAllocated)
		c.Peak = trace(false, (*headroomv1.Point).GetPeak)
		c.FitsCurrentPods = trace(true, func(p *headroomv1.Point) float64 { return p.GetAllocated() + p.GetFitsCurrentPods() })
	}
	if last.GetCapacity() > 0 {
		c.Summary += " of " + figure.Amount(resource, last.GetCapacity())
		c.Capacity = trace(false, (*headroomv1.Point).GetCapacity)
	}
	for n := 0.0; n < top+level/2; n += level {
		c.Levels = append(c.Levels, tick{math.Round(y(n)), figure.Amount(resource, n)})
	}
	return c
}

// hasCapacity reports whether any of some charts is of nodes. A namespace has no capacity.
func hasCapacity(charts []chart) bool {
	return slices.ContainsFunc(charts, func(c chart) bool { return c.Capacity != "" })
}

// roundLevel returns the least round figure that is at least n.
func roundLevel(n float64, bytes bool) float64 {
	if n <= 0 {
		return 1
	}
	if bytes {
		return math.Exp2(math.Ceil(math.Log2(n)))
	}
	power := math.Pow10(int(math.Floor(math.Log10(n))))
	for _, times := range []float64{1, 2, 5} {
		if times*power >= n {
			return times * power
		}
	}
	return 10 * power
}

func timeTicks(since, until time.Time, x func(time.Time) float64) (ticks []tick) {
	const day = 24 * time.Hour
	const most = 6
	every := (until.Sub(since)/most + day - 1).Truncate(day)
	layout := "2 Jan"
	for _, hours := range []time.Duration{12, 6, 3, 1} {
		if until.Sub(since) <= most*hours*time.Hour {
			every = hours * time.Hour
			layout = "Mon 15:04"
		}
	}
	if every > 40*day {
		layout = "Jan 2006"
	}
	rounding := min(every, day)
	first := since.Add(rounding - 1).Truncate(rounding)
	for t := first; t.Before(until); t = t.Add(every) {
		if x(t) < plotRight-20 {
			ticks = append(ticks, tick{math.Round(x(t)), t.Format(layout)})
		}
	}
	return ticks
}
