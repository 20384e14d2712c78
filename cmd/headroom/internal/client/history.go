package client

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListAllocations returns one page of past and present allocations.
func (c *Client) ListAllocations(ctx context.Context, request *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error) {
	page := &headroomv1.ListAllocationsResponse{}
	return page, c.get(ctx, "/v1/allocations", request, page)
}

// ListChanges returns how the fleet differs between two times.
func (c *Client) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	changes := &headroomv1.ListChangesResponse{}
	return changes, c.get(ctx, "/v1/changes", request, changes)
}

// GetSeries returns figures over time.
func (c *Client) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	series := &headroomv1.GetSeriesResponse{}
	return series, c.get(ctx, "/v1/series", request, series)
}

// GetWaste returns who holds idle devices, and what the fleet costs.
func (c *Client) GetWaste(ctx context.Context, request *headroomv1.GetWasteRequest) (*headroomv1.WasteReport, error) {
	report := &headroomv1.WasteReport{}
	return report, c.get(ctx, "/v1/waste", request, report)
}

// PlanPurchase returns which nodes to buy, and by when.
func (c *Client) PlanPurchase(ctx context.Context, request *headroomv1.PlanPurchaseRequest) (*headroomv1.PurchasePlan, error) {
	plan := &headroomv1.PurchasePlan{}
	return plan, c.post(ctx, "/v1/plan", request, plan)
}

// GetReport returns the capacity report.
func (c *Client) GetReport(ctx context.Context, request *headroomv1.GetReportRequest) (*headroomv1.Report, error) {
	report := &headroomv1.Report{}
	return report, c.get(ctx, "/v1/report", request, report)
}

// WhatIf tries out a scenario.
func (c *Client) WhatIf(ctx context.Context, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	outcome := &headroomv1.Outcome{}
	return outcome, c.post(ctx, "/v1/what-if", scenario, outcome)
}

// MakeRoom looks for pods to move.
func (c *Client) MakeRoom(ctx context.Context, request *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	plan := &headroomv1.MovePlan{}
	return plan, c.post(ctx, "/v1/make-room", request, plan)
}
