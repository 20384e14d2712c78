package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/history"
)

// storedNode is a row of nodes that the transaction has locked.
type storedNode struct {
	fleet.Receipt
	digest      int64
	lastSeen    time.Time
	since       *time.Time
	deleted     *time.Time
	openDigests []int64
}

func lockNodes(ctx context.Context, tx pgx.Tx, names, withSnapshots []string) (map[string]*storedNode, error) {
	var batch pgx.Batch
	// Every statement here goes by key. A plan that was kept from when the tables were small would read all of them.
	batch.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`)
	// A row must exist to be locked. Generation 0 never outlasts the transaction.
	batch.Queue(`INSERT INTO nodes (name, epoch, sequence, generation, snapshot, observed_at, last_seen)
		SELECT name, 0, 0, 0, '', now(), now() FROM unnest($1::text[]) AS new (name)
		WHERE NOT EXISTS (SELECT FROM nodes WHERE nodes.name = new.name AND nodes.name = ANY ($1)) ORDER BY name ON CONFLICT DO NOTHING`, withSnapshots)
	nodes := make(map[string]*storedNode, len(names))
	batch.Queue(`SELECT name, epoch, sequence, generation, digest, last_seen, since, deleted_at FROM nodes WHERE name = ANY ($1) ORDER BY name FOR UPDATE`, names).
		Query(func(rows pgx.Rows) error {
			var name string
			var n storedNode
			_, err := pgx.ForEachRow(rows, []any{&name, &n.Position.Epoch, &n.Position.Sequence, &n.Generation, &n.digest, &n.lastSeen, &n.since, &n.deleted}, func() error {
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
func (s *Store) Commit(ctx context.Context, entries []history.Entry, bounds history.Bounds) ([]fleet.Receipt, error) {
	receipts := make([]fleet.Receipt, len(entries))
	var names, withSnapshots []string
	for _, e := range entries {
		if names = append(names, e.Name); e.Parts != nil {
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

func (w *writes) take(ctx context.Context, tx pgx.Tx, e *history.Entry, stored *storedNode, bounds history.Bounds) (fleet.Receipt, error) {
	receipt, digest := stored.Receipt, e.Digest()
	same, unrecorded := stored.Generation > 0 && e.Position == stored.Position, stored.deleted != nil || stored.since == nil
	switch {
	case e.Parts == nil && (!same || unrecorded):
	case e.Parts == nil || same && digest == stored.digest && !unrecorded:
		if receipt.Current = true; !e.Replayed {
			w.touch(e, stored, bounds)
		}
	case stored.Generation == 0 || stored.Position.Before(e.Position) || same && unrecorded && !e.Replayed:
		w.replace(e, stored, digest, bounds)
		receipt = fleet.Receipt{Current: true, Position: e.Position, Generation: stored.Generation + 1}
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
	if w.touched.add(e.Name, e.LastSeen, back); back {
		w.correct(stored.lastSeen, e.LastSeen)
	}
}

// replace never lets a state begin before the last was known to hold, whatever its age claims.
func (w *writes) replace(e *history.Entry, stored *storedNode, digest int64, bounds history.Bounds) {
	since := slices.MaxFunc([]time.Time{e.Since, bounds.Oldest}, time.Time.Compare)
	if stored.Generation > 0 {
		since = slices.MaxFunc([]time.Time{since, stored.lastSeen.Add(time.Microsecond), orZero(stored.deleted)}, time.Time.Compare)
	}
	lastSeen := slices.MaxFunc([]time.Time{since, e.LastSeen}, time.Time.Compare)
	if e.Replayed {
		lastSeen = since
	}
	w.batch.Queue(`UPDATE nodes SET epoch = $2, sequence = $3, generation = generation + 1, snapshot = coalesce($4, ''::bytea), digest = $5,
		observed_at = $6, last_seen = $7, since = $8, deleted_at = NULL, changed = DEFAULT WHERE name = $1`,
		e.Name, e.Position.Epoch, e.Position.Sequence, e.Snapshot, digest, e.ObservedAt, lastSeen, since)
	silent := bounds.SilentFrom(stored.Position, e.Position, stored.lastSeen, since)
	w.turn(e.Name, stored.openDigests, e.Parts, since, ending{stored.lastSeen, silent}, e.Position)
	w.notify = true
	switch known := lastSeen.Add(bounds.StaleAfter); {
	case stored.Generation == 0 || time.Since(since) > settled:
		w.correct(since, known)
	case silent.IsZero() && since.Sub(stored.lastSeen) > bounds.StaleAfter:
		w.correct(stored.lastSeen, known)
	}
	if stored.Generation > 0 && time.Since(since) > settled {
		w.correct(stored.lastSeen, since)
	}
}

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// RetireNodes marks nodes as deleted, unless they have reported since the generations given. Their history stays.
func (s *Store) RetireNodes(ctx context.Context, generations map[string]int64, bounds history.Bounds) error {
	names := slices.Sorted(maps.Keys(generations))
	err := s.writeHistory(ctx, func(tx pgx.Tx, w *writes) error {
		nodes, err := lockNodes(ctx, tx, names, nil)
		for name, n := range nodes {
			if n.Generation > generations[name] || n.deleted != nil {
				continue
			}
			end := slices.MaxFunc([]time.Time{time.Now().Truncate(time.Microsecond), n.lastSeen.Add(time.Microsecond)}, time.Time.Compare)
			w.batch.Queue(`UPDATE nodes SET deleted_at = $2, generation = generation + 1, changed = DEFAULT WHERE name = $1`, name, end)
			w.batch.Queue(`UPDATE history SET ended_at = $2, heard_at = CASE kind WHEN 1 THEN $3::timestamptz END, silent_at = CASE kind WHEN 1 THEN $4::timestamptz END
				WHERE ended_at = 'infinity' AND node = $1 AND kind <= $5`,
				name, end, n.lastSeen, orNull(bounds.SilentFrom(n.Position, n.Position, n.lastSeen, end)), history.Container)
			w.endsAt(end)
			w.notify = true
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("retire deleted nodes: %w", err)
	}
	return nil
}

// LastSeen calls each with the generation of some nodes, and when any aggregator last heard them.
func (s *Store) LastSeen(ctx context.Context, names []string, each func(fleet.Record)) error {
	rows, _ := s.pool.Query(ctx, `SELECT name, generation, last_seen FROM nodes WHERE name = ANY ($1)`, names) // ForEachRow has its error.
	var n fleet.Record
	if _, err := pgx.ForEachRow(rows, []any{&n.Name, &n.Generation, &n.LastSeen}, func() error { each(n); return nil }); err != nil {
		return fmt.Errorf("read when nodes were heard: %w", err)
	}
	return nil
}
