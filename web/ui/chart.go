package ui

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A chart's plot, in the units of its viewBox.
const plotLeft, plotRight, plotTop, plotBottom = 52.0, 472.0, 10.0, 160.0

// chart is one series as SVG paths, which break wherever no node reported. Style sheets give it its colours.
type chart struct {
	Title, Summary                    string
	Allocated, Usable, Peak, Capacity string
	Levels, Times                     []tick
}

type tick struct {
	At    float64
	Label string
}

// chartOf takes points in order, of which there is at least one.
func chartOf(title, resource string, points []*headroomv1.Point, step time.Duration) chart {
	last := points[len(points)-1]
	since := points[0].GetTime().AsTime()
	until := last.GetTime().AsTime().Add(step)
	most := 0.0
	for _, p := range points {
		most = max(most, p.GetCapacity(), p.GetPeak(), p.GetAllocated()+p.GetUsable())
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
			if first := i == 0 || start.Sub(points[i-1].GetTime().AsTime()) > step; first && closed {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), plotBottom)
			} else if first {
				fmt.Fprintf(&path, "M%.1f %.1f", x(start), y(value(p)))
			}
			fmt.Fprintf(&path, "V%.1fH%.1f", y(value(p)), x(start.Add(step)))
			if closed && (i+1 == len(points) || points[i+1].GetTime().AsTime().Sub(start) > step) {
				fmt.Fprintf(&path, "V%.1fZ", plotBottom)
			}
		}
		return path.String()
	}
	c := chart{
		Title:     title,
		Summary:   "Latest: " + figure.Amount(resource, last.GetAllocated()) + " allocated",
		Allocated: trace(true, (*headroomv1.Point).GetAllocated),
		Peak:      trace(false, (*headroomv1.Point).GetPeak),
		Usable:    trace(true, func(p *headroomv1.Point) float64 { return p.GetAllocated() + p.GetUsable() }),
		Times:     timeTicks(since, until, x),
	}
	if last.GetCapacity() > 0 {
		c.Summary, c.Capacity = c.Summary+" of "+figure.Amount(resource, last.GetCapacity()), trace(false, (*headroomv1.Point).GetCapacity)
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
	const day, most = 24 * time.Hour, 6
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
	for t := since.Add(min(every, day) - 1).Truncate(min(every, day)); t.Before(until); t = t.Add(every) {
		if x(t) < plotRight-20 {
			ticks = append(ticks, tick{math.Round(x(t)), t.Format(layout)})
		}
	}
	return ticks
}

// bar is parts side by side, in percent of its width.
type bar struct {
	Title, Summary string
	Parts          []part
}

type part struct {
	Class, Label string
	X, Width     float64
}

func (b *bar) add(class, label string, n, whole float64) {
	if n <= 0 || whole <= 0 {
		return
	}
	p := part{Class: class, Label: label, Width: math.Round(1e4*n/whole) / 100}
	if last := len(b.Parts) - 1; last >= 0 {
		p.X = math.Round(100*(b.Parts[last].X+b.Parts[last].Width)) / 100
	}
	b.Parts = append(b.Parts, p)
}
