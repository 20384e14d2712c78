package aggregator_test

import (
	"path/filepath"
	"testing"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

const goroutineProfile = "GET /debug/pprof/goroutine?debug=1"

func TestPprofIsOffByDefault(t *testing.T) {
	s, _ := guarded(t, quiet(), aggregator.AccessConfig{})
	s.as("admin").expect(exchange{goroutineProfile, "", 404, "no route"})
}

func TestPprofIsOnlyForAdmins(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "tokens.yaml")
	writeTokens(t, tokenFile, "reader:reader", "scheduler:scheduler", "admin:admin", "node:n")
	s := serve(t, quiet(), aggregator.ServeConfig{
		DatabaseURL: pgtest.URL(t),
		Access:      aggregator.AccessConfig{TokenFiles: []string{tokenFile}},
		Pprof:       true,
	})
	for _, call := range []string{goroutineProfile, "GET /debug/pprof/profile?seconds=1", "GET /debug/pprof/trace"} {
		s.expect(exchange{call, "", 401, "not signed in"})
		for _, caller := range []string{"reader", "scheduler", "n"} {
			s.as(caller).expect(exchange{call, "", 403, "needs the role admin"})
		}
	}
	s.as("admin").expect(
		exchange{goroutineProfile, "", 200, "goroutine profile: total"},
		exchange{"GET /debug/pprof/trace?seconds=0.01", "", 200, "trace"},
		// The command line can hold the database's password.
		exchange{"GET /debug/pprof/cmdline", "", 404, "Unknown profile"},
	)
}
