package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CreateHold implements HoldService.
func (h Handlers) CreateHold(ctx context.Context, request *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	if err := manifest.Check(cmp.Or(request.GetRequest(), &headroomv1.PlacementRequest{})); err != nil {
		return answer[headroomv1.CreateHoldResponse](nil, err)
	}
	return answer(h.Services().Holds.CreateHold(ctx, holderIn(ctx), request))
}

// CreateManifestHold implements HoldService.
func (h Handlers) CreateManifestHold(ctx context.Context, file *headroomv1.CreateManifestHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	request, notes, err := readManifest(&headroomv1.ManifestRequest{Manifest: file.GetManifest(), Options: file.GetOptions()})
	if err != nil {
		return answer[headroomv1.CreateHoldResponse](nil, err)
	}
	response, err := h.Services().Holds.CreateHold(ctx, holderIn(ctx), &headroomv1.CreateHoldRequest{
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
	return answer(response, err)
}

// ListHolds implements HoldService.
func (h Handlers) ListHolds(ctx context.Context, request *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error) {
	return answer(h.Services().Holds.ListHolds(ctx, request))
}

// GetHold implements HoldService.
func (h Handlers) GetHold(ctx context.Context, request *headroomv1.GetHoldRequest) (*headroomv1.Hold, error) {
	return answer(h.Services().Holds.GetHold(ctx, request.GetId()))
}

// RenewHold implements HoldService.
func (h Handlers) RenewHold(ctx context.Context, request *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error) {
	return answer(h.Services().Holds.RenewHold(ctx, holderIn(ctx), request))
}

// ReleaseHold implements HoldService.
func (h Handlers) ReleaseHold(ctx context.Context, request *headroomv1.ReleaseHoldRequest) (*headroomv1.Hold, error) {
	return answer(h.Services().Holds.ReleaseHold(ctx, holderIn(ctx), request.GetId()))
}
