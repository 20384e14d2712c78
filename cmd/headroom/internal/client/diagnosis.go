package client

import (
	"context"
	"net/http"
	"strconv"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Explain says why some pods have not started.
func (c *Client) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	response := &headroomv1.ExplainResponse{}
	return response, c.get(ctx, "/v1/explanation", request, response)
}

// ListPending lists the work that waits to start.
func (c *Client) ListPending(ctx context.Context, request *headroomv1.ListPendingRequest) (*headroomv1.ListPendingResponse, error) {
	list := &headroomv1.ListPendingResponse{}
	return list, c.get(ctx, "/v1/pending", request, list)
}

// ListIncidents returns one page of incidents.
func (c *Client) ListIncidents(ctx context.Context, request *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error) {
	page := &headroomv1.ListIncidentsResponse{}
	return page, c.get(ctx, "/v1/incidents", request, page)
}

// GetIncident returns one incident with all of its details.
func (c *Client) GetIncident(ctx context.Context, request *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error) {
	incident := &headroomv1.Incident{}
	return incident, c.call(ctx, http.MethodGet, "/v1/incidents/"+strconv.FormatInt(request.GetId(), 10), nil, incident)
}

// Diagnose lists the fleet's problems.
func (c *Client) Diagnose(ctx context.Context, _ *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error) {
	response := &headroomv1.DiagnoseResponse{}
	return response, c.call(ctx, http.MethodGet, "/v1/problems", nil, response)
}
