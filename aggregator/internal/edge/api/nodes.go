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
	warnOfLostWatch(ctx, services)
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
	warnOfLostWatch(ctx, services)
	return answer(message.NodeWithSnapshot(node, stale))
}

// warnOfLostWatch adds a warning to the call's response if the nodes and their pods may be out of date.
func warnOfLostWatch(ctx context.Context, services Queries) {
	if lost := services.Nodes.WatchLost(); lost != nil {
		info := callInfoFrom(ctx)
		info.warnings = append(info.warnings, lost.Error())
	}
}

// DeleteNode implements FleetService.
func (h Handlers) DeleteNode(ctx context.Context, request *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error) {
	warning, err := h.Services().NodeRemover.DeleteReportedNode(ctx, request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.DeletedNode(request.GetName(), warning), nil
}
