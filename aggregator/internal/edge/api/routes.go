package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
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

// route is an HTTP route with its access rule.
type route struct {
	// open is true when the route needs no credentials. Otherwise the caller needs the role.
	open    bool
	role    headroomv1.Role
	handler http.Handler
	// maxBody is the most bytes that are reserved for a request's body.
	maxBody int64
}

// routes returns the HTTP routes by their ServeMux patterns.
// The calls that the REST gateway and the web UI make are authorized again, as RPCs.
func (s *Server) routes(ctx context.Context, conn grpc.ClientConnInterface) (map[string]route, error) {
	rest, err := s.gateway(ctx, conn)
	if err != nil {
		return nil, err
	}
	pages := rest
	if s.Pages != nil {
		pages = s.Pages(pagesConn{conn, s})
	}
	extenderMux := http.NewServeMux()
	s.extender.Register(extenderMux, s.metrics.registry)
	verbs := s.limitSchedulerCalls(extenderMux)
	bind := s.refuseRemoteAnonymous(verbs)
	metrics := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})

	routes := map[string]route{
		"/":                                {open: true, handler: pages, maxBody: manifest.MaxRequestBytes},
		"/v1/":                             {role: access.Reader, handler: rest, maxBody: manifest.MaxRequestBytes},
		"GET /v1/caller":                   {role: anyRole, handler: withoutBody(rest)},
		"GET /v1/report.html":              {role: access.Reader, handler: pages},
		"GET /v1/waste.csv":                {role: access.Reader, handler: pages},
		"GET /v1/report.csv":               {role: access.Reader, handler: pages},
		"POST " + extender.Prefix:          {role: access.Scheduler, handler: verbs, maxBody: extender.MaxCallBytes},
		"POST " + extender.Prefix + "bind": {role: access.Scheduler, handler: bind, maxBody: extender.MaxCallBytes},
		"GET /metrics":                     {role: access.Reader, handler: metrics},
		"GET /healthz":                     {open: true, handler: text("text/plain; charset=utf-8", "ok\n")},
		"GET /readyz":                      {open: true, handler: http.HandlerFunc(s.ready)},
		"GET /openapi.json":                {open: true, handler: text("application/json", openapi.Document)},
	}
	if s.Pprof {
		routes["GET "+pprofPrefix] = route{role: access.Admin, handler: pprofHandler()}
	}
	return routes, nil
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

// handler serves the routes. It checks who is calling before it reads any of a body.
func (s *Server) handler(routes map[string]route, loopback bool) http.Handler {
	mux := http.NewServeMux()
	// Without this check, a web page could reach an open server by pointing its own DNS name at loopback.
	checkHost := loopback && s.Guard.Open && !s.Insecure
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
		case checkHost && !isLoopback(r.Host):
			refuse(w, http.StatusForbidden, codes.PermissionDenied, fmt.Sprintf(
				"the Host %.100q is not this machine's; behind a proxy, set up authentication or pass --insecure", r.Host))
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, codes.PermissionDenied, "a page of another origin may not send this")
		default:
			// The API server's proxy removes Authorization, so the kubectl plugin sends its token in another header.
			sent := credentialsOf(slices.Concat(r.Header["Headroom-Authorization"], r.Header["Authorization"]), r.TLS)
			ctx := context.WithValue(r.Context(), credentialsKey{}, sent)
			mux.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// isLoopback reports whether a host, with or without a port, is a loopback name or address.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return ip.Unmap().IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// refuseRemoteAnonymous refuses an anonymous caller on another host, even under --insecure.
// It guards binding, which uses the aggregator's own rights in the cluster.
func (s *Server) refuseRemoteAnonymous(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied := r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip") != ""
		local := !proxied && isLoopback(r.RemoteAddr) && isLoopback(r.Host)
		if s.Guard.Open && !local {
			refuse(w, http.StatusForbidden, codes.PermissionDenied,
				"bind is not open to an anonymous caller on another host; give the scheduler a credential")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) limitSchedulerCalls(next http.Handler) http.Handler {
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
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
}

// refuseWith writes a gRPC status as an HTTP error.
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
