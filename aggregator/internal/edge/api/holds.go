package api

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CreateHold implements HoldService.
func (h Handlers) CreateHold(ctx context.Context, request *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	parsed, err := message.ParseHoldRequest(request)
	if err != nil {
		return nil, grpcError(err)
	}
	result, err := h.Services().Holds.CreateHold(ctx, holderIn(ctx), parsed)
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.CreateHoldResponse(result))
}

// CreateManifestHold implements HoldService.
func (h Handlers) CreateManifestHold(
	ctx context.Context, file *headroomv1.CreateManifestHoldRequest,
) (*headroomv1.CreateHoldResponse, error) {
	request, notes, err := h.readManifest(ctx, &headroomv1.ManifestRequest{Manifest: file.GetManifest(), Options: file.GetOptions()})
	if err != nil {
		return nil, grpcError(err)
	}
	response, err := h.CreateHold(ctx, &headroomv1.CreateHoldRequest{
		Request:        request,
		Owner:          file.GetOwner(),
		Ttl:            file.GetTtl(),
		IdempotencyKey: file.GetIdempotencyKey(),
		Id:             file.GetId(),
		AllowMayFail:   file.GetAllowMayFail(),
	})
	if err == nil {
		response.Advice.Warnings = slices.Concat(notes, response.GetAdvice().GetWarnings())
	}
	return response, err
}

// ListHolds implements HoldService.
func (h Handlers) ListHolds(ctx context.Context, request *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error) {
	records, nextPageToken, err := h.Services().Holds.ListHolds(ctx, message.ParseHoldFilter(request), request)
	return answer(message.ListHoldsResponse(records, nextPageToken), err)
}

// GetHold implements HoldService.
func (h Handlers) GetHold(ctx context.Context, request *headroomv1.GetHoldRequest) (*headroomv1.Hold, error) {
	record, err := h.Services().Holds.GetHold(ctx, request.GetId())
	if err != nil {
		return nil, grpcError(err)
	}
	return answer(message.HoldWithAdvice(record))
}

// RenewHold implements HoldService.
func (h Handlers) RenewHold(ctx context.Context, request *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error) {
	record, err := h.Services().Holds.RenewHold(ctx, holderIn(ctx), request.GetId(), message.ParseHoldTTL(request.GetTtl()))
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Hold(record), nil
}

// ReleaseHold implements HoldService.
func (h Handlers) ReleaseHold(ctx context.Context, request *headroomv1.ReleaseHoldRequest) (*headroomv1.Hold, error) {
	record, err := h.Services().Holds.ReleaseHold(ctx, holderIn(ctx), request.GetId())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Hold(record), nil
}
