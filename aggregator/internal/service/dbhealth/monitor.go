// Package dbhealth knows whether Postgres answers and takes writes.
package dbhealth

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
)

// Status says whether Postgres can be used.
type Status int

const (
	// Healthy means that Postgres answers and takes writes.
	Healthy Status = iota
	// Away means that Postgres does not answer.
	Away
	// NoWrites means that Postgres answers, but does not take writes.
	NoWrites
)

// Store can be asked whether it answers and takes writes.
type Store interface {
	Ping(context.Context) error
	CheckWrite(context.Context) error
	CheckSpace(context.Context)
	RefusedWithin(time.Duration) error
}

// Monitor is safe for concurrent use.
type Monitor struct {
	now   func() time.Time
	store Store
	log   *slog.Logger

	// storeFault says why the store could not be followed.
	storeFault atomic.Pointer[error]
	// away is set while the fault is that the store does not answer at all.
	away atomic.Bool
	// writeFault says why a store that answers takes no writes.
	writeFault atomic.Pointer[error]
	// timedOutCommits counts the latest commits of reports that timed out in a row.
	timedOutCommits atomic.Int64
}

// New returns a monitor that takes the store to be well until it learns otherwise.
func New(now func() time.Time, store Store, log *slog.Logger) *Monitor {
	return &Monitor{now: now, store: store, log: log}
}

// NoteRound records how the latest attempt to follow the store ended.
func (m *Monitor) NoteRound(ctx context.Context, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	m.away.Store(err != nil && m.store.Ping(ctx) != nil)
	previous := m.storeFault.Swap(&err)
	wasFailing := previous != nil && *previous != nil
	if err != nil && !wasFailing {
		m.log.Error("Postgres is away; holds cannot be taken or ended until it is back", "error", err)
	}
	if err == nil && wasFailing {
		m.log.Info("Postgres is back")
	}
}

// StoreFault returns why the store could not be followed a moment ago. It is nil if the store could be followed.
func (m *Monitor) StoreFault() error {
	if err := m.storeFault.Load(); err != nil {
		return *err
	}
	return nil
}

// CheckStore fails at once where a call would wait for a store that is away.
func (m *Monitor) CheckStore() error {
	if m.away.Load() {
		return service.Mark(service.ErrUnavailable, errors.New("this cannot be done while Postgres is away; try again"))
	}
	return nil
}

// Status returns the status that the store had a moment ago.
func (m *Monitor) Status() Status {
	if m.away.Load() {
		return Away
	}
	return m.writeStatus()
}

// Probe is like Status, but asks the store now whether it answers.
func (m *Monitor) Probe(ctx context.Context) Status {
	if m.store.Ping(ctx) != nil {
		return Away
	}
	return m.writeStatus()
}

// writeStatus returns the status of a store that answers.
func (m *Monitor) writeStatus() Status {
	if m.WriteFault() != nil {
		return NoWrites
	}
	return Healthy
}
