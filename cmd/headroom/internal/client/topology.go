package client

import (
	"context"
	"net/http"
	"net/url"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListTopologies returns every topology without its tree.
func (c *Client) ListTopologies(ctx context.Context, _ *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error) {
	list := &headroomv1.ListTopologiesResponse{}
	return list, c.call(ctx, http.MethodGet, "/v1/topologies", nil, list)
}

// GetTopology returns a topology's tree.
func (c *Client) GetTopology(ctx context.Context, request *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error) {
	topology, query := &headroomv1.Topology{}, url.Values{"depth": {request.GetDepth()}, "unit": {request.GetUnit()}}
	return topology, c.call(ctx, http.MethodGet, "/v1/topologies/"+url.PathEscape(request.GetName())+"?"+query.Encode(), nil, topology)
}

// CountTopologyFits returns a topology's tree with how many pods each unit would admit.
func (c *Client) CountTopologyFits(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	topology, query := &headroomv1.Topology{}, url.Values{"depth": {request.GetDepth()}, "unit": {request.GetUnit()}}
	return topology, c.post(ctx, "/v1/topologies/"+url.PathEscape(request.GetName())+"/fits?"+query.Encode(), request.GetWorkload(), topology)
}

// LintTopologies returns what would mislead a placement.
func (c *Client) LintTopologies(ctx context.Context, request *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error) {
	lint := &headroomv1.LintTopologiesResponse{}
	return lint, c.call(ctx, http.MethodGet, "/v1/topology-findings?topology="+url.QueryEscape(request.GetTopology()), nil, lint)
}

// GetDistances measures between nodes.
func (c *Client) GetDistances(ctx context.Context, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	distances := &headroomv1.Distances{}
	query := url.Values{"nodes": request.GetNodes(), "labelSelector": {request.GetLabelSelector()}, "topology": {request.GetTopology()}}
	return distances, c.call(ctx, http.MethodGet, "/v1/distances?"+query.Encode(), nil, distances)
}

// GetDistancesWithin measures inside one node.
func (c *Client) GetDistancesWithin(ctx context.Context, request *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error) {
	within, query := &headroomv1.DistancesWithin{}, url.Values{"devices": request.GetDevices()}
	return within, c.call(ctx, http.MethodGet, "/v1/nodes/"+url.PathEscape(request.GetName())+"/distances?"+query.Encode(), nil, within)
}
