// Package replica keeps the fleet in memory in step with the store.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Store gives what every aggregator has committed.
type Store interface {
	Changes(ctx context.Context, after model.Cursor, nodes model.NodeTaker) (model.Changes, error)
	LoadDefinitions(ctx context.Context, at time.Time, each func(*model.Definition, error)) error
	LastSeen(ctx context.Context, names []string, each func(model.Record)) error
	CorrectFutureLastSeen(ctx context.Context, names []string, bounds history.Bounds) error
}

// Retention says how long the store keeps its records.
type Retention interface {
	Bounds() history.Bounds
	BindHolds() time.Duration
}

// Replica is safe for concurrent use.
type Replica struct {
	// Reloading fires with all that a replaced database holds, before the fleet is given that database's holds.
	Reloading work.Event[model.Changes]

	now       func() time.Time
	cluster   *cluster.Cluster
	store     Store
	retention Retention
	log       *slog.Logger

	// turn has the position unless a caller is reading the store, so one caller reads at a time.
	turn chan *position
	// readings numbers the readings of the store.
	readings atomic.Int64
	// reloads counts the readings that found the database replaced.
	reloads atomic.Int64
	// committing is a lock that keeps a reload from running between a commit of reports and their arrival in the
	// fleet. It is a channel so that a waiter can give up.
	committing chan struct{}
	// reportsChanged is set from when a report is applied until it is published.
	reportsChanged atomic.Bool

	wake chan struct{}
	// outdated is set when an aggregator has committed something that the fleet may lack.
	outdated atomic.Bool
}

// position is how far the fleet has read the store.
type position struct {
	cursor model.Cursor
	// began is the number of the last reading that succeeded.
	began int64
	// at is the time of that reading.
	at time.Time
	// definitions counts the revisions that have been read.
	definitions int64
}

// New returns a replica that has read nothing yet. The first call of CatchUp loads all that is stored.
func New(now func() time.Time, c *cluster.Cluster, store Store, retention Retention, log *slog.Logger) *Replica {
	r := &Replica{
		now:        now,
		cluster:    c,
		store:      store,
		retention:  retention,
		log:        log,
		turn:       make(chan *position, 1),
		committing: make(chan struct{}, 1),
		wake:       make(chan struct{}, 1),
	}
	r.turn <- &position{}
	return r
}

// CatchUp gives the fleet all that was committed before the call. Holds and stored
// definitions reach the fleet in no other way, so their revisions come in order.
func (r *Replica) CatchUp(ctx context.Context) error {
	asked := r.readings.Load()
	var p *position
	select {
	case p = <-r.turn:
		defer func() { r.turn <- p }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.began > asked {
		return nil // Another caller's reading began after this call did.
	}
	reading := r.readings.Add(1)
	defer r.PublishReports()
	err := r.readChanges(ctx, p)
	if errors.Is(err, model.ErrReplaced) {
		err = r.reload(ctx, p)
	}
	if err != nil {
		return err
	}
	p.began = reading
	p.at = r.now()
	return nil
}

func (r *Replica) readChanges(ctx context.Context, p *position) error {
	first := p.at.IsZero()
	if r.now().Sub(p.at) > r.retention.BindHolds()/2 {
		p.cursor.Snapshot = "" // A hold's end may have been deleted since.
	}
	changes, err := r.store.Changes(ctx, p.cursor, model.NodeTaker{
		Wants: func(stored model.Record) bool { return r.wants(stored, first) },
		Known: r.knownReport,
		Take:  r.takeNode,
	})
	if err != nil {
		return err
	}
	if changes.Definitions != 0 && changes.Definitions != p.definitions {
		if err := r.loadDefinitions(ctx, p, changes.Definitions); err != nil {
			return err
		}
	}
	r.applyChanges(p, changes)
	return nil
}

// applyChanges gives the fleet the holds of a reading, and moves the cursor past that reading.
func (r *Replica) applyChanges(p *position, changes model.Changes) {
	p.cursor = changes.Cursor
	changedRecords := len(changes.Holds) + len(changes.Grants) + len(changes.Generations)
	if changes.Whole || changedRecords > 0 {
		r.cluster.Fleet.SetHolds(changes)
		for _, h := range changes.Holds {
			for _, m := range h.Members {
				r.cluster.Events.NodeChanged.Fire(m.Node)
			}
		}
		r.cluster.Announce()
	}
}

// loadDefinitions reads all stored definitions. revisions is how many the store had just before.
func (r *Replica) loadDefinitions(ctx context.Context, p *position, revisions int64) error {
	var all []*model.Definition
	err := r.store.LoadDefinitions(ctx, time.Time{}, func(d *model.Definition, err error) {
		if err != nil {
			r.log.Error("leaving out a stored object that this release cannot read", "object", d.Ref, "error", err)
			return
		}
		all = append(all, d)
	})
	if err != nil {
		return err
	}
	r.cluster.Fleet.SetStoredDefinitions(all)
	p.definitions = revisions
	return nil
}
