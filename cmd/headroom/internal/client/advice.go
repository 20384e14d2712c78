package client

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise says where the pods would start.
func (c *Client) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	advice := &headroomv1.Advice{}
	return advice, c.post(ctx, "/v1/advice", request, advice)
}

// CountFits says how many more of each pod would be admitted.
func (c *Client) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	fits := &headroomv1.Fits{}
	return fits, c.post(ctx, "/v1/fits", request, fits)
}

// ReadManifests converts files into a request, with the kinds and runtimes that the server knows.
func (c *Client) ReadManifests(ctx context.Context, request *headroomv1.ReadManifestsRequest) (*headroomv1.ReadManifestsResponse, error) {
	response := &headroomv1.ReadManifestsResponse{}
	return response, c.post(ctx, "/v1/manifests/read", request, response)
}
