// Package api serves the aggregator over gRPC and REST, with one handler for both.
package api

import (
	"errors"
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

// answer returns a response, or else its failure as a gRPC status.
func answer[T any](response *T, err error) (*T, error) {
	if err != nil {
		return nil, grpcError(err)
	}
	return response, nil
}

// grpcError gives a failure the code that tells a caller what to do about it. It returns nil for nil.
func grpcError(err error) error {
	if err == nil {
		return nil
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
	return status.Error(code, strings.ToValidUTF8(err.Error(), "\uFFFD"))
}
