package message

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// SeriesRequest converts a request for time series.
func SeriesRequest(request *headroomv1.GetSeriesRequest) reports.SeriesRequest {
	return reports.SeriesRequest{
		Since:     request.GetSince(),
		Until:     request.GetUntil(),
		GroupBy:   request.GetGroupBy(),
		Resources: request.GetResources(),
		Groups:    request.GetGroups(),
		Step:      request.GetStep().AsDuration(),
	}
}

// SeriesResponse returns an answer that has one series for each resource and group.
func SeriesResponse(series *reports.Series) *headroomv1.GetSeriesResponse {
	response := &headroomv1.GetSeriesResponse{
		Step:         durationpb.New(series.Step),
		PendingHours: int32(series.PendingHours),
		Sample:       series.Sample,
	}
	var current *headroomv1.Series
	for i := range series.Rows {
		row := &series.Rows[i]
		if i == 0 || row.Key != series.Rows[i-1].Key {
			current = &headroomv1.Series{Resource: row.Resource, Group: row.Name}
			response.Series = append(response.Series, current)
		}
		current.Points = append(current.Points, seriesPoint(row, series.Step))
	}
	return response
}

// PendingSeriesResponse returns an answer that has one series of waiting demand for each resource and group.
func PendingSeriesResponse(series *reports.PendingSeries) *headroomv1.GetSeriesResponse {
	response := &headroomv1.GetSeriesResponse{Step: durationpb.New(series.Step), Sample: series.Sample}
	var current *headroomv1.Series
	for i, row := range series.Rows {
		if i == 0 || row.Key != series.Rows[i-1].Key {
			current = &headroomv1.Series{Resource: row.Resource, Group: row.Name}
			response.Series = append(response.Series, current)
		}
		current.Points = append(current.Points, &headroomv1.Point{
			Time:        timestamppb.New(row.Start),
			Coverage:    min(1, row.Seconds/series.Step.Seconds()),
			Pending:     new(row.Mean),
			PendingPeak: new(row.Peak),
		})
	}
	return response
}

func seriesPoint(row *capacity.Row, step time.Duration) *headroomv1.Point {
	figures := &row.Figures
	point := &headroomv1.Point{
		Time:      timestamppb.New(row.Start),
		Coverage:  min(1, row.Seconds/step.Seconds()),
		Capacity:  figures[capacity.Capacity],
		Allocated: figures[capacity.Allocated],
		Peak:      row.Peak,
		Unknown:   figures[capacity.Unknown],
		Silent:    figures[capacity.Silent],
		Used:      measuredFigure(figures, capacity.Used),
	}
	if row.Scope != capacity.ScopeNamespace {
		point.FitsCurrentPods = measuredFigure(figures, capacity.FitsCurrentPods)
	}
	return point
}

// measuredFigure returns a figure's mean, or nil if the figure was never measured.
func measuredFigure(figures *capacity.Figures, figure capacity.Figure) *float64 {
	if !figures.Measured(figure) {
		return nil
	}
	return new(figures.Mean(figure))
}
