package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// rollupDelay is how old a written time can be while its hour is still sure to be rolled up later.
// A write of an older time must mark the rollups as outdated.
const rollupDelay = time.Minute

const openDigests = `SELECT node, array_agg(digest) FROM history_open WHERE node = ANY ($1) AND kind BETWEEN $2 AND $3 GROUP BY node`

func forEachNodeDigests(take func(node string, digests []int64)) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var node string
		var digests []int64
		_, err := pgx.ForEachRow(rows, []any{&node, &digests}, func() error {
			take(node, slices.Clone(digests))
			return nil
		})
		return err
	}
}

// writes gathers one transaction's changes, so that each table gets few statements.
type writes struct {
	batch    pgx.Batch
	touched  touches
	closed   closings
	inserted [][]any
	// days are the days on which an interval ends. Each needs a partition of history.
	days []time.Time
	// since and until span the times whose rollups are outdated.
	since, until time.Time
	notify       bool
}

// touches has the columns of one UPDATE that refreshes last-seen times. back is true for a node that was stale.
type touches struct {
	names []string
	seen  []time.Time
	back  []bool
}

func (t *touches) add(name string, seen time.Time, back bool) {
	t.names = append(t.names, name)
	t.seen = append(t.seen, seen)
	t.back = append(t.back, back)
}

// closings has the columns of one UPDATE that ends open intervals.
type closings struct {
	nodes                []string
	digests              []int64
	ended, heard, silent []*time.Time
}

// stateEnd has the time at which a state was last confirmed, and the time from which its exporter was silent, if it was.
type stateEnd struct{ heard, silent time.Time }

// markOutdated widens the period whose rollups must be computed again.
func (w *writes) markOutdated(since, until time.Time) {
	if w.since.IsZero() || since.Before(w.since) {
		w.since = since
	}
	if until.After(w.until) {
		w.until = until
	}
}

// needPartition notes that an interval ends at t, so the partition for that day must exist.
func (w *writes) needPartition(t time.Time) {
	midnight := t.UTC().Truncate(day)
	if !slices.Contains(w.days, midnight) {
		w.days = append(w.days, midnight)
	}
}

// setOpenParts makes parts the node's open intervals from a time on. It ends the open intervals that parts
// lacks, and starts an interval for each part that is new.
func (w *writes) setOpenParts(node string, open []int64, parts []history.Part, at time.Time, last stateEnd, position model.Position) {
	wanted := make(map[int64]bool, len(parts))
	for _, part := range parts {
		wanted[part.Digest] = true
	}
	for _, digest := range open {
		if !wanted[digest] {
			c := &w.closed
			c.nodes = append(c.nodes, node)
			c.digests = append(c.digests, digest)
			c.ended = append(c.ended, &at)
			c.heard = append(c.heard, orNull(last.heard))
			c.silent = append(c.silent, orNull(last.silent))
			w.needPartition(at)
		}
		delete(wanted, digest)
	}
	for _, part := range parts {
		if wanted[part.Digest] {
			w.insert(&history.Interval{Node: node, Part: part, Start: at}, position, time.Time{})
		}
	}
}

var historyColumns = []string{
	"node", "kind", "digest", "body", "started_at", "ended_at", "epoch", "sequence", "heard_at", "silent_at",
	"namespace", "pod", "cpus", "numa_nodes", "devices", "millicpus", "memory_bytes",
}

// replaceNUL makes a name from an exporter storable, since Postgres refuses a NUL in text.
func replaceNUL(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }

func (w *writes) insert(in *history.Interval, position model.Position, heard time.Time) {
	row := make([]any, len(historyColumns))
	copy(row, []any{in.Node, int16(in.Kind), in.Digest, in.Body, in.Start, infinity})
	if !in.End.IsZero() {
		row[5] = in.End
		w.needPartition(in.End)
	}
	if in.Kind == history.State {
		copy(row[6:], []any{position.Epoch, position.Sequence, orNull(heard), orNull(in.Silent)})
	}
	o := in.Owner
	if o != nil {
		var devices []string
		for _, id := range o.Devices {
			devices = append(devices, replaceNUL(id))
		}
		copy(row[10:], []any{replaceNUL(o.Namespace), replaceNUL(o.Name), o.CPUs, o.NUMANodes, devices, o.MilliCPUs, o.MemoryBytes})
	}
	w.inserted = append(w.inserted, row)
}

// addUsage adds a report's measured usage to each of the hours that its period overlaps.
func (w *writes) addUsage(e *history.Entry) {
	names := []string{""}
	cpus := []float64{0}
	idle := []float64{0}
	memory := []float64{0}
	for _, usage := range e.Usage.Namespaces {
		names = append(names, replaceNUL(usage.Namespace))
		cpus = append(cpus, usage.CPUs)
		idle = append(idle, usage.IdleExclusiveCPUs)
		memory = append(memory, float64(usage.MemoryBytes))
	}
	for start := e.LastSeen.Add(-e.Usage.Period); start.Before(e.LastSeen); {
		hour := start.Truncate(time.Hour)
		end := earliest(hour.Add(time.Hour), e.LastSeen)
		w.batch.Queue(`INSERT INTO usage AS stored
			SELECT $1, $2, namespace, $3::float8, sum(cpus) * $3, sum(idle) * $3, sum(memory) * $3
			FROM unnest($4::text[], $5::float8[], $6::float8[], $7::float8[]) AS new (namespace, cpus, idle, memory) GROUP BY namespace
			ON CONFLICT (hour, node, namespace) DO UPDATE SET seconds = stored.seconds + $3, cpus = stored.cpus + excluded.cpus,
				idle_exclusive = stored.idle_exclusive + excluded.idle_exclusive, memory_bytes = stored.memory_bytes + excluded.memory_bytes`,
			hour, e.Name, end.Sub(start).Seconds(), names, cpus, idle, memory)
		if time.Since(end) > rollupDelay {
			w.markOutdated(start, end)
		}
		start = end
	}
}

// writeHistory runs gather in a transaction and commits the writes that it queued, with at most one notification.
// If a partition is missing, writeHistory rolls back, creates the partition and runs gather again.
func (s *Store) writeHistory(ctx context.Context, gather func(pgx.Tx, *writes) error) error {
	for {
		w := &writes{}
		var missing []time.Time
		err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			if err := gather(tx, w); err != nil {
				return err
			}
			missing = s.historyDays.missing(w.days)
			if missing != nil {
				return errNoPartition
			}
			return w.send(ctx, tx, s.id)
		})
		if missing == nil {
			s.historyDays.noteFailure(err)
			return err
		}
		if err := s.historyDays.create(ctx, s.pool, missing); err != nil {
			return err
		}
	}
}

func (w *writes) send(ctx context.Context, tx pgx.Tx, sender string) error {
	t := w.touched
	if t.names != nil {
		w.batch.Queue(`UPDATE nodes SET last_seen = seen, changed = CASE WHEN back THEN pg_current_xact_id() ELSE changed END
			FROM unnest($1::text[], $2::timestamptz[], $3::boolean[]) AS heard (node, seen, back) WHERE name = node AND name = ANY ($1)`,
			t.names, t.seen, t.back)
	}
	c := w.closed
	if c.nodes != nil {
		w.batch.Queue(`UPDATE history SET ended_at = closed.at,
				heard_at = CASE kind WHEN 1 THEN heard END, silent_at = CASE kind WHEN 1 THEN silent END
			FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[])
				AS closed (node, digest, at, heard, silent)
			WHERE ended_at = 'infinity' AND history.node = ANY ($1) AND history.node = closed.node AND history.digest = closed.digest`,
			c.nodes, c.digests, c.ended, c.heard, c.silent)
	}
	if !w.since.IsZero() {
		w.batch.Queue(`INSERT INTO corrections VALUES ($1, $2)`, w.since, w.until)
	}
	if w.notify || slices.Contains(w.touched.back, true) {
		w.batch.Queue(notifyOthers, sender)
	}
	if err := tx.SendBatch(ctx, &w.batch).Close(); err != nil || w.inserted == nil {
		return err
	}
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"history"}, historyColumns, pgx.CopyFromRows(w.inserted))
	return err
}
