package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/work"
)

const (
	roundEvery   = 500 * time.Millisecond
	roundTimeout = 10 * time.Second
	tidyEvery    = time.Minute
)

// Health is told how each round ended.
type Health interface {
	NoteRound(context.Context, error)
	StoreFault() error
}

// SaveFunc commits a service's queued changes, and keeps what fails for the next call.
// It reports whether the fleet must read the store to see the changes.
type SaveFunc func(context.Context) (changed bool, _ error)

// Round is the work that other services do each time that the replica wakes.
type Round struct {
	// Prepare runs first, even while the store has a fault. It must not use the store.
	Prepare func()
	// Saves run in order, before the replica reads the store.
	Saves []SaveFunc
	// Tidy runs about once a minute, after a reading that succeeded.
	Tidy func()
}

// Wake asks for a round soon. It never blocks.
func (r *Replica) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// MarkOutdated asks for a round that reads the store, since an aggregator has committed something.
func (r *Replica) MarkOutdated() {
	r.outdated.Store(true)
	r.Wake()
}

// Run saves queued changes and follows the store until ctx ends. Call it once.
func (r *Replica) Run(ctx context.Context, health Health, round Round) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { work.Repeat(ctx, r.log, "follow heartbeats", r.cluster.StaleAfter()/6, r.followHeartbeats) })

	ticker := time.NewTicker(roundEvery)
	defer ticker.Stop()
	var tidied time.Time
	for {
		ticked := false
		select {
		case <-ticker.C:
			ticked = true
		case <-r.wake:
		case <-ctx.Done():
			round.saveBeforeStopping(ctx)
			return
		}
		round.Prepare()
		if !ticked && health.StoreFault() != nil {
			continue
		}
		err := r.saveAndRead(ctx, round, ticked)
		tidyIsDue := ticked && r.now().Sub(tidied) > tidyEvery
		if tidyIsDue && err == nil {
			round.Tidy()
			tidied = r.now()
		}
		worthNoting := ticked || err != nil
		if worthNoting && ctx.Err() == nil {
			health.NoteRound(ctx, err)
		}
	}
}

func (r *Replica) saveAndRead(ctx context.Context, round Round, ticked bool) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	changed, err := round.save(ctx)
	outdated := r.outdated.Swap(false)
	mustRead := outdated || ticked || changed
	if mustRead {
		err = errors.Join(err, r.CatchUp(ctx))
	}
	return err
}

func (round Round) save(ctx context.Context) (anyChanged bool, failures error) {
	for _, save := range round.Saves {
		changed, err := save(ctx)
		anyChanged = anyChanged || changed
		failures = errors.Join(failures, err)
	}
	return anyChanged, failures
}

func (round Round) saveBeforeStopping(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = round.save(ctx) // There is no one left to tell of a failure.
}
