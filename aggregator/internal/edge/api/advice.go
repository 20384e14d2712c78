package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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
	request, notes, err := h.readManifest(ctx, file)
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
	request, notes, err := h.readManifest(ctx, file)
	if err != nil {
		return nil, grpcError(err)
	}
	fits, err := h.CountFits(ctx, request)
	if err == nil {
		fits.Warnings = slices.Concat(notes, fits.GetWarnings())
	}
	return fits, err
}

// ReadManifests implements AdviceService.
func (h Handlers) ReadManifests(ctx context.Context, request *headroomv1.ReadManifestsRequest) (*headroomv1.ReadManifestsResponse, error) {
	if len(request.GetFiles()) == 0 {
		return nil, status.Error(codes.InvalidArgument, "files: needs at least one file")
	}
	var files []manifest.File
	for _, file := range request.GetFiles() {
		files = append(files, manifest.File{Name: cmp.Or(file.GetName(), "manifest"), Content: file.GetContent()})
	}
	reading, err := h.readFiles(ctx, files, request.GetNamespace(), request.GetAt())
	return answer(&headroomv1.ReadManifestsResponse{Request: reading.Request, Notes: reading.Notes}, err)
}

// readFiles reads files with the WorkloadKinds, runtimes and claim templates that the fleet has at a time.
func (h Handlers) readFiles(ctx context.Context, files []manifest.File, namespace, at string) (manifest.Reading, error) {
	services, err := h.queriesAt(ctx, at, "")
	if err != nil {
		return manifest.Reading{}, err
	}
	return manifest.Read(files, namespace, manifest.FleetOf(services.Advice.Snapshot()))
}

func (h Handlers) readManifest(ctx context.Context, file *headroomv1.ManifestRequest) (*headroomv1.PlacementRequest, []string, error) {
	files := []manifest.File{{Name: "manifest", Content: file.GetManifest()}}
	reading, err := h.readFiles(ctx, files, "", file.GetOptions().GetAt())
	if err != nil {
		return nil, nil, err
	}
	request := reading.Request
	if request.Options == nil {
		request.Options = &headroomv1.PlacementOptions{}
	}
	shareFields(request.GetOptions(), file.GetOptions())
	return request, reading.Notes, nil
}
