package ui

import (
	"fmt"
	"math"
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

// chartOf draws a series. There must be at least one point, and the points must be sorted by time.
func chartOf(title, resource string, points []*headroomv1.Point, step time.Duration) chart {
	last := points[len(points)-1]
	since := points[0].GetTime().AsTime()
	until := last.GetTime().AsTime().Add(step)
	most := 0.0
	for _, p := range points {
		most = max(most, p.GetCapacity(), p.GetPeak(), p.GetAllocated()+p.GetFitsCurrentPods())
	}
	level := roundLevel(most/4, figure.IsBytes(resource))
	top := level * max(1, math.Ceil(most/level))
	x := func(t time.Time) float64 {
		return plotLeft + (plotRight-plotLeft)*float64(t.Sub(since))/float64(until.Sub(since))
	}
	y := func(n float64) float64 { return plotBottom - (plotBottom-plotTop)*n/top }
	trace := func(closed bool, value func(*headroomv1.Point) float64) string {
		var path strings.Builder
		for i, p := range points {
			start := p.GetTime().AsTime()
			afterGap := i == 0 || start.Sub(points[i-1].GetTime().AsTime()) > step
			beforeGap := i+1 == len(points) || points[i+1].GetTime().AsTime().Sub(start) > step
			if afterGap && closed {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), plotBottom)
			} else if afterGap {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), y(value(p)))
			}
			fmt.Fprintf(&path, "V%.1fH%.1f", y(value(p)), x(start.Add(step)))
			if beforeGap && closed {
				fmt.Fprintf(&path, "V%.1fZ", plotBottom)
			}
		}
		return path.String()
	}
	c := chart{
		Title:           title,
		Summary:         "Latest: " + figure.Amount(resource, last.GetAllocated()) + " allocated",
		Allocated:       trace(true, (*headroomv1.Point).GetAllocated),
		Peak:            trace(false, (*headroomv1.Point).GetPeak),
		FitsCurrentPods: trace(true, func(p *headroomv1.Point) float64 { return p.GetAllocated() + p.GetFitsCurrentPods() }),
		Times:           timeTicks(since, until, x),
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
