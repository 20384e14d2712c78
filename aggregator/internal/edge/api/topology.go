package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListTopologies implements TopologyService.
func (h Handlers) ListTopologies(ctx context.Context, request *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error) {
	return at(ctx, h, request.GetAt(), "", func(q Queries) (*headroomv1.ListTopologiesResponse, error) {
		return q.Topologies.ListTopologies(ctx)
	})
}

// GetTopology implements TopologyService.
func (h Handlers) GetTopology(ctx context.Context, request *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error) {
	drawing := &headroomv1.CountTopologyFitsRequest{Name: request.GetName(), Depth: request.GetDepth(), Unit: request.GetUnit()}
	return at(ctx, h, request.GetAt(), "", func(q Queries) (*headroomv1.Topology, error) {
		return q.Topologies.DrawTopology(ctx, drawing)
	})
}

// CountTopologyFits implements TopologyService.
func (h Handlers) CountTopologyFits(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	if err := manifest.Check(cmp.Or(request.GetWorkload(), &headroomv1.PlacementRequest{})); err != nil {
		return answer[headroomv1.Topology](nil, err)
	}
	return at(ctx, h, cmp.Or(request.GetAt(), request.GetWorkload().GetOptions().GetAt()), "", func(q Queries) (*headroomv1.Topology, error) {
		return q.Topologies.DrawTopology(ctx, request)
	})
}

// LintTopologies implements TopologyService.
func (h Handlers) LintTopologies(ctx context.Context, request *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error) {
	return answer(h.Services().Topologies.LintTopologies(ctx, request.GetTopology()))
}

// GetDistances implements TopologyService.
func (h Handlers) GetDistances(_ context.Context, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	return answer(h.Services().Topologies.GetDistances(request))
}

// GetDistancesWithin implements TopologyService.
func (h Handlers) GetDistancesWithin(ctx context.Context, request *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error) {
	return at(ctx, h, request.GetAt(), request.GetName(), func(q Queries) (*headroomv1.DistancesWithin, error) {
		return q.Topologies.GetDistancesWithin(request)
	})
}
