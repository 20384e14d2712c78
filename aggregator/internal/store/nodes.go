package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/fleet"
)

// The WHERE admits a later state or an exact repeat. A repeat keeps the stored
// snapshot value, so that Postgres does not write its bytes again.
const saveSnapshot = `
	INSERT INTO nodes AS stored (name, epoch, sequence, generation, snapshot, observed_at, last_seen)
	VALUES ($1, $2, $3, 1, coalesce($4, ''::bytea), $5, $6)
	ON CONFLICT (name) DO UPDATE SET
		epoch = $2,
		sequence = $3,
		generation = stored.generation + CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) OR stored.deleted_at IS NOT NULL THEN 1 ELSE 0 END,
		changed = CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) OR stored.deleted_at IS NOT NULL THEN excluded.changed ELSE stored.changed END,
		deleted_at = NULL,
		snapshot = CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) THEN excluded.snapshot ELSE stored.snapshot END,
		observed_at = CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) THEN $5 ELSE stored.observed_at END,
		last_seen = $6
	WHERE (stored.epoch, stored.sequence) < ($2, $3)
		OR (stored.epoch, stored.sequence, stored.snapshot) = ($2, $3, excluded.snapshot)
	RETURNING generation`

// SaveSnapshot commits a node's state if its position is later than the stored
// one. A repeat only refreshes LastSeen. An older state, or another at the same
// position, changes nothing. n.Generation is ignored.
func (s *Store) SaveSnapshot(ctx context.Context, n fleet.Record) (fleet.Receipt, error) {
	r := fleet.Receipt{Current: true, Position: n.Position}
	err := s.pool.QueryRow(ctx, saveSnapshot,
		n.Name, n.Position.Epoch, n.Position.Sequence, n.Snapshot, n.ObservedAt, n.LastSeen).Scan(&r.Generation)
	if errors.Is(err, pgx.ErrNoRows) {
		// Positions only rise, so a state that lost cannot be current by now.
		r.Current = false
		err = s.pool.QueryRow(ctx, `SELECT epoch, sequence, generation FROM nodes WHERE name = $1`, n.Name).
			Scan(&r.Position.Epoch, &r.Position.Sequence, &r.Generation)
	}
	if err != nil {
		return fleet.Receipt{}, fmt.Errorf("save node %q: %w", n.Name, err)
	}
	return r, nil
}

// Heartbeat sets a node's LastSeen if at is its stored position.
func (s *Store) Heartbeat(ctx context.Context, name string, at fleet.Position, seen time.Time) (fleet.Receipt, error) {
	var r fleet.Receipt
	err := s.pool.QueryRow(ctx, `
		UPDATE nodes SET last_seen = CASE WHEN (epoch, sequence) = ($2, $3) THEN $4 ELSE last_seen END
		WHERE name = $1
		RETURNING epoch, sequence, generation`,
		name, at.Epoch, at.Sequence, seen).Scan(&r.Position.Epoch, &r.Position.Sequence, &r.Generation)
	if errors.Is(err, pgx.ErrNoRows) {
		return fleet.Receipt{}, nil
	}
	if err != nil {
		return fleet.Receipt{}, fmt.Errorf("record heartbeat of node %q: %w", name, err)
	}
	r.Current = r.Position == at
	return r, nil
}

// RetireNodes marks nodes as deleted, unless they have reported since the generations given. Their last states stay.
func (s *Store) RetireNodes(ctx context.Context, generations map[string]int64) error {
	var batch pgx.Batch
	for _, name := range slices.Sorted(maps.Keys(generations)) {
		batch.Queue(`UPDATE nodes SET deleted_at = now(), generation = generation + 1, changed = DEFAULT
			WHERE name = $1 AND generation <= $2 AND deleted_at IS NULL`, name, generations[name])
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("retire deleted nodes: %w", err)
	}
	return nil
}
