// Package ingest checks exporters' reports, commits them in batches, and then gives them to the fleet.
package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store commits reports.
type Store interface {
	Commit(context.Context, []history.Entry, history.Bounds) ([]model.Receipt, error)
	Ping(context.Context) error
}

// Replica gives stored reports to the fleet.
type Replica interface {
	WithoutReload(commit func())
	SetReport(report *model.Report, generation int64, seen time.Time) error
	PublishReports()
	CatchUp(context.Context) error
}

// Health says whether the store can be used, and is told how each commit ended.
type Health interface {
	CheckStore() error
	NoteCommit(error)
}

// Retention says how far back history is kept.
type Retention interface {
	Bounds() history.Bounds
}

// Service is safe for concurrent use.
type Service struct {
	now       func() time.Time
	fleet     *cache.Cache
	store     Store
	replica   Replica
	health    Health
	retention Retention
	// commits has the reports that wait for a transaction.
	commits chan *Commit
}

// New returns a service that queues reports. Run commits them.
func New(now func() time.Time, fleet *cache.Cache, store Store, replica Replica, health Health, retention Retention) *Service {
	return &Service{
		now:       now,
		fleet:     fleet,
		store:     store,
		replica:   replica,
		health:    health,
		retention: retention,
		commits:   make(chan *Commit, maxQueued),
	}
}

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
	at := c.entry.Position
	if s.fleet.Sources(c.entry.Name).Deleted() && !c.entry.Replayed {
		// If the Node comes back, the answer to the next heartbeat asks for the snapshot.
		return &headroomv1.ReportResponse{
			Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT,
			Current: &headroomv1.Position{Epoch: at.Epoch, Sequence: at.Sequence},
		}, nil
	}
	select {
	case s.commits <- c:
	default:
		return nil, service.Mark(service.ErrOverloaded, errors.New("too many reports wait for Postgres; try again"))
	}
	select {
	case <-c.done:
		if c.overtaken {
			// The report is stored. If CatchUp fails, the next round of the replica reads the change.
			_ = s.replica.CatchUp(ctx)
		}
		return c.response, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
