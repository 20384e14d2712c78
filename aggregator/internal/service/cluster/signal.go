package cluster

import (
	"context"
	"sync"
	"time"
)

// signal wakes whoever waits for the fleet to change. The zero value is ready.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

func (s *signal) subscribe() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Announce wakes the callers of Await. Call it after a change to the fleet has been published.
func (c *Cluster) Announce() { c.changes.announce() }

// Await calls done now and after each change to pods, reports, holds or the state of a watch,
// until it returns true, the deadline passes or ctx ends.
func (c *Cluster) Await(ctx context.Context, deadline time.Time, done func() bool) {
	timer := time.NewTimer(deadline.Sub(c.now()))
	defer timer.Stop()
	for {
		changed := c.changes.subscribe()
		if done() {
			return
		}
		select {
		case <-changed:
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
