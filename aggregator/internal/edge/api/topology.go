package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service/topologies"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListTopologies implements TopologyService.
func (h Handlers) ListTopologies(
	ctx context.Context, request *headroomv1.ListTopologiesRequest,
) (*headroomv1.ListTopologiesResponse, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	trees, err := services.Topologies.Trees(ctx)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.TopologyList(trees), nil
}

// GetTopology implements TopologyService.
func (h Handlers) GetTopology(ctx context.Context, request *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error) {
	query := topologies.Query{Topology: request.GetName(), Unit: request.GetUnit(), Depth: request.GetDepth()}
	return h.drawTopology(ctx, request.GetAt(), query)
}

// CountTopologyFits implements TopologyService.
func (h Handlers) CountTopologyFits(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	workload, err := message.ParseQuery(request.GetWorkload())
	if err != nil {
		return nil, grpcError(err)
	}
	query := topologies.Query{
		Topology:    request.GetName(),
		Unit:        request.GetUnit(),
		Depth:       request.GetDepth(),
		Workload:    &workload,
		ListMembers: request.GetListMembers(),
	}
	return h.drawTopology(ctx, cmp.Or(request.GetAt(), request.GetWorkload().GetOptions().GetAt()), query)
}

// drawTopology answers a query for the present or, if time is not empty, for a past time.
func (h Handlers) drawTopology(ctx context.Context, time string, query topologies.Query) (*headroomv1.Topology, error) {
	services, err := h.queriesAt(ctx, time, "")
	if err != nil {
		return nil, grpcError(err)
	}
	view, err := services.Topologies.View(ctx, query)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.TopologyTree(view), nil
}

// LintTopologies implements TopologyService.
func (h Handlers) LintTopologies(
	ctx context.Context, request *headroomv1.LintTopologiesRequest,
) (*headroomv1.LintTopologiesResponse, error) {
	result, err := h.Services().Topologies.Lint(ctx, request.GetTopology())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.TopologyLint(result), nil
}

// GetDistances implements TopologyService.
func (h Handlers) GetDistances(_ context.Context, request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	choice := topologyinfo.NodeChoice{Names: request.GetNodes(), LabelSelector: request.GetLabelSelector()}
	located, err := h.Services().Topologies.Locate(request.GetTopology(), choice)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.NodeDistances(located), nil
}

// GetDistancesWithin implements TopologyService.
func (h Handlers) GetDistancesWithin(
	ctx context.Context, request *headroomv1.GetDistancesWithinRequest,
) (*headroomv1.DistancesWithin, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	node, err := services.Topologies.ReportedNode(request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.DistancesWithinNode(node, request.GetDevices()))
}
