package api

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// GetSeries implements HistoryService.
func (h Handlers) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	if request.GetPending() {
		series, err := h.Services().Reports.GetPendingSeries(ctx, message.SeriesRequest(request))
		if err != nil {
			return nil, grpcError(err)
		}
		return message.PendingSeriesResponse(series), nil
	}
	series, err := h.Services().Reports.GetSeries(ctx, message.SeriesRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	return message.SeriesResponse(series), nil
}

// GetReport implements ReportService.
func (h Handlers) GetReport(ctx context.Context, request *headroomv1.GetReportRequest) (*headroomv1.Report, error) {
	report, err := h.Services().Reports.GetReport(ctx, message.CapacityReportRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	classes, err := h.Services().Classes.List(ctx, availability.Companion{})
	if err != nil {
		return nil, grpcError(err)
	}
	answer := message.CapacityReport(report)
	message.AddUsable(answer, classes)
	return answer, nil
}

// GetWaste implements ReportService.
func (h Handlers) GetWaste(ctx context.Context, request *headroomv1.GetWasteRequest) (*headroomv1.WasteReport, error) {
	waste, err := h.Services().Reports.GetWaste(ctx, message.WasteRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	return message.WasteReport(waste), nil
}

// PlanPurchase implements ReportService.
func (h Handlers) PlanPurchase(ctx context.Context, request *headroomv1.PlanPurchaseRequest) (*headroomv1.PurchasePlan, error) {
	parsed, err := message.ParsePurchaseRequest(request)
	if err != nil {
		return nil, grpcError(err)
	}
	plan, err := h.Services().Reports.PlanPurchase(ctx, parsed)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.PurchasePlan(plan), nil
}
