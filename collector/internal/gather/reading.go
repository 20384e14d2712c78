package gather

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// shortWait is how long a reading waits for a source that timed out, until that source answers in time again.
const shortWait = 250 * time.Millisecond

// sourceStatus says whether a read of a source is still running, and whether its last read timed out.
type sourceStatus struct{ busy, slow atomic.Bool }

// reading is one pass over all sources, some of which are read concurrently.
type reading struct {
	*Gatherer
	ctx context.Context

	mu        sync.Mutex
	errors    map[string]error
	durations map[string]time.Duration
}

func (r *reading) record(name string, took time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errors[name] = err
	r.durations[name] += took
}

func (r *reading) errorOf(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.errors[name]
}

// readSource reads one source and records its error and duration. It returns the zero value if the source fails.
func readSource[T any](r *reading, name string, read func(context.Context) (T, error)) T {
	value := readPartialSource(r, name, read)
	if r.errorOf(name) != nil {
		var nothing T
		return nothing
	}
	return value
}

// readPartialSource is like readSource, but also returns what a source read before it failed.
func readPartialSource[T any](r *reading, name string, read func(context.Context) (T, error)) T {
	start := time.Now()
	var value T
	var err error
	if r.Timeout == 0 {
		value, err = read(r.ctx)
		err = cmp.Or(r.Failures[name], err)
	} else {
		value, err = readWithTimeout(r, name, read)
	}
	r.record(name, time.Since(start), err)
	return value
}

// readWithTimeout stops waiting for a read that hangs. The source is not read again until that read has returned.
func readWithTimeout[T any](r *reading, name string, read func(context.Context) (T, error)) (T, error) {
	var nothing T
	start := time.Now()
	entry, _ := r.sourceStatus.LoadOrStore(name, &sourceStatus{})
	status := entry.(*sourceStatus)
	wasIdle := status.busy.CompareAndSwap(false, true)
	if !wasIdle {
		return nothing, r.errTimeout()
	}
	wait := r.Timeout
	if status.slow.Load() {
		wait = min(wait, shortWait)
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()

	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		ctx, cancel := context.WithTimeout(r.ctx, r.Timeout)
		defer cancel()
		value, err := read(ctx)
		late := time.Since(start) >= r.Timeout
		if late && err != nil {
			err = r.errTimeout() // Every timeout has the same message, so that the snapshot does not change.
		}
		status.slow.Store(late)
		status.busy.Store(false)
		done <- result{value, err}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-timer.C:
		return nothing, r.errTimeout()
	case <-r.ctx.Done():
		return nothing, r.ctx.Err()
	}
}

func (r *reading) errTimeout() error { return fmt.Errorf("no answer within %s", r.Timeout) }

// cached is the outcome of a source that is too costly to read every time.
type cached[T any] struct {
	value T
	err   error
	took  time.Duration
	at    time.Time
}

// get returns the cached value, even if the source failed partway. It reads the source again if the value is older
// than maxAge, or if the source failed more than retryAfter ago.
func (c *cached[T]) get(r *reading, name string, maxAge time.Duration, read func(context.Context) (T, error)) T {
	const retryAfter = 5 * time.Second
	if c.err != nil {
		maxAge = min(maxAge, retryAfter)
	}
	if r.Timeout > 0 && !c.at.IsZero() && time.Since(c.at) < maxAge {
		r.record(name, c.took, c.err)
		return c.value
	}
	c.at = time.Now()
	c.value = readPartialSource(r, name, read)
	c.err = r.errorOf(name)
	c.took = time.Since(c.at)
	if r.ctx.Err() != nil { // The reading was cancelled, so the error says nothing about the source.
		c.at = time.Time{}
	}
	return c.value
}
