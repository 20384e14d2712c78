package client

import (
	"context"
	"net/url"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListTopologies returns every topology without its tree.
func (c *Client) ListTopologies(ctx context.Context, request *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error) {
	list := &headroomv1.ListTopologiesResponse{}
	return list, c.get(ctx, "/v1/topologies", request, list)
}

// GetTopology returns a topology's tree.
func (c *Client) GetTopology(ctx context.Context, request *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error) {
	topology := &headroomv1.Topology{}
	return topology, c.get(ctx, "/v1/topologies/"+url.PathEscape(request.GetName()), request, topology, "name")
}

// CountTopologyFits returns a topology's tree with how many pods each unit would admit.
func (c *Client) CountTopologyFits(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	topology := &headroomv1.Topology{}
	route := "/v1/topologies/" + url.PathEscape(request.GetName()) + "/fits" + queryOf(request, "name", "workload")
	return topology, c.post(ctx, route, request.GetWorkload(), topology)
}

// LintTopologies returns the faults in topologies that would mislead a placement.
func (c *Client) LintTopologies(ctx context.Context, request *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error) {
	lint := &headroomv1.LintTopologiesResponse{}
	return lint, c.get(ctx, "/v1/topology-findings", request, lint)
}

// GetDistances returns the network distances between nodes.
func (c *Client) GetDistances(ctx context.Context, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	distances := &headroomv1.Distances{}
	return distances, c.get(ctx, "/v1/distances", request, distances)
}

// GetDistancesWithin returns the distances between the NUMA nodes and between the devices of one node.
func (c *Client) GetDistancesWithin(ctx context.Context, request *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error) {
	within := &headroomv1.DistancesWithin{}
	return within, c.get(ctx, "/v1/nodes/"+url.PathEscape(request.GetName())+"/distances", request, within, "name")
}
