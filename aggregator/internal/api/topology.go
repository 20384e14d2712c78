package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListTopologies implements TopologyService.
func (h Handlers) ListTopologies(ctx context.Context, _ *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error) {
	return answer(h.Service.ListTopologies(ctx))
}

// GetTopology implements TopologyService.
func (h Handlers) GetTopology(ctx context.Context, request *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error) {
	return answer(h.Service.DrawTopology(ctx, &headroomv1.CountTopologyFitsRequest{Name: request.GetName(), Depth: request.GetDepth(), Unit: request.GetUnit()}))
}

// CountTopologyFits implements TopologyService.
func (h Handlers) CountTopologyFits(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	if err := manifest.Check(cmp.Or(request.GetWorkload(), &headroomv1.PlacementRequest{})); err != nil {
		return answer[headroomv1.Topology](nil, err)
	}
	return answer(h.Service.DrawTopology(ctx, request))
}

// LintTopologies implements TopologyService.
func (h Handlers) LintTopologies(ctx context.Context, request *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error) {
	return answer(h.Service.LintTopologies(ctx, request.GetTopology()))
}

// GetDistances implements TopologyService.
func (h Handlers) GetDistances(_ context.Context, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	return answer(h.Service.GetDistances(request))
}

// GetDistancesWithin implements TopologyService.
func (h Handlers) GetDistancesWithin(_ context.Context, request *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error) {
	return answer(h.Service.GetDistancesWithin(request))
}
