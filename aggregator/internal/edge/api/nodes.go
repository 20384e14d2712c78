package api

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListNodes implements FleetService.
func (h Handlers) ListNodes(ctx context.Context, request *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	query, err := message.NodeQuery(request)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.NodeList(services.Nodes.List(query)), nil
}

// GetNode implements FleetService.
func (h Handlers) GetNode(ctx context.Context, request *headroomv1.GetNodeRequest) (*headroomv1.Node, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	node, stale, err := services.Nodes.Get(request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.NodeWithSnapshot(node, stale))
}

// DeleteNode implements FleetService.
func (h Handlers) DeleteNode(ctx context.Context, request *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error) {
	warning, err := h.Services().NodeRemover.DeleteReportedNode(ctx, request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.DeletedNode(request.GetName(), warning), nil
}
