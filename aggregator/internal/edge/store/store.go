// Package store keeps the aggregator's state in Postgres, which settles every
// race between aggregators.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// defaultConnectTimeout applies to each address, unless the URL sets connect_timeout.
const defaultConnectTimeout = 5 * time.Second

// minPoolSize leaves connections for reports and holds while long queries read history.
const minPoolSize = 10

// Store is a pool of connections to a migrated database. It is safe for
// concurrent use.
type Store struct {
	pool *pgxpool.Pool
	// id is the payload of this store's notifications, which tells them from those of other aggregators.
	id                        string
	historyDays, rollupMonths partitions
	refusals                  *refusalTracer
}

// Open connects to a database and brings its schema up to date. It takes a
// postgres:// URL or keyword=value settings, and no error repeats the password.
func Open(ctx context.Context, databaseURL string, log *slog.Logger) (*Store, error) {
	migrations, err := fs.Sub(embedded, "migrations")
	if err != nil {
		return nil, err
	}
	return open(ctx, databaseURL, migrations, log)
}

func open(ctx context.Context, databaseURL string, migrations fs.FS, log *slog.Logger) (*Store, error) {
	config, err := parseURL(databaseURL)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(databaseURL, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, minPoolSize)
	}
	tracer := &refusalTracer{}
	config.ConnConfig.Tracer = tracer
	pool, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, pool, migrations, log); err != nil {
		pool.Close()
		return nil, err
	}
	return &Store{
		pool:     pool,
		id:       rand.Text(),
		refusals: tracer,
		historyDays: partitions{
			table:     "history",
			layout:    "20060102",
			next:      func(t time.Time) time.Time { return t.Add(day) },
			afterDrop: `UPDATE retention SET dropped_before = greatest(dropped_before, $1)`,
		},
		rollupMonths: partitions{
			table:  "rollups",
			layout: "200601",
			next:   func(t time.Time) time.Time { return t.AddDate(0, 1, 0) },
		},
	}, nil
}

func connect(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = defaultConnectTimeout
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	// Twice the timeout leaves time to try a second address.
	ctx, cancel := context.WithTimeout(ctx, 2*config.ConnConfig.ConnectTimeout)
	defer cancel()
	err = pool.Ping(ctx)
	if err == nil {
		return pool, nil
	}
	pool.Close()
	return nil, explainConnectError(err, &config.ConnConfig.Config)
}

// explainConnectError turns a failure to connect into one line without the password.
// A refusal that only a change to the URL can fix wraps ErrBadURL.
func explainConnectError(err error, config *pgconn.Config) error {
	server := fmt.Sprintf("Postgres at %s, port %d", config.Host, config.Port)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case refusal.Code == undefinedObject, refusal.Code == invalidName:
			// The server would quote the setting, which can be the tail of a password.
			return badURL("it has a setting that Postgres does not know; " + escapeAdvice)
		case refusal.Code == unknownDatabase, strings.HasPrefix(refusal.Code, authorizationClass):
			return badURL(server + " says: " + refusal.Message)
		}
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("connect to %s: %w", server, context.Canceled)
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap()
	}
	// pgx writes a line for each attempt, such as one with TLS and one without.
	attempts := slices.Compact(strings.Split(err.Error(), "\n"))
	return fmt.Errorf("connect to %s: %s (is it running, and is --database-url right?)", server, strings.Join(attempts, "; "))
}

// Close waits for running queries and closes every connection.
func (s *Store) Close() {
	s.pool.Close()
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.pool.Ping(ctx); err != nil {
		return fmt.Errorf("reach Postgres: %w", err)
	}
	return nil
}
