package client

import (
	"context"
	"net/http"
	"net/url"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CreateHold places a workload and reserves the resources that it needs.
func (c *Client) CreateHold(ctx context.Context, request *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	response := &headroomv1.CreateHoldResponse{}
	return response, c.post(ctx, "/v1/holds", request, response)
}

// ListHolds returns one page of holds.
func (c *Client) ListHolds(ctx context.Context, request *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error) {
	page := &headroomv1.ListHoldsResponse{}
	return page, c.get(ctx, "/v1/holds", request, page)
}

func holdRoute(id string) string { return "/v1/holds/" + url.PathEscape(id) }

// GetHold returns a hold with its advice.
func (c *Client) GetHold(ctx context.Context, request *headroomv1.GetHoldRequest) (*headroomv1.Hold, error) {
	hold := &headroomv1.Hold{}
	return hold, c.call(ctx, http.MethodGet, holdRoute(request.GetId()), nil, hold)
}

// RenewHold restarts a hold's time to live.
func (c *Client) RenewHold(ctx context.Context, request *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error) {
	hold := &headroomv1.Hold{}
	return hold, c.post(ctx, holdRoute(request.GetId())+"/renew", request, hold)
}

// ReleaseHold frees the resources that a hold reserves.
func (c *Client) ReleaseHold(ctx context.Context, request *headroomv1.ReleaseHoldRequest) (*headroomv1.Hold, error) {
	hold := &headroomv1.Hold{}
	return hold, c.call(ctx, http.MethodDelete, holdRoute(request.GetId()), nil, hold)
}
