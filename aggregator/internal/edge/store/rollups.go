package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

// usageKept is how long each node's usage is kept, so that it can be rolled up again. A later rollup reuses the stored sums.
const usageKept = 2 * day

// figureColumns has the column of each of package capacity's figures, in their order.
var figureColumns = [capacity.FigureCount]string{
	"capacity", "allocated", "unknown", "silent", "finished_init", "misaligned",
	"assessed", "usable", "numa_fragments", "stranded", "slivers", "remainders", "scattered", "unhealthy", "closed", "prized",
	"metered", "used", "idle_exclusive",
}

// DueHours returns the hours since oldest whose rollups are missing or outdated, the latest first.
// It leaves out an hour that has only just been corrected, since more corrections are likely to follow.
// Recent hours become due once in each period of length every, and all hours do when the labels change.
// Only the leader calls DueHours.
func (s *Store) DueHours(ctx context.Context, oldest time.Time, every time.Duration, labels []string) (hours []time.Time, err error) {
	var batch pgx.Batch
	// Usage arrives some minutes after it was measured. The query uses the earlier of Postgres's clock and this
	// process's, and allows for a clock that was set back.
	now := time.Now()
	batch.Queue(`WITH clock AS (SELECT least(now(), $4) AS now),
		was AS (SELECT * FROM history_progress, clock WHERE rolled_until NOT BETWEEN now - $2::interval AND now + $2::interval
			OR group_labels <> $3),
		moved AS (UPDATE history_progress SET rolled_until = was.now, group_labels = $3 FROM was)
		INSERT INTO corrections SELECT CASE
			WHEN group_labels = $3 THEN least(rolled_until, now) - interval '7 minutes'
			ELSE greatest($1, (SELECT coalesce(min(started_at), was.now) FROM history))
		END, now FROM was`,
		oldest, every, append([]string{}, labels...), now)
	batch.Queue(`WITH taken AS (DELETE FROM corrections RETURNING *),
		marked AS (SELECT DISTINCT generate_series(date_trunc('hour', greatest(since, $1::timestamptz + interval '1 hour'), 'UTC'),
			least(until, now(), $2), '1 hour') AS hour FROM taken),
		added AS (INSERT INTO due_hours SELECT * FROM marked ON CONFLICT DO NOTHING)
		SELECT hour FROM due_hours WHERE hour NOT IN (SELECT * FROM marked) ORDER BY hour DESC`, oldest, now).
		Query(func(rows pgx.Rows) (err error) {
			hours, err = pgx.CollectRows(rows, pgx.RowTo[time.Time])
			return err
		})
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("find the hours to roll up: %w", err)
	}
	return hours, nil
}

// PendingHours counts the hours of a period whose rollups are due.
func (s *Store) PendingHours(ctx context.Context, since, until time.Time) (count int, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*) FROM (SELECT hour FROM due_hours
		UNION SELECT generate_series(date_trunc('hour', greatest(since, $1), 'UTC'), least(until, now()), '1 hour') FROM corrections) AS due
		WHERE hour >= $1 AND hour < $2`, since, until).Scan(&count)
	if err != nil {
		return 0, fmt.Errorf("count the hours to roll up: %w", err)
	}
	return count, nil
}

// Usage returns what each node measured in an hour.
func (s *Store) Usage(ctx context.Context, hour time.Time) (map[string][]capacity.Usage, error) {
	rows, _ := s.pool.Query(ctx, `SELECT own.node, own.namespace, own.cpus / whole.seconds, own.idle_exclusive / whole.seconds,
			own.memory_bytes / whole.seconds
		FROM usage AS own JOIN usage AS whole USING (hour, node)
		WHERE hour = $1 AND whole.namespace = ''`, hour) // ForEachRow returns the query's error.
	byNode := map[string][]capacity.Usage{}
	node := ""
	u := capacity.Usage{}
	if _, err := pgx.ForEachRow(rows, []any{&node, &u.Namespace, &u.CPUs, &u.IdleExclusive, &u.MemoryBytes}, func() error {
		byNode[node] = append(byNode[node], u)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read usage: %w", err)
	}
	return byNode, nil
}

// SaveRollups replaces the rollups of an hour, which is then no longer due.
func (s *Store) SaveRollups(ctx context.Context, hour time.Time, rows []capacity.Row) error {
	if err := s.makeMonths(ctx, hour, hour); err != nil {
		return err
	}
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		old, _ := tx.Query(ctx, `DELETE FROM rollups WHERE hour = $1
			RETURNING scope, resource, name, metered, used, idle_exclusive`, hour) // ForEachRow returns the query's error.
		usage := map[capacity.Key][3]float64{}
		key := capacity.Key{}
		was := [3]float64{}
		_, err := pgx.ForEachRow(old, []any{&key.Scope, &key.Resource, &key.Name, &was[0], &was[1], &was[2]}, func() error {
			usage[key] = was
			return nil
		})
		if err != nil {
			return err
		}
		// Once the nodes' own usage is gone, the old rollups are the only record of it.
		usageIsGone := time.Since(hour) > usageKept
		for i, row := range rows {
			if usageIsGone && row.Figures[capacity.Metered] == 0 {
				was := usage[row.Key]
				copy(rows[i].Figures[capacity.Metered:], was[:])
			}
		}
		if err := copyRollups(ctx, tx, rows); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `DELETE FROM due_hours WHERE hour = $1`, hour)
		return err
	})
	s.rollupMonths.noteFailure(err)
	if err != nil {
		return fmt.Errorf("save the rollups of %s: %w", hour.UTC().Format(time.RFC3339), err)
	}
	return nil
}

func (s *Store) makeMonths(ctx context.Context, first, last time.Time) error {
	var months []time.Time
	firstMonth := time.Date(first.UTC().Year(), first.UTC().Month(), 1, 0, 0, 0, 0, time.UTC)
	for month := firstMonth; !month.After(last); month = month.AddDate(0, 1, 0) {
		months = append(months, month)
	}
	return s.rollupMonths.create(ctx, s.pool, s.rollupMonths.missing(months))
}

// keyText makes a name from a node fit an index, and keeps different names different.
// One name that Postgres refused would lose that hour's rollups for the whole fleet.
func keyText(name string) string {
	const longest = 800
	if len(name) <= longest && !strings.Contains(name, "\x00") {
		return name
	}
	prefix := strings.ToValidUTF8(name[:min(len(name), longest/4)], "")
	return fmt.Sprintf("%s...%016x", replaceNUL(prefix), xxhash.Sum64String(name))
}

func copyRollups(ctx context.Context, tx pgx.Tx, rows []capacity.Row) error {
	columns := append([]string{"hour", "scope", "resource", "name", "seconds", "peak"}, figureColumns[:]...)
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"rollups"}, columns, pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) {
		row := &rows[i]
		values := make([]any, 0, len(columns))
		values = append(values, row.Start, row.Scope, keyText(row.Resource), keyText(row.Name), float32(row.Seconds), float32(row.Peak))
		for _, figure := range row.Figures {
			values = append(values, float32(figure))
		}
		return values, nil
	}))
	return err
}

// ImportRollups stores ready-made rollups, in order of time, for a history that has never been rolled up.
// The hours after the last row stay due.
func (s *Store) ImportRollups(ctx context.Context, rows []capacity.Row, labels []string) error {
	last := rows[len(rows)-1].Start
	if err := s.makeMonths(ctx, rows[0].Start, last); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		var batch pgx.Batch
		batch.Queue(`UPDATE corrections SET since = $1`, last.Add(time.Hour))
		batch.Queue(`UPDATE history_progress SET group_labels = $1`, append([]string{}, labels...))
		return errors.Join(copyRollups(ctx, tx, rows), tx.SendBatch(ctx, &batch).Close())
	})
}

const rollupsOf = ` FROM rollups WHERE scope = $1 AND hour >= $2 AND hour < $3
	AND ($4::text[] IS NULL OR resource = ANY ($4)) AND ($5::text[] IS NULL OR name = ANY ($5))`

// Rollups returns a row for each key and step, in order, up to q.Limit. A row's figures are means over its seconds.
func (s *Store) Rollups(ctx context.Context, q capacity.Query) ([]capacity.Row, error) {
	var sums []string
	for _, figure := range q.Figures {
		// A figure that was not taken in some hour is 0 there, as is its flag.
		sums = append(sums, "sum("+figureColumns[figure]+"::float8 * seconds)")
	}
	percentile := "0"
	if q.Percentile {
		percentile = "percentile_disc(0.95) WITHIN GROUP (ORDER BY allocated)"
	}
	rows, _ := s.pool.Query(ctx, `SELECT resource, name, date_bin($6, hour, $2), sum(seconds::float8), max(peak), `+
		percentile+`, `+strings.Join(sums, ", ")+
		rollupsOf+` GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT $7`,
		pgx.QueryExecModeDescribeExec,
		q.Scope, q.Since, q.Until, q.Resources, q.Names, q.Step, q.Limit) // ForEachRow returns the query's error.
	var found []capacity.Row
	row := capacity.Row{Key: capacity.Key{Scope: q.Scope}}
	targets := []any{&row.Resource, &row.Name, &row.Start, &row.Seconds, &row.Peak, &row.P95}
	for _, figure := range q.Figures {
		targets = append(targets, &row.Figures[figure])
	}
	if _, err := pgx.ForEachRow(rows, targets, func() error {
		row.Figures.Scale(1 / row.Seconds)
		found = append(found, row)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read rollups: %w", err)
	}
	return found, nil
}

// CountSeries estimates how many keys a query has, from its latest hour.
func (s *Store) CountSeries(ctx context.Context, q capacity.Query) (count int, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*)`+rollupsOf+` AND hour = (SELECT max(hour) FROM rollups WHERE hour >= $2 AND hour < $3)`,
		pgx.QueryExecModeDescribeExec, q.Scope, q.Since, q.Until, q.Resources, q.Names).Scan(&count)
	if err != nil {
		return 0, fmt.Errorf("read rollups: %w", err)
	}
	return count, nil
}
