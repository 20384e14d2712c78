package api

import (
	"context"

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
	return message.CapacityReport(report), nil
}
