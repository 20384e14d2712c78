package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Apply implements ObjectService.
func (h Handlers) Apply(ctx context.Context, request *headroomv1.ApplyRequest) (*headroomv1.ApplyResponse, error) {
	source := cmp.Or(request.GetFileName(), "manifest")
	list, err := manifest.Definitions(request.GetManifest(), source)
	if err == nil && len(list) == 0 {
		err = &manifest.Error{Place: source, Problem: "holds no object"}
	}
	if err != nil {
		return nil, grpcError(err)
	}
	results, err := h.Services().Definitions.Apply(ctx, list, request.GetDryRun())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.AppliedDefinitions(results), nil
}

// ListObjects implements ObjectService.
func (h Handlers) ListObjects(_ context.Context, request *headroomv1.ListObjectsRequest) (*headroomv1.ListObjectsResponse, error) {
	list, err := h.Services().Definitions.List(request.GetKind())
	if err != nil {
		return nil, grpcError(err)
	}
	return &headroomv1.ListObjectsResponse{Objects: message.DefinitionObjects(list)}, nil
}

// GetObject implements ObjectService.
func (h Handlers) GetObject(ctx context.Context, request *headroomv1.GetObjectRequest) (*headroomv1.Object, error) {
	definition, err := h.Services().Definitions.Get(ctx, request.GetKind(), request.GetName(), request.GetRevision())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.DefinitionObject(definition), nil
}

// ListRevisions implements ObjectService.
func (h Handlers) ListRevisions(ctx context.Context, request *headroomv1.ListRevisionsRequest) (*headroomv1.ListRevisionsResponse, error) {
	revisions, err := h.Services().Definitions.Revisions(ctx, request.GetKind(), request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return &headroomv1.ListRevisionsResponse{Revisions: message.DefinitionObjects(revisions)}, nil
}

// DeleteObject implements ObjectService.
func (h Handlers) DeleteObject(ctx context.Context, request *headroomv1.DeleteObjectRequest) (*headroomv1.Object, error) {
	deletion, err := h.Services().Definitions.Delete(ctx, request.GetKind(), request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.DefinitionObject(deletion), nil
}
