package dbhealth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/work"
)

const (
	// CommitTimeout is the longest that a commit of reports may take.
	CommitTimeout = 15 * time.Second

	checkWriteEvery   = 2 * time.Second
	checkWriteTimeout = 5 * time.Second
	// checkSpaceEvery is how soon a full disk is noticed when nothing else is being written.
	checkSpaceEvery = time.Minute
	// refusalFaultPeriod is how long a refused write counts as a fault. An exporter tries again sooner than that.
	refusalFaultPeriod = 12 * time.Second
)

// writeChecker finds out whether a Postgres that answers also takes writes. One goroutine uses it.
type writeChecker struct {
	monitor      *Monitor
	spaceChecked time.Time
	// lastFailed is set if the previous test write failed.
	lastFailed bool
}

// WatchWrites keeps WriteFault current until ctx ends.
func (m *Monitor) WatchWrites(ctx context.Context) {
	checker := &writeChecker{monitor: m}
	for work.Sleep(ctx, checkWriteEvery) {
		if m.away.Load() {
			checker.lastFailed = false
			m.timedOutCommits.Store(0)
			continue
		}
		fault := checker.check(ctx)
		if ctx.Err() != nil {
			return
		}
		before := m.WriteFault()
		m.writeFault.Store(&fault)
		if fault != nil && before == nil {
			m.log.Error("Postgres does not take writes; reports, holds and definitions cannot be stored", "error", fault)
		}
		if fault == nil && before != nil {
			m.log.Info("Postgres takes writes again")
		}
	}
}

func (c *writeChecker) check(ctx context.Context) error {
	m := c.monitor
	ctx, cancel := context.WithTimeout(ctx, checkWriteTimeout)
	defer cancel()
	if m.WriteFault() != nil || m.now().Sub(c.spaceChecked) > checkSpaceEvery {
		m.store.CheckSpace(ctx)
		c.spaceChecked = m.now()
	}
	err := m.store.CheckWrite(ctx)
	// One failure may be a dropped connection, or a Postgres that is about to be found away.
	failedTwice := err != nil && (c.lastFailed || m.WriteFault() != nil)
	c.lastFailed = err != nil

	refusal := m.store.RefusedWithin(refusalFaultPeriod)
	if refusal != nil {
		return refusal
	}
	if !failedTwice {
		return m.reportsFault()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("a write did not finish within %v", checkWriteTimeout)
	}
	return err
}

// NoteCommit records how a commit of reports ended.
func (m *Monitor) NoteCommit(err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		m.timedOutCommits.Add(1)
	} else {
		m.timedOutCommits.Store(0)
	}
}

// reportsFault returns an error if only the commits of reports time out, as when their tables are locked.
func (m *Monitor) reportsFault() error {
	if m.timedOutCommits.Load() < 2 {
		return nil
	}
	return fmt.Errorf("the last commits of reports did not finish within %v", CommitTimeout)
}

// WriteFault returns why Postgres did not take writes a moment ago, although it answered. It is nil if it did.
func (m *Monitor) WriteFault() error {
	if err := m.writeFault.Load(); err != nil {
		return *err
	}
	return nil
}
