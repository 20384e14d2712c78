package api

import (
	"context"
	"errors"
	"io"
	"path"
	"runtime/debug"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/wire"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// registrar registers services so that each call passes the same checks, whether it comes over gRPC or REST.
type registrar struct {
	*Server
	remote *grpc.Server
	local  localConn
}

func (r registrar) RegisterService(service *grpc.ServiceDesc, handlers any) {
	wrapped := *service
	wrapped.Methods = nil
	wrapped.Streams = nil
	for _, method := range service.Methods {
		name := "/" + service.ServiceName + "/" + method.MethodName
		r.local[name] = func(ctx context.Context, decode func(any) error) (any, error) {
			return r.call(ctx, name, handlers, method.Handler, decode)
		}
		wrapped.Methods = append(wrapped.Methods, grpc.MethodDesc{
			MethodName: method.MethodName,
			Handler: func(_ any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return r.callRemote(ctx, name)
			},
		})
	}
	for _, stream := range service.Streams {
		name := "/" + service.ServiceName + "/" + stream.StreamName
		handle := stream.Handler
		stream.Handler = func(handlers any, call grpc.ServerStream) (err error) {
			defer r.recoverPanic(name, &err)
			if _, err := r.admitToMethod(call.Context(), name); err != nil {
				return err
			}
			return handle(handlers, call)
		}
		wrapped.Streams = append(wrapped.Streams, stream)
	}
	r.remote.RegisterService(&wrapped, handlers)
}

// GetServiceInfo lets the reflection service list the registered services.
func (r registrar) GetServiceInfo() map[string]grpc.ServiceInfo { return r.remote.GetServiceInfo() }

// callRemote answers a call over gRPC. It receives the request only once the caller has been let in.
func (r registrar) callRemote(ctx context.Context, method string) (any, error) {
	// The request's reservations last until it has been answered.
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	return r.local[method](ctx, func(request any) error {
		data, release, err := receive(ctx, r.load.requests, checkRequestSize)
		if errors.Is(err, io.EOF) {
			return status.Error(codes.InvalidArgument, "the call has no request")
		}
		if err != nil {
			return err
		}
		releases = append(releases, release)
		release, err = r.load.reserveParsing(ctx, int64(len(data)))
		if err != nil {
			return err
		}
		releases = append(releases, release)
		err = wire.Decode(data, request.(proto.Message), nil)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		return nil
	})
}

func checkRequestSize(size int64) error {
	if size > manifest.MaxRequestBytes+envelopeBytes {
		return status.Errorf(codes.InvalidArgument, "the message is larger than the limit of %d MiB for a request", manifest.MaxRequestBytes>>20)
	}
	return nil
}

// call runs one unary RPC. It authorizes the caller before it decodes the request, and records the call's metrics.
func (s *Server) call(ctx context.Context, method string, handlers any, handle grpc.MethodHandler, decode func(any) error) (_ any, err error) {
	start := time.Now()
	defer func() { s.metrics.observeCall(method, err, time.Since(start)) }()
	defer s.recoverPanic(method, &err)
	caller, err := s.admitToMethod(ctx, method)
	if err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, callInfoKey{}, &callInfo{Caller: caller})
	interceptor := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		return s.runHandler(ctx, method, request, handler)
	}
	return handle(handlers, ctx, decode, interceptor)
}

// runHandler answers a decoded request within the limits on load, and logs what the call has changed.
// The gate is entered only now, so that a caller who sends slowly does not hold a place in it.
func (s *Server) runHandler(ctx context.Context, method string, request any, handler grpc.UnaryHandler) (any, error) {
	run := s.load.quick.run
	if rules[method].slow || asksAboutThePast(request) {
		run = s.load.slow.run
	}
	response, err := run(ctx, func(ctx context.Context) (any, error) { return handler(ctx, request) })
	if err != nil {
		return nil, err
	}
	info := callInfoFrom(ctx)
	if rules[method] == defining {
		info.changes = changedDefinitions(request, response)
	}
	for _, change := range info.changes {
		s.log.Info("changed", "by", info.Name, "call", path.Base(method), "what", change)
	}
	if warning := s.services.StoreWarning(); warning != "" {
		info.warnings = append(info.warnings, warning)
	}
	addWarnings(response.(proto.Message).ProtoReflect(), info.warnings)
	return response, nil
}

func asksAboutThePast(request any) bool {
	switch r := request.(type) {
	case *headroomv1.CountTopologyFitsRequest:
		return r.GetAt() != "" || asksAboutThePast(r.GetWorkload())
	case interface{ GetAt() string }:
		return r.GetAt() != ""
	case interface {
		GetOptions() *headroomv1.PlacementOptions
	}:
		return r.GetOptions().GetAt() != ""
	}
	return false
}

// addWarnings adds warnings to a response, if it has a field for them.
func addWarnings(response protoreflect.Message, warnings []string) {
	field := response.Descriptor().Fields().ByName("warnings")
	if field == nil {
		return
	}
	for _, warning := range warnings {
		response.Mutable(field).List().Append(protoreflect.ValueOfString(warning))
	}
}

// recoverPanic turns a panic into an error, so that one bad request does not end the process.
func (s *Server) recoverPanic(method string, err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("a call panicked; please report this", "method", method, "panic", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "a fault in Headroom; the aggregator's log has the details")
	}
}
