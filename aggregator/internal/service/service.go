// Package service holds the aggregator's use cases. It owns the clock, and
// keeps the fleet in memory in step with the store.
package service

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/advisor"
	"github.com/headroom/headroom/aggregator/internal/fleet"
)

// The kinds of failure that a caller can act on.
var (
	ErrInvalid     = errors.New("bad input")
	ErrNotFound    = errors.New("not found")
	ErrUnavailable = errors.New("unavailable")
	// ErrRefused is for what is well formed but cannot be done as things stand.
	ErrRefused = errors.New("refused")
)

// Mark returns err, with its text unchanged, as a failure of a kind.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{kind, err}
}

type marked struct{ kind, cause error }

func (m marked) Error() string   { return m.cause.Error() }
func (m marked) Unwrap() []error { return []error{m.kind, m.cause} }

// Service is safe for concurrent use, once Restore has returned.
type Service struct {
	Fleet fleet.Fleet

	staleAfter time.Duration
	store      Store
	// syncing is set while the fleet lacks part of the cluster.
	syncing, watching atomic.Bool
	// tallies is held by one caller at a time.
	tallies chan *advisor.Tallies
	memo    advisor.Memo
	// BrokenFiles counts those of the config folder.
	BrokenFiles atomic.Int64
}

// New returns a service with an empty fleet, whose nodes go stale after a silence.
func New(staleAfter time.Duration) *Service {
	s := &Service{staleAfter: staleAfter, tallies: make(chan *advisor.Tallies, 1)}
	s.tallies <- advisor.NewTallies(defaultCompanion)
	return s
}

// AwaitCluster refuses advice until synced is called.
func (s *Service) AwaitCluster() (synced func()) {
	s.syncing.Store(true)
	s.watching.Store(true)
	return func() { s.syncing.Store(false) }
}

func (s *Service) checkSynced() error {
	if s.syncing.Load() {
		return Mark(ErrUnavailable, errors.New("the cluster's Nodes and Pods have not all been read yet; try again, and see the aggregator's log if this lasts"))
	}
	return nil
}

// Ready says why the service cannot do all of its work, if it cannot.
func (s *Service) Ready(ctx context.Context) error {
	return errors.Join(s.checkSynced(), s.store.Ping(ctx))
}

// Now returns the fleet as it stands.
func (s *Service) Now() advisor.Fleet {
	return advisor.Fleet{View: s.Fleet.View(), StaleBefore: time.Now().Add(-s.staleAfter), Watching: s.watching.Load(), Memo: &s.memo}
}
