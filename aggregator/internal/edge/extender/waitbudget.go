package extender

import (
	"sync"
	"time"
)

const (
	// fullBudget is the waiting time that a full budget allows.
	fullBudget = 3 * time.Second
	// refillRatio is how many seconds must pass for a budget to regain one second.
	refillRatio = 4
)

// waitBudget bounds how much of the scheduler's time goes to waits for pods that have no node. The scheduler asks about
// one pod after another, so each wait delays every pod behind it. The zero value is a full budget.
type waitBudget struct {
	mu sync.Mutex
	// fullAt is when the budget will be full again.
	fullAt time.Time
}

// spend calls wait with a deadline that is within both the timeout and the budget, and charges the time that wait takes.
// It does not call wait if the budget is used up.
func (b *waitBudget) spend(timeout time.Duration, wait func(deadline time.Time)) {
	start := time.Now()
	b.mu.Lock()
	if b.fullAt.Before(start) {
		b.fullAt = start
	}
	left := fullBudget - b.fullAt.Sub(start)/refillRatio
	b.mu.Unlock()
	if left <= 0 {
		return
	}
	wait(start.Add(min(timeout, left)))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fullAt = b.fullAt.Add(time.Since(start) * refillRatio)
}
