package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	checkWriteEvery   = 2 * time.Second
	checkWriteTimeout = 5 * time.Second
	// checkSpaceEvery is how soon a full disk is noticed when nothing else is being written.
	checkSpaceEvery = time.Minute
	// refusalFaultPeriod is how long a refused write counts as a fault. An exporter tries again sooner than that.
	refusalFaultPeriod = 12 * time.Second

	cannotWrite  = "Postgres does not take writes"
	writeWarning = cannotWrite + ": reports, holds and definitions cannot be stored; 'headroom doctor' has the cause"
)

// writeChecker finds out whether a Postgres that answers also takes writes. One goroutine uses it.
type writeChecker struct {
	service      *Service
	spaceChecked time.Time
	// lastFailed is set if the previous test write failed.
	lastFailed bool
}

// watchWrites keeps WriteFault current until ctx ends.
func (s *Service) watchWrites(ctx context.Context, log *slog.Logger) {
	checker := &writeChecker{service: s}
	for sleep(ctx, checkWriteEvery) {
		if s.storeAway.Load() {
			checker.lastFailed = false
			s.timedOutCommits.Store(0)
			continue
		}
		fault := checker.check(ctx)
		if ctx.Err() != nil {
			return
		}
		before := s.WriteFault()
		s.writeFault.Store(&fault)
		if fault != nil && before == nil {
			log.Error(cannotWrite+"; reports, holds and definitions cannot be stored", "error", fault)
		}
		if fault == nil && before != nil {
			log.Info("Postgres takes writes again")
		}
	}
}

func (c *writeChecker) check(ctx context.Context) error {
	s := c.service
	ctx, cancel := context.WithTimeout(ctx, checkWriteTimeout)
	defer cancel()
	if s.WriteFault() != nil || time.Since(c.spaceChecked) > checkSpaceEvery {
		s.store.CheckSpace(ctx)
		c.spaceChecked = time.Now()
	}
	err := s.store.CheckWrite(ctx)
	// One failure may be a dropped connection, or a Postgres that is about to be found away.
	failedTwice := err != nil && (c.lastFailed || s.WriteFault() != nil)
	c.lastFailed = err != nil

	if refusal := s.store.RefusedWithin(refusalFaultPeriod); refusal != nil {
		return refusal
	}
	if !failedTwice {
		return s.reportsFault()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("a write did not finish within %v", checkWriteTimeout)
	}
	return err
}

// reportsFault returns an error if only the commits of reports time out, as when their tables are locked.
func (s *Service) reportsFault() error {
	if s.timedOutCommits.Load() < 2 {
		return nil
	}
	return fmt.Errorf("the last commits of reports did not finish within %v", commitTimeout)
}

// WriteFault returns why Postgres did not take writes a moment ago, although it answered. It is nil if it did.
func (s *Service) WriteFault() error {
	if err := s.writeFault.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Service) writeProblems() []*headroomv1.Problem {
	err := s.WriteFault()
	if err == nil || s.storeAway.Load() {
		return nil
	}
	return []*headroomv1.Problem{{
		Kind:    headroomv1.ProblemKind_PROBLEM_KIND_DATABASE,
		Message: cannotWrite + ": " + err.Error(),
		Fix:     "free space on Postgres's disk, point --database-url at the primary, or look for a lock or a missing synchronous standby; the aggregator recovers by itself",
	}}
}
