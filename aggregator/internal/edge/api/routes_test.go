package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/extender"
)

func newServer(t *testing.T, ways access.Config) (*Server, map[string]route) {
	log := slog.New(slog.DiscardHandler)
	services := newServices(log)
	guard, err := access.New(ways, log)
	if err != nil {
		t.Fatal(err)
	}
	s := NewServer(services, extender.New(services.Cluster, services.Scheduling, services.Recorder, extender.Config{}), Config{Guard: guard, Insecure: true, Pages: func(grpc.ClientConnInterface) http.Handler { return text("", "") }}, log)
	_, local := s.register()
	routes, err := s.routes(context.Background(), local)
	if err != nil {
		t.Fatal(err)
	}
	return s, routes
}

// send comes from another host.
func send(h http.Handler, call, token string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(call, " ")
	request := httptest.NewRequest(method, target, strings.NewReader(`{"pods": [{"containers": [{}]}]}`))
	answer := httptest.NewRecorder()
	request.SetBasicAuth("", token)
	h.ServeHTTP(answer, request)
	return answer
}

func TestEveryRouteThatIsNoRPCWithEveryRole(t *testing.T) {
	const padding = "-0123456789abcdef"
	file := filepath.Join(t.TempDir(), "tokens")
	callers := []string{"stranger", "node", "reader", "scheduler", "admin"}
	tokens := "tokens:\n"
	for _, role := range callers[1:] {
		tokens += fmt.Sprintf("- {name: a, role: %s, token: %[1]s%s}\n", role, padding)
	}
	if err := os.WriteFile(file, []byte(tokens), 0o600); err != nil {
		t.Fatal(err)
	}
	s, routes := newServer(t, access.Config{TokenFiles: []string{file}})
	routes["GET /readyz"] = route{open: routes["GET /readyz"].open, role: routes["GET /readyz"].role, handler: text("", "")} // It needs a store.
	// Each route lets in one of the callers, and those after it.
	first := map[string]string{
		"/": "stranger", "GET /healthz": "stranger", "GET /readyz": "stranger", "GET /openapi.json": "stranger", "GET /v1/caller": "node", "/v1/": "reader",
		"GET /metrics": "reader", "GET /v1/report.html": "reader", "GET /v1/report.csv": "reader", "GET /v1/waste.csv": "reader",
		"POST /v1/extender/": "scheduler", "POST /v1/extender/bind": "scheduler",
	}
	h := s.handler(routes, false)
	for pattern := range routes {
		if first[pattern] == "" {
			t.Errorf("%s has no rule", pattern)
		}
		for i, caller := range callers {
			code := send(h, map[bool]string{true: "GET "}[pattern[0] == '/']+pattern, caller+padding).Code
			if refused := code == http.StatusUnauthorized || code == http.StatusForbidden; refused != (i < slices.Index(callers, first[pattern])) {
				t.Errorf("%s calls %s: got %d", caller, pattern, code)
			}
		}
	}
}

func TestInsecureServerStillKeepsBindFromAnotherHost(t *testing.T) {
	s, routes := newServer(t, access.Config{})
	for call, want := range map[string]int{"POST /v1/extender/bind": 403, "POST http://localhost/v1/extender/bind": 403, "POST /v1/extender/%62ind": 403, "POST /v1/extender/filter": 400} {
		if got := send(s.handler(routes, false), call, ""); got.Code != want {
			t.Errorf("%s: got %d %s", call, got.Code, got.Body)
		}
	}
}

func TestSlowCallsAreShedAndLeaveAdviceAlone(t *testing.T) {
	s, routes := newServer(t, access.Config{})
	for range cap(s.load.slow.short.present) {
		s.load.slow.short.present <- struct{}{}
	}
	for call, want := range map[string]int{"GET /v1/report": 429, "GET /v1/nodes?at=1h": 429, "POST /v1/advice": 200, "GET /v1/nodes": 200} {
		if got := send(s.handler(routes, false), call, ""); got.Code != want || (got.Header().Get("Retry-After") != "") != (want == 429) {
			t.Errorf("%s: got %d %s", call, got.Code, got.Body)
		}
	}
	if len(s.load.quick.present) > 0 {
		t.Error("a call has kept its place")
	}
}

func TestGateLetsSomeWaitForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate("calls", 1, 1, time.Second)
		results := make(chan error, 1)
		enter := func() { _, err := g.enter(t.Context()); results <- err }
		leave, _ := g.enter(t.Context())
		go enter()
		synctest.Wait()
		if _, err := g.enter(t.Context()); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("the third got %v", err)
		}
		start := time.Now()
		if err := <-results; status.Code(err) != codes.ResourceExhausted || time.Since(start) != time.Second {
			t.Errorf("the second got %v after %v", err, time.Since(start))
		}
		go enter()
		synctest.Wait()
		leave()
		if <-results != nil {
			t.Error("one that waited did not get its turn")
		}
	})
}
