package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// storedNode is a row of nodes that the transaction has locked.
type storedNode struct {
	model.Receipt
	digest      int64
	lastSeen    time.Time
	since       *time.Time
	deleted     *time.Time
	openDigests []int64
	takeovers   takeovers
}

// confirmed returns the last time at which history knows the stored state to hold.
// That is later than lastSeen if the state began before the clock was set back.
func (n *storedNode) confirmed() time.Time {
	return latest(n.lastSeen, orZero(n.since))
}

// correctFutureLastSeen makes the node stale if it was last seen before the clock was set back.
func (n *storedNode) correctFutureLastSeen(bounds history.Bounds) {
	limit, stale := bounds.FutureLimit(time.Now())
	if n.lastSeen.After(limit) {
		n.lastSeen = stale
	}
}

func latest(times ...time.Time) time.Time {
	return slices.MaxFunc(times, time.Time.Compare)
}

// A report is refused if its epoch is more than maxEpochStep above both the stored epoch and epochLimitBase. The
// limit rises with the stored epoch, so a node's own exporter always has a later epoch to move to.
const (
	epochLimitBase = 1 << 62
	maxEpochStep   = 1 << 20
)

func lockNodes(ctx context.Context, tx pgx.Tx, names, withSnapshots []string) (map[string]*storedNode, error) {
	var batch pgx.Batch
	// Every statement here goes by key. A plan that was kept from when the tables were small would read all of them.
	batch.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`)
	// A row must exist to be locked. Generation 0 never outlasts the transaction.
	batch.Queue(`INSERT INTO nodes (name, epoch, sequence, generation, snapshot, observed_at, last_seen)
		SELECT name, 0, 0, 0, '', now(), now() FROM unnest($1::text[]) AS new (name)
		WHERE NOT EXISTS (SELECT FROM nodes WHERE nodes.name = new.name AND nodes.name = ANY ($1)) ORDER BY name ON CONFLICT DO NOTHING`, withSnapshots)
	nodes := make(map[string]*storedNode, len(names))
	batch.Queue(`SELECT name, epoch, sequence, generation, digest, last_seen, since, deleted_at, taken_over_at, contested, name_clash
		FROM nodes WHERE name = ANY ($1) ORDER BY name FOR UPDATE`, names).
		Query(func(rows pgx.Rows) error {
			var name string
			var n storedNode
			var takenOver *time.Time
			columns := []any{
				&name, &n.Position.Epoch, &n.Position.Sequence, &n.Generation, &n.digest, &n.lastSeen, &n.since, &n.deleted,
				&takenOver, &n.takeovers.contested, &n.takeovers.clash,
			}
			_, err := pgx.ForEachRow(rows, columns, func() error {
				n.takeovers.last = orZero(takenOver)
				nodes[name] = new(n)
				return nil
			})
			return err
		})
	batch.Queue(openDigests, withSnapshots, history.State, history.Container).Query(eachDigests(func(name string, digests []int64) { nodes[name].openDigests = digests }))
	return nodes, tx.SendBatch(ctx, &batch).Close()
}

// Commit stores reports, at most one for each node, together. A state replaces
// the stored one if its position is later. A repeat or a heartbeat refreshes
// LastSeen. An older state that is replayed goes into history alone.
func (s *Store) Commit(ctx context.Context, entries []history.Entry, bounds history.Bounds) ([]model.Receipt, error) {
	receipts := make([]model.Receipt, len(entries))
	var names, withSnapshots []string
	for _, e := range entries {
		names = append(names, e.Name)
		if e.Parts != nil {
			withSnapshots = append(withSnapshots, e.Name)
		}
	}
	err := s.writeHistory(ctx, func(tx pgx.Tx, w *writes) error {
		nodes, err := lockNodes(ctx, tx, names, withSnapshots)
		for i := 0; i < len(entries) && err == nil; i++ {
			if stored := nodes[entries[i].Name]; stored != nil {
				receipts[i], err = w.take(ctx, tx, &entries[i], stored, bounds)
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("commit reports: %w", err)
	}
	return receipts, nil
}

func (w *writes) take(ctx context.Context, tx pgx.Tx, e *history.Entry, stored *storedNode, bounds history.Bounds) (model.Receipt, error) {
	if e.Position.Epoch > max(stored.Position.Epoch, epochLimitBase)+maxEpochStep {
		w.batch.Queue(`DELETE FROM nodes WHERE name = $1 AND generation = 0`, e.Name)
		return model.Receipt{EpochTooHigh: true}, nil
	}
	stored.correctFutureLastSeen(bounds)
	receipt := stored.Receipt
	digest := e.Digest()
	same := stored.Generation > 0 && e.Position == stored.Position
	clashIsOver := w.followTakeovers(e, stored)
	unrecorded := stored.deleted != nil || stored.since == nil || clashIsOver
	if stored.takeovers.clash && e.Parts != nil && !e.Position.Before(stored.Position) {
		var err error
		e, receipt.StandIn, err = withStandIn(ctx, tx, e)
		if err != nil {
			return receipt, err
		}
	}
	switch {
	case e.Parts == nil && (!same || unrecorded):
	case e.Parts == nil || same && digest == stored.digest && !unrecorded:
		receipt.Current = true
		if !e.Replayed {
			w.touch(e, stored, bounds)
		}
	case stored.Generation == 0 || stored.Position.Before(e.Position) || same && unrecorded && !e.Replayed:
		w.replace(e, stored, digest, bounds)
		receipt.Current = true
		receipt.Position = e.Position
		receipt.Generation++
	case e.Replayed && !same:
		return receipt, w.insertLate(ctx, tx, e, bounds)
	}
	if receipt.Current && e.Usage != nil {
		w.addUsage(e)
	}
	return receipt, nil
}

// touch lets other aggregators know at once of a node that is heard again after a silence.
func (w *writes) touch(e *history.Entry, stored *storedNode, bounds history.Bounds) {
	back := e.LastSeen.Sub(stored.lastSeen) > bounds.StaleAfter
	w.touched.add(e.Name, latest(stored.lastSeen, e.LastSeen), back)
	if back {
		w.correct(stored.lastSeen, e.LastSeen)
	}
}

// replace never lets a state begin before the last was known to hold, whatever its age claims.
func (w *writes) replace(e *history.Entry, stored *storedNode, digest int64, bounds history.Bounds) {
	confirmed := stored.confirmed()
	since := latest(e.Since, bounds.Oldest)
	if stored.Generation > 0 {
		since = latest(since, confirmed.Add(time.Microsecond), orZero(stored.deleted))
	}
	// After the clock was set back, since can lie in the future. The last-seen time must not follow it there.
	lastSeen := e.LastSeen
	if e.Replayed && since.Before(lastSeen) {
		lastSeen = since
	}
	w.batch.Queue(`UPDATE nodes SET epoch = $2, sequence = $3, generation = generation + 1, snapshot = coalesce($4, ''::bytea), digest = $5,
		observed_at = $6, last_seen = $7, since = $8, deleted_at = NULL, changed = DEFAULT WHERE name = $1`,
		e.Name, e.Position.Epoch, e.Position.Sequence, e.Snapshot, digest, e.ObservedAt, lastSeen, since)
	silent := bounds.SilentFrom(stored.Position, e.Position, confirmed, since)
	w.turn(e.Name, stored.openDigests, e.Parts, since, ending{confirmed, silent}, e.Position)
	w.notify = true
	switch known := latest(since, lastSeen).Add(bounds.StaleAfter); {
	case stored.Generation == 0 || time.Since(since) > settled:
		w.correct(since, known)
	case silent.IsZero() && since.Sub(confirmed) > bounds.StaleAfter:
		w.correct(confirmed, known)
	}
	if stored.Generation > 0 && time.Since(since) > settled {
		w.correct(confirmed, since)
	}
}

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// LastSeen calls each with the generation of some nodes, and when any aggregator last heard them.
func (s *Store) LastSeen(ctx context.Context, names []string, each func(model.Record)) error {
	rows, _ := s.pool.Query(ctx, `SELECT name, generation, last_seen FROM nodes WHERE name = ANY ($1)`, names) // ForEachRow has its error.
	var n model.Record
	if _, err := pgx.ForEachRow(rows, []any{&n.Name, &n.Generation, &n.LastSeen}, func() error { each(n); return nil }); err != nil {
		return fmt.Errorf("read when nodes were heard: %w", err)
	}
	return nil
}

// CorrectFutureLastSeen makes stale those of some nodes that were last seen before the clock was set back.
// Otherwise a dead node would be fresh again when the clock reaches that time.
func (s *Store) CorrectFutureLastSeen(ctx context.Context, names []string, bounds history.Bounds) error {
	limit, stale := bounds.FutureLimit(time.Now())
	// A row that is locked is left to the next call, so that this statement cannot deadlock with a commit.
	_, err := s.pool.Exec(ctx, `UPDATE nodes SET last_seen = $3
		WHERE name IN (SELECT name FROM nodes WHERE name = ANY ($1) AND last_seen > $2 FOR UPDATE SKIP LOCKED)`, names, limit, stale)
	if err != nil {
		return fmt.Errorf("correct last-seen times in the future: %w", err)
	}
	return nil
}
