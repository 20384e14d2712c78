package extender

import (
	"sync"
	"time"
)

const (
	// An allowance holds this much, and fills by one part in refillRatio of the time that passes.
	allowanceDepth = 3 * time.Second
	refillRatio    = 4
)

// allowance bounds the share of its time that a scheduler, which asks about one
// pod after another, is kept waiting for pods that have no node. The zero value is full.
type allowance struct {
	mu sync.Mutex
	// fullAt is when it will be full again.
	fullAt time.Time
}

// spend calls wait with a deadline at most so far off, and charges the time that it takes.
func (a *allowance) spend(most time.Duration, wait func(deadline time.Time)) {
	start := time.Now()
	a.mu.Lock()
	if a.fullAt.Before(start) {
		a.fullAt = start
	}
	left := allowanceDepth - a.fullAt.Sub(start)/refillRatio
	a.mu.Unlock()
	if left <= 0 {
		return
	}
	wait(start.Add(min(most, left)))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fullAt = a.fullAt.Add(time.Since(start) * refillRatio)
}
