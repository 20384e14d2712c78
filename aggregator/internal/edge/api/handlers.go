// Package api serves the aggregator over gRPC and REST, with one handler for both.
package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Handlers answers the unary RPCs. Its errors are gRPC statuses.
type Handlers struct {
	headroomv1.UnimplementedFleetServiceServer
	headroomv1.UnimplementedAdviceServiceServer
	headroomv1.UnimplementedClassServiceServer
	headroomv1.UnimplementedObjectServiceServer
	headroomv1.UnimplementedTopologyServiceServer
	headroomv1.UnimplementedHoldServiceServer
	headroomv1.UnimplementedDiagnosisServiceServer
	headroomv1.UnimplementedHistoryServiceServer
	headroomv1.UnimplementedReportServiceServer
	headroomv1.UnimplementedPlanningServiceServer
	headroomv1.UnimplementedAccessServiceServer
	// Services returns the services to answer with. An in-process aggregator replaces them when it starts to serve.
	Services func() *Services
}

// answer gives a failure the code that tells a caller what to do about it.
func answer[T any](value *T, err error) (*T, error) {
	if err == nil {
		return value, nil
	}
	code := status.FromContextError(err).Code()
	_, badManifest := errors.AsType[*manifest.Error](err)
	switch {
	case badManifest, errors.Is(err, service.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, service.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, service.ErrRefused):
		code = codes.FailedPrecondition
	case errors.Is(err, service.ErrForbidden):
		code = codes.PermissionDenied
	case errors.Is(err, service.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, service.ErrContended):
		code = codes.Aborted
	case errors.Is(err, cache.ErrFull), errors.Is(err, service.ErrOverloaded):
		code = codes.ResourceExhausted
	case errors.Is(err, service.ErrUnavailable) && code != codes.Canceled:
		code = codes.Unavailable
	case code == codes.Unknown:
		code = codes.Internal
	}
	return nil, status.Error(code, strings.ToValidUTF8(err.Error(), "\uFFFD"))
}

// ListNodes implements FleetService.
func (h Handlers) ListNodes(ctx context.Context, request *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	return at(ctx, h, request.GetAt(), "", func(q Queries) (*headroomv1.ListNodesResponse, error) {
		return q.Nodes.ListNodes(request)
	})
}

// GetNode implements FleetService.
func (h Handlers) GetNode(ctx context.Context, request *headroomv1.GetNodeRequest) (*headroomv1.Node, error) {
	return at(ctx, h, request.GetAt(), request.GetName(), func(q Queries) (*headroomv1.Node, error) {
		return q.Nodes.GetNode(request.GetName())
	})
}

// DeleteNode implements FleetService.
func (h Handlers) DeleteNode(ctx context.Context, request *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error) {
	return answer(h.Services().NodeRemover.DeleteReportedNode(ctx, request.GetName()))
}

// Advise implements AdviceService.
func (h Handlers) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	if err := manifest.Check(request); err != nil {
		return answer[headroomv1.Advice](nil, err)
	}
	return at(ctx, h, request.GetOptions().GetAt(), "", func(q Queries) (*headroomv1.Advice, error) {
		return q.Advice.Advise(ctx, request)
	})
}

// CountFits implements AdviceService.
func (h Handlers) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	if err := manifest.Check(request); err != nil {
		return answer[headroomv1.Fits](nil, err)
	}
	return at(ctx, h, request.GetOptions().GetAt(), "", func(q Queries) (*headroomv1.Fits, error) {
		return q.Advice.CountFits(ctx, request)
	})
}

// AdviseManifest implements AdviceService.
func (h Handlers) AdviseManifest(ctx context.Context, file *headroomv1.ManifestRequest) (*headroomv1.Advice, error) {
	request, notes, err := readManifest(file)
	if err != nil {
		return answer[headroomv1.Advice](nil, err)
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
		return answer[headroomv1.Fits](nil, err)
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
