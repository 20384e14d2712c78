package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Explain says why some pods have not started.
func (c *Client) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	response := &headroomv1.ExplainResponse{}
	query := url.Values{"namespace": {request.GetNamespace()}, "kind": {request.GetKind()}, "name": {request.GetName()}}
	return response, c.call(ctx, http.MethodGet, "/v1/explanation?"+query.Encode(), nil, response)
}

// ListIncidents returns one page of incidents.
func (c *Client) ListIncidents(ctx context.Context, request *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error) {
	page, query := &headroomv1.ListIncidentsResponse{}, pageQuery(request)
	if kind := request.GetKind(); kind != headroomv1.IncidentKind_INCIDENT_KIND_UNSPECIFIED {
		query.Set("kind", kind.String())
	}
	query.Set("namespace", request.GetNamespace())
	query.Set("node", request.GetNode())
	return page, c.call(ctx, http.MethodGet, "/v1/incidents?"+query.Encode(), nil, page)
}

// GetIncident returns one whole.
func (c *Client) GetIncident(ctx context.Context, request *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error) {
	incident := &headroomv1.Incident{}
	return incident, c.call(ctx, http.MethodGet, "/v1/incidents/"+strconv.FormatInt(request.GetId(), 10), nil, incident)
}

// Diagnose lists the fleet's problems.
func (c *Client) Diagnose(ctx context.Context, _ *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error) {
	response := &headroomv1.DiagnoseResponse{}
	return response, c.call(ctx, http.MethodGet, "/v1/problems", nil, response)
}
