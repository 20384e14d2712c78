package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// at runs a query on the fleet as it stood at a time. If the time is empty, it runs the query on the fleet as it stands.
// Unless only is empty, the query is about the one node of that name.
func at[T any](ctx context.Context, h Handlers, time, only string, query func(Queries) (*T, error)) (*T, error) {
	services := h.Services()
	if time == "" {
		return answer(query(services.Queries))
	}
	then, err := services.Past.At(ctx, time, only)
	if err != nil {
		return answer[T](nil, err)
	}
	return answer(query(NewQueries(then)))
}

// ListAllocations implements HistoryService.
func (h Handlers) ListAllocations(ctx context.Context, request *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error) {
	return answer(h.Services().Past.ListAllocations(ctx, request))
}

// ListChanges implements HistoryService.
func (h Handlers) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	return answer(h.Services().Past.ListChanges(ctx, request))
}

// GetSeries implements HistoryService.
func (h Handlers) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	return answer(h.Services().Reports.GetSeries(ctx, request))
}

// GetReport implements ReportService.
func (h Handlers) GetReport(ctx context.Context, request *headroomv1.GetReportRequest) (*headroomv1.Report, error) {
	return answer(h.Services().Reports.GetReport(ctx, request))
}

// WhatIf implements PlanningService.
func (h Handlers) WhatIf(ctx context.Context, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	if scenario.GetWorkload() != nil {
		if err := manifest.Check(scenario.GetWorkload()); err != nil {
			return answer[headroomv1.Outcome](nil, err)
		}
	}
	return at(ctx, h, scenario.GetWorkload().GetOptions().GetAt(), "", func(q Queries) (*headroomv1.Outcome, error) {
		return q.Planning.WhatIf(ctx, scenario)
	})
}

// MakeRoom implements PlanningService.
func (h Handlers) MakeRoom(ctx context.Context, request *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	if err := manifest.Check(cmp.Or(request.GetRequest(), &headroomv1.PlacementRequest{})); err != nil {
		return answer[headroomv1.MovePlan](nil, err)
	}
	return answer(h.Services().Planning.MakeRoom(ctx, request))
}
