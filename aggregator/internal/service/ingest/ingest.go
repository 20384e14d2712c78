// Package ingest commits exporters' checked reports in batches, and then gives the reports to the fleet.
package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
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
	// queue has the reports that wait for a transaction.
	queue chan *queuedReport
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
		queue:     make(chan *queuedReport, maxQueued),
	}
}

// Outcome says what became of a report.
type Outcome int

const (
	// Current means that the reported state is the node's current state.
	Current Outcome = iota + 1
	// Recorded means that a replayed state is in history.
	Recorded
	// Superseded means that the store has another state, at the same position or a later one.
	Superseded
	// SnapshotNeeded means that a heartbeat could not be confirmed or a change could not be stored, so the exporter must send its snapshot.
	SnapshotNeeded
)

// Result is the answer to a report.
type Result struct {
	Outcome Outcome
	// Position is the position of the node's current state. It has a meaning only if HasPosition is set.
	Position    model.Position
	HasPosition bool
}

// queuedReport is one report on its way to the store.
type queuedReport struct {
	entry history.Entry
	// report is nil in a heartbeat.
	report *model.Report

	// done is closed once the fields below are set.
	done   chan struct{}
	result Result
	err    error
	// fleetIsAhead is set when the fleet has a later generation than the store gave the report.
	// Either a later report has come, or the database has lost commits.
	fleetIsAhead bool
}

// Submit commits an entry, and only then gives its report to the fleet and returns. report is nil for a heartbeat.
func (s *Service) Submit(ctx context.Context, entry history.Entry, report *model.Report) (Result, error) {
	if err := s.health.CheckStore(); err != nil {
		return Result{}, err
	}
	if s.fleet.Sources(entry.Name).Deleted() && !entry.Replayed {
		// If the Node comes back, the answer to the next heartbeat asks for the snapshot.
		return Result{Outcome: Current, Position: entry.Position, HasPosition: true}, nil
	}
	queued := &queuedReport{entry: entry, report: report, done: make(chan struct{})}
	select {
	case s.queue <- queued:
	default:
		return Result{}, service.Mark(service.ErrOverloaded, errors.New("too many reports wait for Postgres; try again"))
	}
	select {
	case <-queued.done:
		if queued.fleetIsAhead {
			// The report is stored. If CatchUp fails, the next round of the replica reads the change.
			_ = s.replica.CatchUp(ctx)
		}
		return queued.result, queued.err
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
}

// Report returns a node's present report, to which its next change applies. It returns nil if the node has none.
func (s *Service) Report(node string) *model.Report {
	if known := s.fleet.Snapshot().Get(node); known != nil {
		return known.Report
	}
	return nil
}
