package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// changedSince is true of the rows that the snapshot in $1 could not see.
const changedSince = `changed >= pg_snapshot_xmin($1::text::pg_snapshot) AND changed < pg_snapshot_xmax(pg_current_snapshot())
	AND NOT pg_visible_in_snapshot(changed, $1::text::pg_snapshot)`

// Changes reads what was committed after a cursor, as of one moment. With a zero cursor it reads everything.
// It passes each changed node to nodes.Wants without its snapshot, and each wanted node to nodes.Take with it.
// It fails with model.ErrReplaced if the database may lack commits that the cursor has seen.
func (s *Store) Changes(ctx context.Context, after model.Cursor, nodes model.NodeTaker) (c model.Changes, err error) {
	c.Whole = after.Snapshot == ""
	err = pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		var identity *int64
		err := tx.QueryRow(ctx, `SELECT (`+selectIdentity+`), pg_current_snapshot()::text`).Scan(&identity, &c.Cursor.Snapshot)
		if err != nil {
			return err
		}
		if identity == nil {
			return errors.New("the database is being restored")
		}
		c.Cursor.Database = *identity
		if after.Database != 0 && after.Database != c.Cursor.Database {
			s.historyDays.known.Clear()
			s.rollupMonths.known.Clear()
			return model.ErrReplaced
		}
		if c.Cursor == after {
			return nil
		}
		return readChanges(ctx, tx, after.Snapshot, &c, nodes)
	})
	if err != nil {
		return c, fmt.Errorf("read what has changed: %w", err)
	}
	if c.Whole || len(c.Generations) > 0 {
		c.Generations[model.DatabaseScope] = c.Cursor.Database
	}
	return c, nil
}

func readChanges(ctx context.Context, tx pgx.Tx, cursor string, c *model.Changes, nodes model.NodeTaker) error {
	var batch pgx.Batch
	// queue reads the changed rows or, without a cursor, the rows that match wholeFilter.
	queue := func(query, wholeFilter string, read func(pgx.Rows) error) {
		if c.Whole {
			batch.Queue(query + ` WHERE ` + wholeFilter).Query(read)
		} else {
			batch.Queue(query+` WHERE `+changedSince, cursor).Query(read)
		}
	}
	var wanted []string
	var n model.Record
	queue(`SELECT name, generation, last_seen, deleted_at IS NOT NULL FROM nodes`, `true`, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&n.Name, &n.Generation, &n.LastSeen, &n.Deleted}, func() error {
			switch {
			case !nodes.Wants(n):
			case n.Deleted:
				nodes.Take(n, nil, nil)
			default:
				wanted = append(wanted, n.Name)
			}
			return nil
		})
		return err
	})
	batch.Queue(`SELECT count(*) FROM definitions`).QueryRow(func(row pgx.Row) error { return row.Scan(&c.Definitions) })
	queueGenerations(&batch, cursor, c)
	queue(selectGrants, `true`, func(rows pgx.Rows) (err error) {
		c.Grants, err = pgx.CollectRows(rows, scanGrant)
		return err
	})
	const selectHolds = `SELECT serial, id, CASE WHEN ended_at IS NULL THEN plan END, done, lost_places FROM holds`
	queue(selectHolds, `ended_at IS NULL`, func(rows pgx.Rows) (err error) {
		c.Holds, err = pgx.CollectRows(rows, scanChangedHold)
		return err
	})
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil || wanted == nil {
		return err
	}
	return readNodes(ctx, tx, wanted, nodes)
}
