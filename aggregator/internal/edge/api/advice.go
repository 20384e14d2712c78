package api

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise implements AdviceService.
func (h Handlers) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	query, err := message.ParseQuery(request)
	if err != nil {
		return nil, grpcError(err)
	}
	services, err := h.queriesAt(ctx, request.GetOptions().GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	advice, err := services.Advice.Advise(ctx, query)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Advice(advice), nil
}

// CountFits implements AdviceService.
func (h Handlers) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	query, err := message.ParseQuery(request)
	if err != nil {
		return nil, grpcError(err)
	}
	services, err := h.queriesAt(ctx, request.GetOptions().GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	fits, err := services.Advice.CountFits(ctx, query)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Fits(fits), nil
}

// AdviseManifest implements AdviceService.
func (h Handlers) AdviseManifest(ctx context.Context, file *headroomv1.ManifestRequest) (*headroomv1.Advice, error) {
	request, notes, err := readManifest(file)
	if err != nil {
		return nil, grpcError(err)
	}
	advice, err := h.Advise(ctx, request)
	if err == nil {
		advice.Warnings = slices.Concat(notes, advice.GetWarnings())
	}
	return advice, err
}

// CountManifestFits implements AdviceService.
func (h Handlers) CountManifestFits(ctx context.Context, file *headroomv1.ManifestRequest) (*headroomv1.Fits, error) {
	request, notes, err := readManifest(file)
	if err != nil {
		return nil, grpcError(err)
	}
	fits, err := h.CountFits(ctx, request)
	if err == nil {
		fits.Warnings = slices.Concat(notes, fits.GetWarnings())
	}
	return fits, err
}

func readManifest(file *headroomv1.ManifestRequest) (*headroomv1.PlacementRequest, []string, error) {
	request, notes, err := manifest.Request(file.GetManifest(), "manifest")
	if err != nil {
		return nil, nil, err
	}
	if request.Options == nil {
		request.Options = &headroomv1.PlacementOptions{}
	}
	shareFields(request.GetOptions(), file.GetOptions())
	return request, notes, nil
}
