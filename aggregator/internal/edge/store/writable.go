package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// writeRefusals are the SQLSTATE codes and classes by which Postgres refuses a write whatever its content.
var writeRefusals = []string{diskFull, readOnlyTransaction, insufficientPrivilege, systemErrorClass, dataCorruptedClass}

// refusalTracer is a pgx tracer that remembers the latest statement that failed with one of writeRefusals. A
// small test write is not enough, since it can succeed on a disk that has no room for a snapshot.
type refusalTracer struct {
	mu     sync.Mutex
	latest error
	at     time.Time
}

func (r *refusalTracer) note(err error) {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return
	}
	for _, prefix := range writeRefusals {
		if strings.HasPrefix(refusal.Code, prefix) {
			r.mu.Lock()
			r.latest = refusal
			r.at = time.Now()
			r.mu.Unlock()
		}
	}
}

func (r *refusalTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (r *refusalTracer) TraceQueryEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	r.note(data.Err)
}

func (r *refusalTracer) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (r *refusalTracer) TraceBatchQuery(_ context.Context, _ *pgx.Conn, data pgx.TraceBatchQueryData) {
	r.note(data.Err)
}

func (r *refusalTracer) TraceBatchEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceBatchEndData) {
	r.note(data.Err)
}

func (r *refusalTracer) TraceCopyFromStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceCopyFromStartData) context.Context {
	return ctx
}

func (r *refusalTracer) TraceCopyFromEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceCopyFromEndData) {
	r.note(data.Err)
}

// RefusedWithin returns the latest refusal of a write if it happened within the period, and otherwise nil.
func (s *Store) RefusedWithin(period time.Duration) error {
	r := s.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.at) > period {
		return nil
	}
	return r.latest
}

// CheckWrite commits a small write.
func (s *Store) CheckWrite(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `UPDATE write_checks SET count = count + 1`)
	if hasSQLState(err, readOnlyTransaction) {
		// A connection stays with its server and keeps its settings, even once a new one could write.
		s.pool.Reset()
	}
	if err != nil {
		return fmt.Errorf("write to Postgres: %w", err)
	}
	return nil
}

// CheckSpace makes Postgres write a temporary file of about 250 kB. RefusedWithin tells if the disk had no room for it.
func (s *Store) CheckSpace(ctx context.Context) {
	// Any other error, such as that of a low temp_file_limit, says nothing about the disk.
	_, _ = s.pool.Exec(ctx, `SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 20000)`)
}
