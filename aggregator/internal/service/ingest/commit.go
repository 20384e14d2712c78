package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const (
	// maxBatch and maxBatchBytes bound one transaction, and maxQueued the reports that wait for one.
	maxBatch      = 500
	maxBatchBytes = 32 << 20
	maxQueued     = 5000
	// commitEvery lets a busy fleet's reports gather, so that they share a transaction.
	commitEvery = 25 * time.Millisecond
)

// Run commits the queued reports until ctx ends. Call it once.
func (s *Service) Run(ctx context.Context) {
	var next *queuedReport
	for {
		if next == nil {
			select {
			case next = <-s.queue:
			case <-ctx.Done():
				return
			}
		}
		began := s.now()
		var batch []*queuedReport
		batch, next = s.gather(next)
		s.replica.WithoutReload(func() { s.commit(ctx, s.withinNodeLimit(batch)) })
		if next == nil && len(s.queue) < maxBatch {
			work.Sleep(ctx, commitEvery-s.now().Sub(began))
		}
	}
}

// gather returns a batch of next and the queued reports, with at most one report for each node. left is a report that
// was taken from the queue and must begin the next batch.
func (s *Service) gather(next *queuedReport) (batch []*queuedReport, left *queuedReport) {
	nodes := map[string]bool{}
	bytes := 0
	for !nodes[next.entry.Name] && len(batch) < maxBatch && bytes < maxBatchBytes {
		batch = append(batch, next)
		nodes[next.entry.Name] = true
		for _, part := range next.entry.Parts {
			bytes += len(part.Body)
		}
		select {
		case next = <-s.queue:
		default:
			return batch, nil
		}
	}
	return batch, next
}

// withinNodeLimit refuses the new nodes that the fleet has no room for, before they are stored.
func (s *Service) withinNodeLimit(batch []*queuedReport) []*queuedReport {
	freeSlots := s.fleet.NodesUntilFull()
	if freeSlots >= len(batch) {
		return batch
	}
	return slices.DeleteFunc(batch, func(queued *queuedReport) bool {
		if queued.report == nil || s.fleet.Sources(queued.entry.Name).Exists() {
			return false
		}
		freeSlots--
		if freeSlots < 0 {
			queued.err = cache.ErrFull
			close(queued.done)
		}
		return freeSlots < 0
	})
}

func (s *Service) commit(ctx context.Context, batch []*queuedReport) {
	if len(batch) == 0 {
		return
	}
	entries := make([]history.Entry, len(batch))
	for i, queued := range batch {
		entries[i] = queued.entry
	}
	limited, cancel := context.WithTimeout(ctx, dbhealth.CommitTimeout)
	defer cancel()
	receipts, err := s.store.Commit(limited, entries, s.retention.Bounds())
	s.health.NoteCommit(err)
	batchFailed := err != nil && len(batch) > 1
	if batchFailed && s.store.Ping(limited) == nil {
		// If Postgres refuses one node's report, the other reports must still be committed.
		s.commit(ctx, batch[:len(batch)/2])
		s.commit(ctx, batch[len(batch)/2:])
		return
	}
	for i, queued := range batch {
		queued.err = service.Mark(service.ErrUnavailable, err)
		if err == nil {
			queued.fleetIsAhead = receipts[i].Current && receipts[i].Generation < s.fleet.Sources(queued.entry.Name).Generation
			queued.result, queued.err = s.apply(queued, receipts[i])
		}
	}
	s.replica.PublishReports()
	for _, queued := range batch {
		close(queued.done)
	}
}

var errEpochTooHigh = service.Mark(service.ErrInvalid,
	errors.New("position.epoch: too high, which would leave the node no later epoch; remove the exporter's epoch file"))

// apply gives the fleet what the store has made of a report. The caller must publish the change.
func (s *Service) apply(queued *queuedReport, receipt model.Receipt) (Result, error) {
	if receipt.EpochTooHigh {
		return Result{}, errEpochTooHigh
	}
	if receipt.StandIn != nil {
		queued.report = receipt.StandIn
	}
	result := Result{Position: receipt.Position, HasPosition: receipt.Generation > 0}
	var err error
	switch {
	case queued.entry.Replayed:
		result.Outcome = Recorded
		if receipt.Current && receipt.Generation > s.fleet.Sources(queued.entry.Name).Generation {
			err = s.replica.SetReport(queued.report, receipt.Generation, queued.entry.Since)
		}
	case queued.report == nil:
		result.Outcome = s.applyHeartbeat(&queued.entry, receipt)
	case receipt.Current:
		result.Outcome = Current
		err = s.replica.SetReport(queued.report, receipt.Generation, queued.entry.LastSeen)
	case queued.entry.Change != nil:
		result.Outcome = SnapshotNeeded
	default:
		result.Outcome = Superseded
	}
	return result, err
}

func (s *Service) applyHeartbeat(entry *history.Entry, receipt model.Receipt) Outcome {
	if receipt.Current {
		fleetHasState := s.fleet.Batch().Heartbeat(entry.Name, receipt.Generation, entry.LastSeen)
		if fleetHasState {
			return Current
		}
	}
	if receipt.Generation > 0 && entry.Position.Before(receipt.Position) {
		return Superseded
	}
	// The store lacks the state after a deletion or a name clash. Memory lacks it if the reply to a commit was lost.
	return SnapshotNeeded
}
