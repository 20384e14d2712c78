package api

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Explain implements DiagnosisService.
func (h Handlers) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	services := h.Services()
	target := message.ParseExplainRequest(request, services.Advice.Snapshot().Definitions)
	explanations, err := services.Diagnosis.Explain(ctx, target)
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.ExplainResponse(explanations, time.Now()))
}

// ListPending implements DiagnosisService.
func (h Handlers) ListPending(ctx context.Context, request *headroomv1.ListPendingRequest) (*headroomv1.ListPendingResponse, error) {
	if request.GetLimit() < 0 {
		return nil, status.Error(codes.InvalidArgument, "limit: negative")
	}
	list, err := h.Services().Pending.List(ctx, request.GetNamespace())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.ListPendingResponse(list, int(request.GetLimit()), time.Now()), nil
}

// ListIncidents implements DiagnosisService.
func (h Handlers) ListIncidents(
	ctx context.Context, request *headroomv1.ListIncidentsRequest,
) (*headroomv1.ListIncidentsResponse, error) {
	page, nextPageToken, err := h.Services().Incidents.ListIncidents(ctx, message.ParseIncidentFilter(request), request)
	return answer(message.ListIncidentsResponse(page, nextPageToken), err)
}

// GetIncident implements DiagnosisService.
func (h Handlers) GetIncident(ctx context.Context, request *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error) {
	incident, err := h.Services().Incidents.GetIncident(ctx, request.GetId())
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.IncidentWithEvidence(incident))
}

// Diagnose implements DiagnosisService.
func (h Handlers) Diagnose(context.Context, *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error) {
	return message.DiagnoseResponse(h.Services().Diagnosis.Diagnose()), nil
}
