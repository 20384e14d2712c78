package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	day = 24 * time.Hour
	// partitionsLock is the advisory lock's key: "headpart" in ASCII.
	partitionsLock = 0x6865616470617274
)

var (
	infinity       = pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}
	errNoPartition = errors.New("a partition is missing")
)

// partitions creates one table's partitions as they are needed, and drops the old ones.
type partitions struct {
	table string
	// layout names a partition by its start, and next gives its end.
	layout string
	next   func(time.Time) time.Time
	// known has the start, in Unix seconds, of each partition that is known to exist.
	known sync.Map
	// afterDrop, if set, is a statement that records a drop. It takes the end of the dropped partition.
	afterDrop string
}

func (p *partitions) missing(starts []time.Time) (missing []time.Time) {
	for _, start := range starts {
		if _, known := p.known.Load(start.Unix()); !known {
			missing = append(missing, start)
		}
	}
	return missing
}

// noteFailure forgets which partitions exist if a row found none, as can happen after a restore.
func (p *partitions) noteFailure(err error) {
	if hasSQLState(err, checkViolation) {
		p.known.Clear()
	}
}

// create makes each partition as a separate table and then attaches it, which blocks no reader or writer.
func (p *partitions) create(ctx context.Context, pool *pgxpool.Pool, starts []time.Time) error {
	for _, start := range starts {
		name := p.table + "_" + start.Format(p.layout)
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			var exists bool
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, partitionsLock); err != nil {
				return err
			}
			const tableExists = `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1)`
			if err := tx.QueryRow(ctx, tableExists, name).Scan(&exists); err != nil || exists {
				return err
			}
			_, err := tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE %s (LIKE %s); ALTER TABLE %[2]s ATTACH PARTITION %[1]s FOR VALUES FROM ('%[3]s') TO ('%[4]s')`,
				name, p.table, start.Format(time.RFC3339), p.next(start).Format(time.RFC3339)))
			return err
		})
		if err != nil {
			return fmt.Errorf("make partition %s: %w", name, err)
		}
		p.known.Store(start.Unix(), true)
	}
	return nil
}

func (p *partitions) drop(ctx context.Context, pool *pgxpool.Pool, name string, end time.Time) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '200ms'; DROP TABLE IF EXISTS `+pgx.Identifier{name}.Sanitize())
		if err != nil || p.afterDrop == "" {
			return err
		}
		_, err = tx.Exec(ctx, p.afterDrop, end)
		return err
	})
}

// dropBefore drops the partitions that end by oldest. If the table is busy, it leaves the rest for the next call.
func (p *partitions) dropBefore(ctx context.Context, pool *pgxpool.Pool, oldest time.Time) error {
	const listPartitions = `SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = $1::regclass`
	rows, _ := pool.Query(ctx, listPartitions, p.table) // CollectRows returns the query's error.
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		start, parseErr := time.Parse(p.table+"_"+p.layout, name)
		if parseErr != nil || p.next(start).After(oldest) {
			continue
		}
		p.known.Delete(start.Unix())
		dropErr := p.drop(ctx, pool, name, p.next(start))
		if hasSQLState(dropErr, lockNotAvailable) {
			break
		}
		err = errors.Join(err, dropErr)
	}
	return err
}
