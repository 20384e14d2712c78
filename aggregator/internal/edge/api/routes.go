package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/extender"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/proto/openapi"
)

const readyTimeout = 2 * time.Second

// route is one that is no RPC.
type route struct {
	// open needs no credentials.
	open    bool
	role    headroomv1.Role
	handler http.Handler
	// maxBody is the most bytes that are reserved for a request's body.
	maxBody int64
}

// routes is by pattern. The gateway's and the pages' own calls are checked as RPCs.
func (s *Server) routes(ctx context.Context, conn grpc.ClientConnInterface) (map[string]route, error) {
	rest, err := s.gateway(ctx, conn)
	verbs := http.NewServeMux()
	pages := rest
	s.extender.Register(verbs, s.metrics.registry)
	if s.Pages != nil {
		pages = s.Pages(pagesConn{conn, s})
	}
	return map[string]route{
		"/":                                {open: true, handler: pages, maxBody: manifest.MaxRequestBytes},
		"/v1/":                             {role: access.Reader, handler: rest, maxBody: manifest.MaxRequestBytes},
		"GET /v1/caller":                   {role: anyRole, handler: withoutBody(rest)},
		"GET /v1/report.html":              {role: access.Reader, handler: pages},
		"GET /v1/report.csv":               {role: access.Reader, handler: pages},
		"POST " + extender.Prefix:          {role: access.Scheduler, handler: s.gated(verbs), maxBody: extender.MaxCallBytes},
		"POST " + extender.Prefix + "bind": {role: access.Scheduler, handler: s.notForStrangers(s.gated(verbs)), maxBody: extender.MaxCallBytes},
		"GET /metrics":                     {role: access.Reader, handler: promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})},
		"GET /healthz":                     {open: true, handler: text("text/plain; charset=utf-8", "ok\n")},
		"GET /readyz":                      {open: true, handler: http.HandlerFunc(s.ready)},
		"GET /openapi.json":                {open: true, handler: text("application/json", openapi.Document)},
	}, err
}

func withoutBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.NoBody
		next.ServeHTTP(w, r)
	})
}

func text(contentType, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	})
}

// handler checks who calls before any of a body is read.
func (s *Server) handler(routes map[string]route, loopback bool) http.Handler {
	mux := http.NewServeMux()
	origins := http.NewCrossOriginProtection()
	for pattern, r := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			if !r.open {
				if _, err := s.admit(request.Context(), r.role); err != nil {
					refuseWith(w, err)
					return
				}
			}
			s.serveWithinBudget(w, request, r)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if warning := s.services.StoreWarning(); warning != "" {
			w.Header().Set("Headroom-Warning", warning)
		}
		switch {
		case loopback && s.Guard.Open && !s.Insecure && !isLoopback(r.Host):
			// A web page could otherwise point its own name here.
			refuse(w, http.StatusForbidden, codes.PermissionDenied, fmt.Sprintf(
				"the Host %.100q is not this machine's; behind a proxy, set up authentication or pass --insecure", r.Host))
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, codes.PermissionDenied, "a page of another origin may not send this")
		default:
			mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), credentialsKey{}, credentialsOf(r.Header["Authorization"], r.TLS))))
		}
	})
}

// isLoopback takes a host with or without a port.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, _ := netip.ParseAddr(host) // What is no address is no loopback.
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return ip.Unmap().IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// notForStrangers holds even under --insecure, since a binding uses the aggregator's own rights in the cluster.
func (s *Server) notForStrangers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied := r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip") != ""
		if s.Guard.Open && (proxied || !isLoopback(r.RemoteAddr) || !isLoopback(r.Host)) {
			refuse(w, http.StatusForbidden, codes.PermissionDenied, "bind is not open to an anonymous caller on another host; give the scheduler a credential")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) gated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leave, err := s.load.scheduler.enter(r.Context())
		if err != nil {
			refuseWith(w, err)
			return
		}
		defer leave()
		next.ServeHTTP(w, r)
	})
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	warnings, err := s.services.Ready(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	text("text/plain; charset=utf-8", strings.Join(append([]string{"ok"}, warnings...), "\nwarning: ")+"\n").ServeHTTP(w, r)
}

// refuseWith takes a status.
func refuseWith(w http.ResponseWriter, err error) {
	refusal := status.Convert(err)
	switch refusal.Code() {
	case codes.ResourceExhausted, codes.Unavailable:
		w.Header().Set("Retry-After", "1")
	case codes.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	refuse(w, runtime.HTTPStatusFromCode(refusal.Code()), refusal.Code(), refusal.Message())
}
