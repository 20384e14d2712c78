package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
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
	commitEvery   = 10 * time.Millisecond
	commitTimeout = 15 * time.Second
)

// Commit is one report on its way to the store.
type Commit struct {
	entry history.Entry
	// report is nil in a heartbeat.
	report *model.Report

	done     chan struct{}
	response *headroomv1.ReportResponse
	err      error
	// overtaken is set when the fleet has a later generation than the store gave the report.
	// Either a later report has come, or the database has lost commits.
	overtaken bool
}

// Submit commits a report, and only then applies and acknowledges it.
func (s *Service) Submit(ctx context.Context, c *Commit) (*headroomv1.ReportResponse, error) {
	if at := c.entry.Position; s.Fleet.Sources(c.entry.Name).Deleted() && !c.entry.Replayed {
		// Should its Node come back, the next heartbeat is answered with a call for the snapshot.
		return &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT, Current: &headroomv1.Position{Epoch: at.Epoch, Sequence: at.Sequence}}, nil
	}
	select {
	case s.commits <- c:
	default:
		return nil, Mark(ErrOverloaded, errors.New("too many reports wait for Postgres; try again"))
	}
	select {
	case <-c.done:
		if c.overtaken {
			// The report is stored. If catchUp fails, the next round of Run reads the change.
			_ = s.catchUp(ctx)
		}
		return c.response, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// commitReports works until ctx ends.
func (s *Service) commitReports(ctx context.Context) {
	var next *Commit
	for {
		if next == nil {
			select {
			case next = <-s.commits:
			case <-ctx.Done():
				return
			}
		}
		began := time.Now()
		var batch []*Commit
		batch, next = s.gather(next)
		s.committing <- struct{}{}
		s.commit(ctx, s.withRoom(batch))
		<-s.committing
		if next == nil && len(s.commits) < maxBatch {
			sleep(ctx, commitEvery-time.Since(began))
		}
	}
}

// gather adds to a report those that wait, at most one for each node. It may leave one over.
func (s *Service) gather(next *Commit) (batch []*Commit, left *Commit) {
	for nodes, bytes := map[string]bool{}, 0; !nodes[next.entry.Name] && len(batch) < maxBatch && bytes < maxBatchBytes; {
		batch = append(batch, next)
		nodes[next.entry.Name] = true
		bytes = bytes + len(next.entry.Snapshot)
		select {
		case next = <-s.commits:
		default:
			return batch, nil
		}
	}
	return batch, next
}

// withRoom refuses the new nodes that the fleet has no room for, before they are stored.
func (s *Service) withRoom(batch []*Commit) []*Commit {
	room := s.Fleet.NodesUntilFull()
	if room >= len(batch) {
		return batch
	}
	return slices.DeleteFunc(batch, func(c *Commit) bool {
		if c.report == nil || s.Fleet.Sources(c.entry.Name).Exists() {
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
	limited, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	receipts, err := s.store.Commit(limited, entries, s.bounds())
	if errors.Is(err, context.DeadlineExceeded) {
		s.timedOutCommits.Add(1)
	} else {
		s.timedOutCommits.Store(0)
	}
	if err != nil && len(batch) > 1 && s.store.Ping(limited) == nil {
		// What Postgres refuses of one node must cost no other its report.
		s.commit(ctx, batch[:len(batch)/2])
		s.commit(ctx, batch[len(batch)/2:])
		return
	}
	for i, c := range batch {
		c.err = Mark(ErrUnavailable, err)
		if err == nil {
			c.overtaken = receipts[i].Current && receipts[i].Generation < s.Fleet.Sources(c.entry.Name).Generation
			c.response, c.err = s.apply(c, receipts[i])
		}
	}
	s.publishReports()
	for _, c := range batch {
		close(c.done)
	}
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
