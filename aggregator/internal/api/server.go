package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/extender"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// envelopeBytes is room for what a report holds beside its snapshot.
	envelopeBytes = 4 << 10
	drainTime     = 5 * time.Second
)

// Server serves one service once.
type Server struct {
	service  *service.Service
	extender *extender.Extender
	log      *slog.Logger
	metrics  *metrics
	stopping chan struct{}
}

// NewServer takes a service that has been restored.
func NewServer(s *service.Service, e *extender.Extender, log *slog.Logger) *Server {
	return &Server{service: s, extender: e, log: log, metrics: newMetrics(s), stopping: make(chan struct{})}
}

// Serve answers on both listeners until ctx ends or one of them fails, and
// then gives running calls a few seconds to finish.
func (s *Server) Serve(ctx context.Context, httpListener, grpcListener net.Listener) error {
	grpcServer := grpc.NewServer(
		grpc.MaxRecvMsgSize(fleet.MaxSnapshotBytes+envelopeBytes),
		grpc.UnaryInterceptor(s.intercept),
		// A node that loses power closes nothing.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute}),
		grpc.WaitForHandlers(true),
	)
	local := &localConn{intercept: s.intercept, methods: map[string]localMethod{}}
	for _, registry := range []grpc.ServiceRegistrar{grpcServer, local} {
		headroomv1.RegisterFleetServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterAdviceServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterClassServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterObjectServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterHoldServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterDiagnosisServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterTopologyServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterHistoryServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterReportServiceServer(registry, Handlers{Service: s.service})
		headroomv1.RegisterPlanningServiceServer(registry, Handlers{Service: s.service})
	}
	headroomv1.RegisterIngestServiceServer(grpcServer, ingest{Server: s})
	grpc_health_v1.RegisterHealthServer(grpcServer, health.NewServer())
	reflection.Register(grpcServer)

	routes, err := s.routes(ctx, local)
	if err != nil {
		return err
	}
	httpServer := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}

	var running sync.WaitGroup
	defer running.Wait()
	failed := make(chan error, 2)
	running.Go(func() { failed <- fmt.Errorf("serve REST: %w", httpServer.Serve(httpListener)) })
	running.Go(func() { failed <- errors.Join(errors.New("stopped serving gRPC"), grpcServer.Serve(grpcListener)) })
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	close(s.stopping)
	cutOff := time.AfterFunc(drainTime, func() {
		httpServer.Close()
		grpcServer.Stop()
	})
	defer cutOff.Stop()
	running.Go(grpcServer.GracefulStop)
	_ = httpServer.Shutdown(context.WithoutCancel(ctx)) // Its only error is a listener's, on closing.
	running.Wait()
	return err
}

// intercept wraps every unary call, whether it came over gRPC or REST.
func (s *Server) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
	start := time.Now()
	defer func() { s.metrics.observeCall(info.FullMethod, err, time.Since(start)) }()
	defer s.recoverPanic(info.FullMethod, &err)
	return handler(ctx, request)
}

// recoverPanic keeps one bad request from ending every other.
func (s *Server) recoverPanic(method string, err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("a call panicked; please report this", "method", method, "panic", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "a fault in Headroom; the aggregator's log has the details")
	}
}
