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
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxBatch and maxBatchBytes bound one transaction, and maxQueued the reports that wait for one.
	maxBatch      = 500
	maxBatchBytes = 32 << 20
	maxQueued     = 5000
	// commitEvery lets a busy fleet's reports gather, so that they share a transaction.
	commitEvery = 10 * time.Millisecond
)

// Run commits the queued reports until ctx ends. Call it once.
func (s *Service) Run(ctx context.Context) {
	var next *Commit
	for {
		if next == nil {
			select {
			case next = <-s.commits:
			case <-ctx.Done():
				return
			}
		}
		began := s.now()
		var batch []*Commit
		batch, next = s.gather(next)
		s.replica.WithoutReload(func() { s.commit(ctx, s.withinNodeLimit(batch)) })
		if next == nil && len(s.commits) < maxBatch {
			work.Sleep(ctx, commitEvery-s.now().Sub(began))
		}
	}
}

// gather returns a batch of next and the queued reports, with at most one report for each node. left is a report that
// was taken from the queue and must begin the next batch.
func (s *Service) gather(next *Commit) (batch []*Commit, left *Commit) {
	nodes := map[string]bool{}
	bytes := 0
	for !nodes[next.entry.Name] && len(batch) < maxBatch && bytes < maxBatchBytes {
		batch = append(batch, next)
		nodes[next.entry.Name] = true
		bytes += len(next.entry.Snapshot)
		select {
		case next = <-s.commits:
		default:
			return batch, nil
		}
	}
	return batch, next
}

// withinNodeLimit refuses the new nodes that the fleet has no room for, before they are stored.
func (s *Service) withinNodeLimit(batch []*Commit) []*Commit {
	room := s.fleet.NodesUntilFull()
	if room >= len(batch) {
		return batch
	}
	return slices.DeleteFunc(batch, func(c *Commit) bool {
		if c.report == nil || s.fleet.Sources(c.entry.Name).Exists() {
			return false
		}
		room--
		if room < 0 {
			c.err = cache.ErrFull
			close(c.done)
		}
		return room < 0
	})
}

func (s *Service) commit(ctx context.Context, batch []*Commit) {
	if len(batch) == 0 {
		return
	}
	entries := make([]history.Entry, len(batch))
	for i, c := range batch {
		entries[i] = c.entry
	}
	limited, cancel := context.WithTimeout(ctx, dbhealth.CommitTimeout)
	defer cancel()
	receipts, err := s.store.Commit(limited, entries, s.retention.Bounds())
	s.health.NoteCommit(err)
	if err != nil && len(batch) > 1 && s.store.Ping(limited) == nil {
		// If Postgres refuses one node's report, the other reports must still be committed.
		s.commit(ctx, batch[:len(batch)/2])
		s.commit(ctx, batch[len(batch)/2:])
		return
	}
	for i, c := range batch {
		c.err = service.Mark(service.ErrUnavailable, err)
		if err == nil {
			c.overtaken = receipts[i].Current && receipts[i].Generation < s.fleet.Sources(c.entry.Name).Generation
			c.response, c.err = s.apply(c, receipts[i])
		}
	}
	s.replica.PublishReports()
	for _, c := range batch {
		close(c.done)
	}
}

// apply gives the fleet what the store has made of a report. The caller must publish the change.
func (s *Service) apply(c *Commit, receipt model.Receipt) (*headroomv1.ReportResponse, error) {
	if receipt.EpochTooHigh {
		return nil, service.Mark(service.ErrInvalid, errors.New("position.epoch: too high, which would leave the node no later epoch; remove the exporter's epoch file"))
	}
	if receipt.StandIn != nil {
		c.report = receipt.StandIn
	}
	response := &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT}
	e := &c.entry
	if receipt.Generation > 0 {
		response.Current = &headroomv1.Position{Epoch: receipt.Position.Epoch, Sequence: receipt.Position.Sequence}
	}
	var err error
	switch {
	case e.Replayed:
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_RECORDED
		if receipt.Current && receipt.Generation > s.fleet.Sources(e.Name).Generation {
			err = s.replica.SetReport(c.report, receipt.Generation, e.Since)
		}
	case c.report != nil && receipt.Current:
		err = s.replica.SetReport(c.report, receipt.Generation, e.LastSeen)
	case receipt.Current && s.fleet.Batch().Heartbeat(e.Name, receipt.Generation, e.LastSeen):
	case c.report != nil || receipt.Generation > 0 && e.Position.Before(receipt.Position):
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED
	default:
		// The store lacks the state after a deletion or a name clash. Memory lacks it if the reply to a commit was lost.
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED
	}
	return response, err
}
