package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// RetireNodes marks nodes as deleted, unless they have reported since the generations given. Their history stays.
func (s *Store) RetireNodes(ctx context.Context, generations map[string]int64, bounds history.Bounds) error {
	names := slices.Sorted(maps.Keys(generations))
	return s.retire(ctx, names, bounds, func(name string, n *storedNode) bool {
		return n.Generation <= generations[name]
	})
}

// RetireSilentNodes marks nodes as deleted, unless they have been heard since a time. Their history stays.
func (s *Store) RetireSilentNodes(ctx context.Context, names []string, before time.Time, bounds history.Bounds) error {
	return s.retire(ctx, names, bounds, func(_ string, n *storedNode) bool {
		return n.lastSeen.Before(before)
	})
}

// RetireNode marks a node as deleted, and returns when it was last heard. Its history stays.
// found is false for a node that is unknown or already deleted.
func (s *Store) RetireNode(ctx context.Context, name string, bounds history.Bounds) (lastSeen time.Time, found bool, _ error) {
	err := s.retire(ctx, []string{name}, bounds, func(_ string, n *storedNode) bool {
		lastSeen = n.lastSeen
		found = true
		return true
	})
	return lastSeen, found, err
}

// retire marks nodes as deleted. It calls shouldRetire with each node's row locked, and skips a node that is deleted
// already or for which shouldRetire returns false.
func (s *Store) retire(ctx context.Context, names []string, bounds history.Bounds, shouldRetire func(name string, n *storedNode) bool) error {
	err := s.writeHistory(ctx, func(tx pgx.Tx, w *writes) error {
		nodes, err := lockNodes(ctx, tx, names, nil)
		if err != nil {
			return err
		}
		for name, n := range nodes {
			n.correctFutureLastSeen(bounds)
			if n.deleted == nil && shouldRetire(name, n) {
				w.retire(name, n, bounds)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("retire nodes: %w", err)
	}
	return nil
}

func (w *writes) retire(name string, n *storedNode, bounds history.Bounds) {
	confirmed := n.confirmed()
	end := latest(time.Now().Truncate(time.Microsecond), confirmed.Add(time.Microsecond))
	silent := bounds.SilentFrom(n.Position, n.Position, confirmed, end)
	w.batch.Queue(`UPDATE nodes SET deleted_at = $2, generation = generation + 1, changed = DEFAULT WHERE name = $1`, name, end)
	w.batch.Queue(`UPDATE history SET ended_at = $2,
			heard_at = CASE kind WHEN 1 THEN $3::timestamptz END, silent_at = CASE kind WHEN 1 THEN $4::timestamptz END
		WHERE ended_at = 'infinity' AND node = $1 AND kind <= $5`,
		name, end, confirmed, orNull(silent), history.Container)
	w.needPartition(end)
	w.notify = true
}

// endRetiredPartsAt moves the end of the parts that a retirement ended to an earlier time, at which a replayed state begins.
func (w *writes) endRetiredPartsAt(name string, retired, end, silent time.Time) {
	w.batch.Queue(`UPDATE history SET ended_at = $3, silent_at = CASE kind WHEN 1 THEN $4::timestamptz END
		WHERE node = $1 AND ended_at = $2 AND kind <= $5`,
		name, retired, end, orNull(silent), history.Container)
	w.needPartition(end)
	w.markOutdated(end, retired)
}
