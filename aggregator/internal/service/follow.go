package service

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// follower is how far the fleet has read the store. One caller at a time has it.
type follower struct {
	cursor model.Cursor
	// began is the number of the last reading that succeeded, and at its time.
	began int64
	at    time.Time
	// definitions counts the revisions that have been read.
	definitions int64
	log         *slog.Logger
}

// following hands the follower on, and numbers the readings.
type following struct {
	turn     chan *follower
	readings atomic.Int64
	// reloads counts the readings that found the database replaced.
	reloads atomic.Int64
}

// catchUp gives the fleet all that was committed before the call. Holds and stored
// definitions reach the fleet in no other way, so their revisions come in order.
func (s *Service) catchUp(ctx context.Context) error {
	asked := s.following.readings.Load()
	var f *follower
	select {
	case f = <-s.following.turn:
		defer func() { s.following.turn <- f }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.began > asked {
		return nil // Another caller's reading began after this call did.
	}
	reading := s.following.readings.Add(1)
	defer s.publishReports()
	err := s.readChanges(ctx, f)
	if errors.Is(err, model.ErrReplaced) {
		err = s.reload(ctx, f)
	}
	if err != nil {
		return err
	}
	f.began = reading
	f.at = time.Now()
	return nil
}

func (s *Service) readChanges(ctx context.Context, f *follower) error {
	first := f.at.IsZero()
	if time.Since(f.at) > s.retention.Load().BindHolds/2 {
		f.cursor.Snapshot = "" // A hold's end may have been deleted since.
	}
	changes, err := s.store.Changes(ctx, f.cursor, model.NodeTaker{
		Wants: func(stored model.Record) bool { return s.wants(stored, first, f.log) },
		Take:  func(stored model.Record) { s.takeNode(stored, f.log) },
	})
	if err != nil {
		return err
	}
	if changes.Definitions != 0 && changes.Definitions != f.definitions {
		if err := s.loadDefinitions(ctx, f, changes.Definitions); err != nil {
			return err
		}
	}
	s.applyChanges(f, changes)
	return nil
}

// applyChanges gives the fleet the holds of a reading, and moves the cursor past that reading.
func (s *Service) applyChanges(f *follower, changes model.Changes) {
	f.cursor = changes.Cursor
	if changes.Whole || len(changes.Holds)+len(changes.Grants)+len(changes.Generations) > 0 {
		s.Fleet.SetHolds(changes)
		for _, h := range changes.Holds {
			for _, m := range h.Members {
				s.chores.touch(m.Node)
			}
		}
		s.changes.announce()
	}
}

// loadDefinitions reads all stored definitions. revisions is how many the store had just before.
func (s *Service) loadDefinitions(ctx context.Context, f *follower, revisions int64) error {
	var all []*model.Definition
	err := s.store.LoadDefinitions(ctx, time.Time{}, func(d *model.Definition, err error) {
		if err != nil {
			f.log.Error("leaving out a stored object that this release cannot read", "object", d.Ref, "error", err)
			return
		}
		all = append(all, d)
	})
	if err != nil {
		return err
	}
	s.Fleet.SetStoredDefinitions(all)
	f.definitions = revisions
	return nil
}

// followHeartbeats asks after the nodes that are on their way to stale, since their exporters may report to another aggregator.
func (s *Service) followHeartbeats(ctx context.Context) error {
	var names []string
	lately := time.Now().Add(-s.staleAfter / 3)
	for node := range s.Now().From("") {
		if node.Generation > 0 && node.StaleAt(lately) {
			names = append(names, node.Name)
		}
	}
	if names == nil {
		return nil
	}
	defer s.Fleet.Publish()
	if err := s.store.LastSeen(ctx, names, s.heard); err != nil {
		return err
	}
	return s.store.CorrectFutureLastSeen(ctx, names, s.bounds())
}

func (s *Service) heard(stored model.Record) {
	if limit, _ := s.bounds().FutureLimit(time.Now()); stored.LastSeen.After(limit) {
		return
	}
	if known := s.Fleet.Sources(stored.Name); known.Generation == stored.Generation && stored.LastSeen.After(known.LastSeen) {
		s.Fleet.Batch().Heartbeat(stored.Name, stored.Generation, stored.LastSeen)
	}
}

func (s *Service) wants(stored model.Record, first bool, log *slog.Logger) bool {
	known := s.Fleet.Sources(stored.Name)
	if first && known.Report != nil && !stored.Deleted {
		log.Warn("serving a capture in place of the stored node, until its exporter reports", "node", stored.Name)
		return false
	}
	s.heard(stored)
	if known.Report == nil && !stored.Deleted {
		return stored.Generation >= known.Generation
	}
	return stored.Generation > known.Generation && (!stored.Deleted || known.Generation > 0)
}

// takeNode leaves a node that cannot be read in the store, where it keeps no other from loading.
func (s *Service) takeNode(stored model.Record, log *slog.Logger) {
	if stored.Deleted {
		s.Fleet.Batch().DropReport(stored.Name, stored.Generation)
		return
	}
	report, err := model.DecodeReport(stored.Snapshot)
	if err == nil {
		err = s.setReport(report, stored.Generation, stored.LastSeen)
	}
	if err != nil {
		log.Error("leaving out a stored node until its exporter reports", "node", stored.Name, "error", err)
	}
}

// publishReports publishes the batch of reports and heartbeats that the caller has applied.
func (s *Service) publishReports() {
	changed := s.reportsChanged.Swap(false)
	s.Fleet.Publish()
	if changed {
		s.changes.announce()
	}
}

// setReport applies a stored report. The caller must publish the change.
func (s *Service) setReport(report *model.Report, generation int64, seen time.Time) error {
	err := s.Fleet.Batch().SetReport(report, generation, seen)
	s.chores.touch(report.Name)
	s.reportsChanged.Store(true)
	return err
}
