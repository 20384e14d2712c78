package api

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// queriesAt returns the services for the fleet as it stood at a time or, if the time is empty, as it stands.
// Unless only is empty, the caller asks about the one node of that name.
func (h Handlers) queriesAt(ctx context.Context, when, only string) (Queries, error) {
	services := h.Services()
	if when == "" {
		return services.Queries, nil
	}
	then, warnings, err := services.Past.At(ctx, when, only)
	if err != nil {
		return Queries{}, err
	}
	callInfoFrom(ctx).warnings = message.HistoryWarnings(warnings)
	return NewQueries(then), nil
}

// ListAllocations implements HistoryService.
func (h Handlers) ListAllocations(
	ctx context.Context, request *headroomv1.ListAllocationsRequest,
) (*headroomv1.ListAllocationsResponse, error) {
	query, err := message.AllocationRequest(request, time.Now())
	if err != nil {
		return nil, grpcError(err)
	}
	page, err := h.Services().Past.ListAllocations(ctx, query)
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.AllocationList(page))
}

// ListChanges implements HistoryService.
func (h Handlers) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	comparison, err := h.Services().Past.Compare(ctx, request.GetSince(), request.GetUntil(), request.GetNode())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.ChangeList(comparison), nil
}
