package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// at asks the fleet as it stood at a time, or with none as it stands. only, unless empty, is the one node asked about.
func at[T any](ctx context.Context, h Handlers, time, only string, ask func(*service.Service) (*T, error)) (*T, error) {
	then, err := h.Service.At(ctx, time, only)
	if err != nil {
		return answer[T](nil, err)
	}
	return answer(ask(then))
}

// ListAllocations implements HistoryService.
func (h Handlers) ListAllocations(ctx context.Context, request *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error) {
	return answer(h.Service.ListAllocations(ctx, request))
}

// ListChanges implements HistoryService.
func (h Handlers) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	return answer(h.Service.ListChanges(ctx, request))
}

// GetSeries implements HistoryService.
func (h Handlers) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	return answer(h.Service.GetSeries(ctx, request))
}

// GetReport implements ReportService.
func (h Handlers) GetReport(ctx context.Context, request *headroomv1.GetReportRequest) (*headroomv1.Report, error) {
	return answer(h.Service.GetReport(ctx, request))
}

// WhatIf implements PlanningService.
func (h Handlers) WhatIf(ctx context.Context, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	if scenario.GetWorkload() != nil {
		if err := manifest.Check(scenario.GetWorkload()); err != nil {
			return answer[headroomv1.Outcome](nil, err)
		}
	}
	return at(ctx, h, scenario.GetWorkload().GetOptions().GetAt(), "", func(s *service.Service) (*headroomv1.Outcome, error) { return s.WhatIf(ctx, scenario) })
}

// MakeRoom implements PlanningService.
func (h Handlers) MakeRoom(ctx context.Context, ask *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	if err := manifest.Check(cmp.Or(ask.GetRequest(), &headroomv1.PlacementRequest{})); err != nil {
		return answer[headroomv1.MovePlan](nil, err)
	}
	return answer(h.Service.MakeRoom(ctx, ask))
}
