package api

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Explain implements DiagnosisService.
func (h Handlers) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	explanations, omitted, err := h.Services().Diagnosis.Explain(ctx, message.ParseExplainRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.ExplainResponse(explanations, omitted))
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
