package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/extender"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// envelopeBytes is room for what a report holds beside its snapshot.
	envelopeBytes  = 4 << 10
	maxHeaderBytes = 128 << 10
	drainTime      = 5 * time.Second
	maxStreams     = 1024
	// connectionWindowBytes costs no memory, since only the windows of streams decide what is buffered.
	connectionWindowBytes = 16 << 20
)

// Config says who may call a Server, and what it serves beside the API.
type Config struct {
	Guard *access.Guard
	// Sessions has the sessions of the browsers that have signed in to the web UI.
	Sessions *access.Sessions
	// TLS is nil when the listeners do not use TLS.
	TLS *tls.Config
	// Insecure lets any Host header pass.
	Insecure bool
	// Pprof serves Go's profiles to the role admin.
	Pprof bool
	// Pages builds the web UI's handler from a client of the API. It may be nil.
	Pages func(grpc.ClientConnInterface) http.Handler
}

// Server serves the API over gRPC and HTTP. Its Serve method can be called once.
type Server struct {
	Config
	load     load
	services *ServerServices
	extender *extender.Extender
	log      *slog.Logger
	metrics  *metrics
	stopping chan struct{}
}

// NewServer returns a server for services whose replica has read the store.
func NewServer(s *ServerServices, e *extender.Extender, config Config, log *slog.Logger) *Server {
	return &Server{
		Config:   config,
		load:     newLoad(),
		services: s,
		extender: e,
		log:      log,
		metrics:  newMetrics(s),
		stopping: make(chan struct{}),
	}
}

// Serve answers on both listeners until ctx ends or one of them fails, and
// then gives running calls a few seconds to finish.
func (s *Server) Serve(ctx context.Context, httpListener, grpcListener net.Listener) error {
	grpcServer, local := s.register()
	routes, err := s.routes(ctx, local)
	if err != nil {
		return err
	}
	if s.TLS != nil {
		httpListener = tls.NewListener(httpListener, s.TLS)
	}
	httpServer := &http.Server{
		Handler:           s.handler(routes, isLoopback(httpListener.Addr().String())),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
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
	_ = httpServer.Shutdown(context.WithoutCancel(ctx)) // Shutdown can only fail to close a listener.
	running.Wait()
	return err
}

// register registers every service with a gRPC server, and with the in-process connection that REST and the web UI call.
func (s *Server) register() (*grpc.Server, localConn) {
	options := []grpc.ServerOption{
		// This limit applies only to the health and reflection services. The function receive limits Headroom's own RPCs.
		grpc.MaxRecvMsgSize(smallMessageBytes),
		// gRPC would otherwise let the window of each stream grow to 16 MiB, which a caller could fill unasked.
		grpc.StaticStreamWindowSize(smallMessageBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.StatsHandler(connectionTagger{}),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		// Each exporter has a connection of its own, which is nearly always idle.
		grpc.ReadBufferSize(4 << 10),
		// An exporter sends its headers once, so a table of earlier headers would only take memory.
		grpc.HeaderTableSize(0),
		grpc.ConnectionTimeout(30 * time.Second),
		// Keepalives find the connection of a node that has lost power.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute}),
		grpc.WaitForHandlers(true),
	}
	if s.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.TLS)))
	}
	g := registrar{Server: s, remote: grpc.NewServer(options...), local: localConn{}}
	h := Handlers{Services: func() *Services { return &s.services.Services }}
	headroomv1.RegisterAccessServiceServer(g, h)
	headroomv1.RegisterFleetServiceServer(g, h)
	headroomv1.RegisterAdviceServiceServer(g, h)
	headroomv1.RegisterClassServiceServer(g, h)
	headroomv1.RegisterObjectServiceServer(g, h)
	headroomv1.RegisterHoldServiceServer(g, h)
	headroomv1.RegisterDiagnosisServiceServer(g, h)
	headroomv1.RegisterTopologyServiceServer(g, h)
	headroomv1.RegisterHistoryServiceServer(g, h)
	headroomv1.RegisterReportServiceServer(g, h)
	headroomv1.RegisterPlanningServiceServer(g, h)
	headroomv1.RegisterIngestServiceServer(g, ingestServer{Server: s})
	reflection.Register(g)
	// Probes have no credentials.
	grpc_health_v1.RegisterHealthServer(g.remote, health.NewServer())
	return g.remote, g.local
}
