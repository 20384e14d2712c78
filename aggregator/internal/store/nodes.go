package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Position orders one node's states: by epoch, then by sequence.
type Position struct{ Epoch, Sequence int64 }

// Node is a node's current state. Times are kept to the microsecond.
type Node struct {
	Name     string
	Position Position
	// Generation starts at 1 and rises each time the state is replaced.
	Generation int64
	// Snapshot is compared byte for byte, so it must be encoded deterministically.
	Snapshot []byte
	// ObservedAt is by the node's clock and LastSeen by the aggregator's.
	ObservedAt, LastSeen time.Time
}

// Receipt says what the store holds after a report.
type Receipt struct {
	// Current is set when the reported state is the stored one.
	Current bool
	// Position and Generation are the stored state's, and zero for an unknown node.
	Position   Position
	Generation int64
}

// The WHERE admits a later state or an exact repeat. A repeat keeps the stored
// snapshot value, so that Postgres does not write its bytes again.
const saveSnapshot = `
	INSERT INTO nodes AS stored (name, epoch, sequence, generation, snapshot, observed_at, last_seen)
	VALUES ($1, $2, $3, 1, coalesce($4, ''::bytea), $5, $6)
	ON CONFLICT (name) DO UPDATE SET
		epoch = $2,
		sequence = $3,
		generation = stored.generation + CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) THEN 1 ELSE 0 END,
		snapshot = CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) THEN excluded.snapshot ELSE stored.snapshot END,
		observed_at = CASE WHEN (stored.epoch, stored.sequence) < ($2, $3) THEN $5 ELSE stored.observed_at END,
		last_seen = $6
	WHERE (stored.epoch, stored.sequence) < ($2, $3)
		OR (stored.epoch, stored.sequence, stored.snapshot) = ($2, $3, excluded.snapshot)
	RETURNING generation`

// SaveSnapshot commits a node's state if its position is later than the stored
// one. A repeat only refreshes LastSeen. An older state, or another at the same
// position, changes nothing. n.Generation is ignored.
func (s *Store) SaveSnapshot(ctx context.Context, n Node) (Receipt, error) {
	r := Receipt{Current: true, Position: n.Position}
	err := s.pool.QueryRow(ctx, saveSnapshot,
		n.Name, n.Position.Epoch, n.Position.Sequence, n.Snapshot, n.ObservedAt, n.LastSeen).Scan(&r.Generation)
	if errors.Is(err, pgx.ErrNoRows) {
		// Positions only rise, so a state that lost cannot be current by now.
		r.Current = false
		err = s.pool.QueryRow(ctx, `SELECT epoch, sequence, generation FROM nodes WHERE name = $1`, n.Name).
			Scan(&r.Position.Epoch, &r.Position.Sequence, &r.Generation)
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("save node %q: %w", n.Name, err)
	}
	return r, nil
}

// Heartbeat sets a node's LastSeen if at is its stored position.
func (s *Store) Heartbeat(ctx context.Context, name string, at Position, seen time.Time) (Receipt, error) {
	var r Receipt
	err := s.pool.QueryRow(ctx, `
		UPDATE nodes SET last_seen = CASE WHEN (epoch, sequence) = ($2, $3) THEN $4 ELSE last_seen END
		WHERE name = $1
		RETURNING epoch, sequence, generation`,
		name, at.Epoch, at.Sequence, seen).Scan(&r.Position.Epoch, &r.Position.Sequence, &r.Generation)
	if errors.Is(err, pgx.ErrNoRows) {
		return Receipt{}, nil
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("record heartbeat of node %q: %w", name, err)
	}
	r.Current = r.Position == at
	return r, nil
}

// LoadNodes streams every node, as of one moment and in no set order. It stops
// at the first error from each, which may keep the nodes that it is given.
func (s *Store) LoadNodes(ctx context.Context, each func(Node) error) error {
	rows, err := s.pool.Query(ctx, `SELECT name, epoch, sequence, generation, snapshot, observed_at, last_seen FROM nodes`)
	if err != nil {
		return fmt.Errorf("load nodes: %w", err)
	}
	var n Node
	columns := []any{&n.Name, &n.Position.Epoch, &n.Position.Sequence, &n.Generation, &n.Snapshot, &n.ObservedAt, &n.LastSeen}
	if _, err := pgx.ForEachRow(rows, columns, func() error { return each(n) }); err != nil {
		return fmt.Errorf("load nodes: %w", err)
	}
	return nil
}
