package api

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListClasses implements ClassService.
func (h Handlers) ListClasses(ctx context.Context, request *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error) {
	return at(ctx, h, request.GetAt(), "", func(q Queries) (*headroomv1.ListClassesResponse, error) {
		return q.Classes.ListClasses(ctx, request)
	})
}

// GetClass implements ClassService.
func (h Handlers) GetClass(ctx context.Context, request *headroomv1.GetClassRequest) (*headroomv1.Class, error) {
	return at(ctx, h, request.GetAt(), "", func(q Queries) (*headroomv1.Class, error) {
		return q.Classes.GetClass(ctx, request)
	})
}

// ExportDeviceClass implements ClassService.
func (h Handlers) ExportDeviceClass(_ context.Context, request *headroomv1.ExportDeviceClassRequest) (*headroomv1.ExportDeviceClassResponse, error) {
	return answer(h.Services().Classes.ExportDeviceClass(request.GetName()))
}

// Apply implements ObjectService.
func (h Handlers) Apply(ctx context.Context, request *headroomv1.ApplyRequest) (*headroomv1.ApplyResponse, error) {
	source := cmp.Or(request.GetFileName(), "manifest")
	list, err := manifest.Definitions(request.GetManifest(), source)
	if err == nil && len(list) == 0 {
		err = &manifest.Error{Place: source, Problem: "holds no object"}
	}
	if err != nil {
		return answer[headroomv1.ApplyResponse](nil, err)
	}
	return answer(h.Services().Definitions.Apply(ctx, list, request.GetDryRun()))
}

// ListObjects implements ObjectService.
func (h Handlers) ListObjects(_ context.Context, request *headroomv1.ListObjectsRequest) (*headroomv1.ListObjectsResponse, error) {
	return answer(h.Services().Definitions.ListObjects(request.GetKind()))
}

// GetObject implements ObjectService.
func (h Handlers) GetObject(ctx context.Context, request *headroomv1.GetObjectRequest) (*headroomv1.Object, error) {
	return answer(h.Services().Definitions.GetObject(ctx, request.GetKind(), request.GetName(), request.GetRevision()))
}

// ListRevisions implements ObjectService.
func (h Handlers) ListRevisions(ctx context.Context, request *headroomv1.ListRevisionsRequest) (*headroomv1.ListRevisionsResponse, error) {
	return answer(h.Services().Definitions.ListRevisions(ctx, request.GetKind(), request.GetName()))
}

// DeleteObject implements ObjectService.
func (h Handlers) DeleteObject(ctx context.Context, request *headroomv1.DeleteObjectRequest) (*headroomv1.Object, error) {
	return answer(h.Services().Definitions.DeleteObject(ctx, request.GetKind(), request.GetName()))
}
