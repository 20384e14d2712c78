package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// generationsLock is the key of an advisory lock: "headgens" in ASCII. Taking a hold takes the lock shared, and
// pruning takes it exclusively, so the generation of model.FloorScope cannot change while a hold is being taken.
const generationsLock = 0x6865616467656e73

// advanceGenerations adds one to the generation of each scope. It fails with
// model.ErrRaced unless every scope is at the generation that was seen.
func advanceGenerations(ctx context.Context, tx pgx.Tx, scopes []string, seen func(scope string) int64) error {
	generations := make([]int64, len(scopes))
	for i, scope := range scopes {
		generations[i] = seen(scope)
	}
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared($1)`, generationsLock); err != nil {
		return err
	}
	// Scopes are in order, so two holds cannot deadlock.
	tag, err := tx.Exec(ctx, `
		INSERT INTO generations AS stored (scope, generation)
		SELECT seen.scope, seen.generation + 1
		FROM unnest($1::text[], $2::bigint[]) AS seen (scope, generation)
		WHERE seen.generation = coalesce(
			(SELECT generation FROM generations WHERE scope = seen.scope),
			(SELECT generation FROM generations WHERE scope = $3))
		ORDER BY seen.scope COLLATE "C"
		ON CONFLICT (scope) DO UPDATE SET generation = excluded.generation, changed = excluded.changed
		WHERE stored.generation = excluded.generation - 1`, scopes, generations, model.FloorScope)
	if err != nil {
		return err
	}
	if tag.RowsAffected() < int64(len(scopes)) {
		return model.ErrRaced
	}
	return nil
}

// queuePruneGenerations deletes the rows of all scopes but the nodes of the holds that are
// still kept. It raises the floor above every deleted row, so no scope ever has the same
// generation twice and outdated advice still loses its race. While a hold is being taken
// it does nothing, since waiting for the lock would stall the holds behind that one.
func queuePruneGenerations(batch *pgx.Batch) {
	batch.Queue(`
		WITH pruned AS (
			DELETE FROM generations
			WHERE (SELECT pg_try_advisory_xact_lock($1))
				AND scope <> $2
				AND scope NOT IN (SELECT DISTINCT $3 || node FROM holds, unnest(nodes) AS node)
			RETURNING generation
		)
		UPDATE generations SET changed = DEFAULT, generation = greatest(generation, (SELECT max(generation) FROM pruned)) + 1
		WHERE scope = $2 AND EXISTS (SELECT FROM pruned)`, generationsLock, model.FloorScope, model.NodeScope(""))
}

// queueGenerations reads the generations that have changed since a cursor. It reads all of
// them when the floor has changed, since a row that was pruned leaves no other trace.
func queueGenerations(batch *pgx.Batch, cursor string, c *model.Changes) {
	c.Generations = map[string]int64{}
	read := func(rows pgx.Rows) error {
		var scope string
		var generation int64
		_, err := pgx.ForEachRow(rows, []any{&scope, &generation}, func() error {
			c.Generations[scope] = generation
			return nil
		})
		return err
	}
	const all = `SELECT scope, generation FROM generations`
	if c.Whole {
		batch.Queue(all).Query(read)
		return
	}
	batch.Queue(all+` WHERE `+changedSince, cursor).Query(read)
	batch.Queue(all+` WHERE EXISTS (SELECT FROM generations WHERE scope = $2 AND `+changedSince+`)`, cursor, model.FloorScope).Query(read)
}
