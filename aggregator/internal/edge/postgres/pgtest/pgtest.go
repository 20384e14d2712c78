// Package pgtest gives tests empty databases on a real Postgres.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/edge/postgres"
)

var (
	server    *postgres.Server
	databases atomic.Int64
)

// Main runs a package's tests with one server for all of them, and returns the
// exit code. Without a Postgres it fails and says how to get one.
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "these tests need Postgres:", err)
		return 1
	}
	return code
}

func run(m *testing.M) (code int, err error) {
	dir, err := os.MkdirTemp("", "headroom-pgtest-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err = postgres.Start(context.Background(), dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	code = m.Run()
	return code, server.Stop()
}

// URL creates an empty database that lasts until the test ends.
func URL(t testing.TB) string {
	t.Helper()
	if server == nil {
		t.Fatal("pgtest.URL needs a TestMain that calls pgtest.Main")
	}
	name := fmt.Sprintf("test_%d", databases.Add(1))
	execute(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { execute(t, "DROP DATABASE "+name+" WITH (FORCE)") })

	u, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	u.Path = name
	return u.String()
}

func execute(t testing.TB, statement string) {
	t.Helper()
	ctx := context.Background() // The test's own has ended by the time of its clean-up.
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
