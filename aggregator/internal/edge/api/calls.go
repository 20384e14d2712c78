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

// guarded registers services so that each call passes the same checks, whether it comes over gRPC or REST.
type guarded struct {
	*Server
	remote *grpc.Server
	local  localConn
}

func (g guarded) RegisterService(service *grpc.ServiceDesc, handlers any) {
	wrapped := *service
	wrapped.Methods = nil
	wrapped.Streams = nil
	for _, method := range service.Methods {
		name := "/" + service.ServiceName + "/" + method.MethodName
		g.local[name] = func(ctx context.Context, decode func(any) error) (any, error) {
			return g.call(ctx, name, handlers, method.Handler, decode)
		}
		wrapped.Methods = append(wrapped.Methods, grpc.MethodDesc{
			MethodName: method.MethodName,
			Handler: func(_ any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return g.callRemote(ctx, name)
			},
		})
	}
	for _, stream := range service.Streams {
		name := "/" + service.ServiceName + "/" + stream.StreamName
		handle := stream.Handler
		stream.Handler = func(handlers any, call grpc.ServerStream) (err error) {
			defer g.recoverPanic(name, &err)
			if _, err := g.admitTo(call.Context(), name); err != nil {
				return err
			}
			return handle(handlers, call)
		}
		wrapped.Streams = append(wrapped.Streams, stream)
	}
	g.remote.RegisterService(&wrapped, handlers)
}

// GetServiceInfo is for reflection.
func (g guarded) GetServiceInfo() map[string]grpc.ServiceInfo { return g.remote.GetServiceInfo() }

// callRemote answers a call over gRPC. It receives the request only once the caller has been let in.
func (g guarded) callRemote(ctx context.Context, method string) (any, error) {
	// The request's reservations last until it has been answered.
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	return g.local[method](ctx, func(request any) error {
		data, release, err := receive(ctx, g.load.requests, checkRequestSize)
		if errors.Is(err, io.EOF) {
			return status.Error(codes.InvalidArgument, "the call has no request")
		}
		if err != nil {
			return err
		}
		releases = append(releases, release)
		release, err = g.load.reserveParsing(ctx, int64(len(data)))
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

func (s *Server) call(ctx context.Context, method string, handlers any, handle grpc.MethodHandler, decode func(any) error) (_ any, err error) {
	start := time.Now()
	defer func() { s.metrics.observeCall(method, err, time.Since(start)) }()
	defer s.recoverPanic(method, &err)
	caller, err := s.admitTo(ctx, method)
	if err != nil {
		return nil, err
	}
	c := &calling{Caller: caller}
	return handle(handlers, context.WithValue(ctx, callingKey{}, c), decode, func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, answer grpc.UnaryHandler) (any, error) {
		// A caller who is slow to send must keep no place from the others.
		gate := s.load.quick
		if rules[method].slow || asksAboutThePast(request) {
			gate = s.load.slow
		}
		leave, err := gate.enter(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
		response, err := answer(ctx, request)
		if err != nil {
			return nil, err
		}
		if rules[method] == defining {
			c.changes = definitionsIn(request, response)
		}
		for _, change := range c.changes {
			s.log.Info("changed", "by", caller.Name, "call", path.Base(method), "what", change)
		}
		s.warnOfStore(response.(proto.Message).ProtoReflect())
		return response, nil
	})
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

func (s *Server) warnOfStore(response protoreflect.Message) {
	if warning := s.services.StoreWarning(); warning != "" {
		if field := response.Descriptor().Fields().ByName("warnings"); field != nil {
			response.Mutable(field).List().Append(protoreflect.ValueOfString(warning))
		}
	}
}

// recoverPanic keeps one bad request from ending every other.
func (s *Server) recoverPanic(method string, err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("a call panicked; please report this", "method", method, "panic", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "a fault in Headroom; the aggregator's log has the details")
	}
}
