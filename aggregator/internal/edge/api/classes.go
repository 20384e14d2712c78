package api

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListClasses implements ClassService.
func (h Handlers) ListClasses(ctx context.Context, request *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	classes, err := services.Classes.List(ctx, message.ClassCompanion(request.GetCompanion()))
	if err != nil {
		return nil, grpcError(err)
	}
	list := message.ClassList(classes, services.Classes.Omissions())
	list.UsableFor = wording.UsableFor(request.GetCompanion().GetCpu(), request.GetCompanion().GetMemory())
	return list, nil
}

// GetClass implements ClassService.
func (h Handlers) GetClass(ctx context.Context, request *headroomv1.GetClassRequest) (*headroomv1.Class, error) {
	services, err := h.queriesAt(ctx, request.GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	class, err := services.Classes.Get(ctx, request.GetKind(), request.GetName(), message.ClassCompanion(request.GetCompanion()))
	if err != nil {
		return nil, grpcError(err)
	}
	answer := message.ClassAvailability(class)
	answer.Warnings = message.ClassWarnings(services.Classes.Omissions())
	answer.UsableFor = wording.UsableFor(request.GetCompanion().GetCpu(), request.GetCompanion().GetMemory())
	return answer, nil
}

// ExportDeviceClass implements ClassService.
func (h Handlers) ExportDeviceClass(
	_ context.Context, request *headroomv1.ExportDeviceClassRequest,
) (*headroomv1.ExportDeviceClassResponse, error) {
	export, err := h.Services().Classes.Export(request.GetName())
	if err != nil {
		return nil, grpcError(err)
	}
	return message.ExportedDeviceClass(export), nil
}
