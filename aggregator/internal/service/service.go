// Package service holds the aggregator's use cases. It owns the clock, and
// keeps the fleet in memory in step with the store.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// The kinds of failure that a caller can act on.
var (
	ErrInvalid     = errors.New("bad input")
	ErrNotFound    = errors.New("not found")
	ErrUnavailable = errors.New("unavailable")
	// ErrRefused is for what is well formed but cannot be done as things stand.
	ErrRefused = errors.New("refused")
	ErrExists  = errors.New("exists already")
	// ErrContended is for a race that was lost too often.
	ErrContended  = errors.New("contended")
	ErrForbidden  = errors.New("forbidden")
	ErrOverloaded = errors.New("overloaded")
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
	Fleet *cache.Cache

	// Keeping and Quota may be set until Restore.
	Keeping Keeping
	Quota   model.Quota
	// ForgetAfter is how long a node may be silent before it leaves the fleet. It may be set until Run.
	ForgetAfter time.Duration

	staleAfter time.Duration
	// frozen is the time of a past fleet, and else zero.
	frozen time.Time
	store  Store
	// tallies is held by one caller at a time.
	tallies chan *placement.AvailabilityCache
	shapes  *placement.ShapeCache
	// BrokenFiles counts those of the config folder.
	BrokenFiles atomic.Int64

	feeds   feeds
	pods    pods
	scores  scores
	budgets budgets
	records records
	changes signal
	// reportsChanged is set from when a report is applied until it is published.
	reportsChanged atomic.Bool

	commits    chan *Commit
	leading    atomic.Bool
	following  following
	chores     *chores
	storeFault atomic.Pointer[error]
	// storeAway is set while the fault is that it does not answer at all.
	storeAway atomic.Bool
	// writeFault says why a store that answers takes no writes.
	writeFault atomic.Pointer[error]
	// timedOutCommits counts the latest commits of reports that timed out in a row.
	timedOutCommits atomic.Int64
	// committing is a lock that keeps a reload from running between a commit of reports and their arrival in the
	// fleet. It is a channel so that a waiter can give up.
	committing chan struct{}
	// retention is the stored retention as it was last read. It is empty without a store.
	retention atomic.Pointer[history.Retention]

	// losers is held by one caller at a time, and binding by one for each of the nodes that hash to it.
	losers  chan struct{}
	binding [256]sync.Mutex
	seed    maphash.Seed
	races   atomic.Int64
	// placesMu lets one goroutine at a time match pods with the places of holds.
	placesMu     sync.Mutex
	unsavedHolds unsavedHolds
	grantChecks  grantChecks
}

// New returns a service with an empty fleet, whose nodes go stale after a silence.
func New(staleAfter time.Duration) *Service {
	s := &Service{
		Fleet:      cache.New(),
		shapes:     placement.NewShapeCache(),
		staleAfter: staleAfter,
		tallies:    make(chan *placement.AvailabilityCache, 1),
		chores:     newChores(),
		losers:     make(chan struct{}, 1),
		seed:       maphash.MakeSeed(),
		pods:       newPods(),
		scores:     scores{open: map[string]*prediction{}, outcomes: map[Outcome]int64{}, rejections: map[string]int64{}},
	}
	s.retention.Store(&history.Retention{})
	s.tallies <- placement.NewAvailabilityCache(defaultCompanion)
	return s
}

// Ready says why the service cannot do all of its work, if it cannot, and what is amiss that it can do without.
func (s *Service) Ready(ctx context.Context) (warnings []string, _ error) {
	var faults []error
	// Every replica would fail alike, and advice goes on without it.
	if s.store.Ping(ctx) != nil {
		warnings = []string{storeWarning}
	} else if s.WriteFault() != nil {
		warnings = []string{writeWarning}
	}
	for _, f := range s.Feeds() {
		switch {
		case f.Fault != "" && f.Optional:
			warnings = append(warnings, f.Trouble())
		case f.Fault != "":
			faults = append(faults, errors.New(f.Trouble()))
		case !f.Synced:
			faults = append(faults, fmt.Errorf("the cluster's %s have not all been read yet", f.Kind))
		}
	}
	return warnings, errors.Join(faults...)
}

// Now returns the fleet as it stands.
func (s *Service) Now() placement.Fleet {
	s.Fleet.ResetLastSeen(history.Bounds{StaleAfter: s.staleAfter}.FutureLimit(time.Now()))
	now := placement.Fleet{
		StaleBefore: cmp.Or(s.frozen, time.Now()).Add(-s.staleAfter),
		Watching:    s.Watching(),
		Partial:     s.checkSynced(),
		Lost:        s.lost(),
		Shapes:      s.shapes,
	}
	now.Snapshot = s.Fleet.Snapshot() // It comes last, so that it is as whole as the rest says.
	return now
}
