// Package leader runs the duties that only one aggregator may do at a time.
package leader

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/work"
)

const checkEvery = time.Second

// Store keeps a session with the database. It calls changed when an aggregator has committed something,
// and lead for as long as this aggregator is the leader.
type Store interface {
	Attend(ctx context.Context, changed func(), lead func(context.Context)) error
}

// Replica follows the store.
type Replica interface {
	MarkOutdated()
	Reloads() int64
}

// Elector is safe for concurrent use.
type Elector struct {
	store   Store
	replica Replica
	log     *slog.Logger
	leading atomic.Bool
}

// New returns an elector that does not lead until Run is called.
func New(store Store, replica Replica, log *slog.Logger) *Elector {
	return &Elector{store: store, replica: replica, log: log}
}

// Run keeps a session with the store until ctx ends. Each duty runs for as long as this aggregator leads.
func (e *Elector) Run(ctx context.Context, duties ...func(context.Context)) {
	for ctx.Err() == nil {
		err := e.store.Attend(ctx, e.replica.MarkOutdated, func(ctx context.Context) {
			e.leading.Store(true)
			defer e.leading.Store(false)
			for ctx.Err() == nil {
				e.runUntilReload(ctx, duties)
			}
		})
		if work.Sleep(ctx, checkEvery) {
			e.log.Debug("opening a new session with Postgres", "error", err)
		}
	}
}

// runUntilReload runs the leader's duties until ctx ends or the database is found
// replaced. They must then start afresh, since they remember what they have stored.
func (e *Elector) runUntilReload(ctx context.Context, duties []func(context.Context)) {
	reloads := e.replica.Reloads()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, duty := range duties {
		running.Go(func() { duty(ctx) })
	}
	for work.Sleep(ctx, checkEvery) {
		if e.replica.Reloads() != reloads {
			return
		}
	}
}

// Leading reports whether this is the one aggregator that rolls up, expires and publishes.
func (e *Elector) Leading() bool { return e.leading.Load() }
