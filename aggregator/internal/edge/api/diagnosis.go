package api

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Explain implements DiagnosisService.
func (h Handlers) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	return answer(h.Services().Diagnosis.Explain(ctx, request))
}

// ListIncidents implements DiagnosisService.
func (h Handlers) ListIncidents(ctx context.Context, request *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error) {
	return answer(h.Services().Incidents.ListIncidents(ctx, request))
}

// GetIncident implements DiagnosisService.
func (h Handlers) GetIncident(ctx context.Context, request *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error) {
	return answer(h.Services().Incidents.GetIncident(ctx, request.GetId()))
}

// Diagnose implements DiagnosisService.
func (h Handlers) Diagnose(context.Context, *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error) {
	return h.Services().Diagnosis.Diagnose(), nil
}
