package gather

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// shortWait is all that a source gets once it has run out of time, until it has answered again.
const shortWait = 250 * time.Millisecond

// patience is what is known of how promptly one source answers.
type patience struct{ busy, slow atomic.Bool }

// round is one reading of all sources, some at the same time.
type round struct {
	*Gatherer
	ctx context.Context

	mu        sync.Mutex
	errors    map[string]error
	durations map[string]time.Duration
}

func (r *round) record(name string, took time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errors[name] = err
	r.durations[name] += took
}

func (r *round) errorOf(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.errors[name]
}

// ask reads one source and records how that went. One that fails gives nothing.
func ask[T any](r *round, name string, read func(context.Context) (T, error)) T {
	value := askForAny(r, name, read)
	if r.errorOf(name) != nil {
		var nothing T
		return nothing
	}
	return value
}

// askForAny also returns what a source read before it failed. A read that hangs
// is left behind, and the source is not read again until it has returned.
func askForAny[T any](r *round, name string, read func(context.Context) (T, error)) T {
	type outcome struct {
		value T
		err   error
	}
	var got outcome
	start := time.Now()
	entry, _ := r.patience.LoadOrStore(name, &patience{})
	state := entry.(*patience)
	switch {
	case r.Timeout == 0:
		got.value, got.err = read(r.ctx)
		got.err = cmp.Or(r.Failures[name], got.err)
	case !state.busy.CompareAndSwap(false, true):
		got.err = r.errTimeout()
	default:
		wait := r.Timeout
		done := make(chan outcome, 1)
		if state.slow.Load() {
			wait = min(wait, shortWait)
		}
		timer := time.NewTimer(wait)
		defer timer.Stop()
		go func() {
			ctx, cancel := context.WithTimeout(r.ctx, r.Timeout)
			defer cancel()
			value, err := read(ctx)
			late := time.Since(start) >= r.Timeout
			if late && err != nil {
				err = r.errTimeout() // One message, so that the snapshot holds still.
			}
			state.slow.Store(late)
			state.busy.Store(false)
			done <- outcome{value, err}
		}()
		select {
		case got = <-done:
		case <-timer.C:
			got.err = r.errTimeout()
		case <-r.ctx.Done():
			got.err = r.ctx.Err()
		}
	}
	r.record(name, time.Since(start), got.err)
	return got.value
}

func (r *round) errTimeout() error { return fmt.Errorf("no answer within %s", r.Timeout) }

// cached is the outcome of a source that is too costly to read every time.
type cached[T any] struct {
	value T
	err   error
	took  time.Duration
	at    time.Time
}

// get reads the source again if the last outcome is older than maxAge, or failed more than retryAfter ago.
// It gives what read gave, with or without an error.
func (c *cached[T]) get(r *round, name string, maxAge time.Duration, read func(context.Context) (T, error)) T {
	const retryAfter = 5 * time.Second
	if c.err != nil {
		maxAge = min(maxAge, retryAfter)
	}
	if r.Timeout > 0 && !c.at.IsZero() && time.Since(c.at) < maxAge {
		r.record(name, c.took, c.err)
		return c.value
	}
	c.at = time.Now()
	c.value = askForAny(r, name, read)
	c.err = r.errorOf(name)
	c.took = time.Since(c.at)
	if r.ctx.Err() != nil { // That says nothing of the source.
		c.at = time.Time{}
	}
	return c.value
}
