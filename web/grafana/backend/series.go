package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend/gtime"
	"github.com/grafana/grafana-plugin-sdk-go/data"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSeriesValues limits the values in one answer. Unlike the aggregator's limit on points, it counts nulls too.
const maxSeriesValues = 1_000_000

// pointFigure reads one figure of a point. If ofNodes is set, the figure describes nodes, so a namespace does not have it.
type pointFigure struct {
	of      func(*headroomv1.Point) *float64
	ofNodes bool
	// ofPending is set for a figure of waiting work, which has series of its own.
	ofPending bool
}

var pointFigures = map[string]pointFigure{
	"allocated":       {of: func(p *headroomv1.Point) *float64 { return &p.Allocated }},
	"peak":            {of: func(p *headroomv1.Point) *float64 { return &p.Peak }},
	"used":            {of: func(p *headroomv1.Point) *float64 { return p.Used }},
	"coverage":        {of: func(p *headroomv1.Point) *float64 { return &p.Coverage }},
	"capacity":        {of: func(p *headroomv1.Point) *float64 { return &p.Capacity }, ofNodes: true},
	"fitsCurrentPods": {of: func(p *headroomv1.Point) *float64 { return p.FitsCurrentPods }, ofNodes: true},
	"unknown":         {of: func(p *headroomv1.Point) *float64 { return &p.Unknown }, ofNodes: true},
	"silent":          {of: func(p *headroomv1.Point) *float64 { return &p.Silent }, ofNodes: true},
	"pending":         {of: func(p *headroomv1.Point) *float64 { return p.Pending }, ofPending: true},
	"pendingPeak":     {of: func(p *headroomv1.Point) *float64 { return p.PendingPeak }, ofPending: true},
}

func series(ctx context.Context, c *client, q query) (answer, error) {
	name := cmp.Or(q.Figure, "allocated")
	figure, err := choose("figure", name, pointFigures)
	if err != nil {
		return answer{}, err
	}
	step := q.interval
	if q.Step != "" {
		step, err = gtime.ParseDuration(q.Step)
		if err != nil || step <= 0 {
			return answer{}, fmt.Errorf("step: %.100q is not a span such as 6h or 1d", q.Step)
		}
	}
	params := url.Values{"resources": q.Resources, "groupBy": {q.GroupBy}, "groups": q.Groups}
	if figure.ofPending {
		params.Set("pending", "true")
	}
	reply, err := c.history(ctx, q, step, params)
	if err != nil {
		return answer{}, err
	}
	a := answer{sample: reply.GetSample()}
	if hours := reply.GetPendingHours(); hours > 0 {
		a.warnings = append(a.warnings, fmt.Sprintf("Hours of this range that are yet to be rolled up or corrected: %d.", hours))
	}
	if figure.ofNodes && q.GroupBy == "namespace" {
		figure.of = func(*headroomv1.Point) *float64 { return nil }
		a.warnings = append(a.warnings, fmt.Sprintf("A namespace has no figure %q.", name))
	}
	times, err := stepTimes(q, reply)
	if err != nil {
		return answer{}, err
	}
	for _, s := range reply.GetSeries() {
		labels := data.Labels{"resource": s.GetResource()}
		if q.GroupBy != "" {
			labels["group"] = s.GetGroup()
		}
		starts := data.NewField("time", nil, times)
		starts.Config = &data.FieldConfig{Interval: float64(reply.GetStep().AsDuration().Milliseconds())}
		values := data.NewField(name, labels, valuesAt(times, s, figure))
		values.Config = &data.FieldConfig{
			DisplayNameFromDS: legend(s.GetGroup(), s.GetResource(), name),
			Unit:              seriesUnit(s.GetResource(), name),
		}
		a.frames = append(a.frames, data.NewFrame("", starts, values))
	}
	a.frames = typed(data.FrameTypeTimeSeriesMulti, a.frames)
	return a, nil
}

// history asks for series over the query's time range.
func (c *client) history(ctx context.Context, q query, step time.Duration, params url.Values) (*headroomv1.GetSeriesResponse, error) {
	params.Set("since", q.period.From.UTC().Format(time.RFC3339))
	params.Set("until", q.period.To.UTC().Format(time.RFC3339))
	if step > 0 {
		params.Set("step", fmt.Sprintf("%.0fs", max(step, time.Hour).Seconds()))
	}
	reply := &headroomv1.GetSeriesResponse{}
	return reply, c.get(ctx, "/v1/series", params, reply)
}

// stepTimes returns the start of every step of the range up to now, in line with the points.
func stepTimes(q query, reply *headroomv1.GetSeriesResponse) (times []time.Time, err error) {
	var first, last time.Time
	for _, s := range reply.GetSeries() {
		for _, point := range s.GetPoints() {
			at := point.GetTime().AsTime()
			if first.IsZero() || at.Before(first) {
				first = at
			}
			if at.After(last) {
				last = at
			}
		}
	}
	step := reply.GetStep().AsDuration()
	if first.IsZero() || step <= 0 {
		return nil, nil
	}
	// The first time is moved back by whole steps, to the start of the range.
	gap := max(0, first.Sub(q.period.From.Truncate(time.Hour)))
	first = first.Add(-gap.Truncate(step))
	end := q.period.To
	if now := time.Now(); now.Before(end) {
		end = now
	}
	for at := first; !at.After(last) || at.Before(end); at = at.Add(step) {
		times = append(times, at)
		if len(times)*len(reply.GetSeries()) > maxSeriesValues {
			return nil, fmt.Errorf("the answer would be past the limit of %d values; ask for a longer step, or fewer resources or groups",
				maxSeriesValues)
		}
	}
	return times, nil
}

func valuesAt(times []time.Time, s *headroomv1.Series, figure pointFigure) []*float64 {
	values := map[int64]*float64{}
	for _, point := range s.GetPoints() {
		values[point.GetTime().GetSeconds()] = figure.of(point)
	}
	return mapped(times, func(at time.Time) *float64 { return values[at.Unix()] })
}

func seriesUnit(resource, figure string) string {
	switch {
	case figure == "coverage":
		return "percentunit"
	case resource == "memory" || strings.HasPrefix(resource, "hugepages-"):
		return "bytes"
	}
	return ""
}
