package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// neighbour is a stored state that comes just before or just after a state that arrived late.
type neighbour struct {
	Position          model.Position
	digest            int64
	start, end, heard time.Time
}

// neighbours returns the node's states at or before a position, and after it. Either may be nil.
func neighbours(ctx context.Context, tx pgx.Tx, node string, at model.Position) (before, after *neighbour, _ error) {
	const states = `SELECT epoch, sequence, digest, started_at, nullif(ended_at, 'infinity'), heard_at
		FROM history WHERE node = $1 AND kind = 1 AND (epoch, sequence) `
	rows, _ := tx.Query(ctx, `(`+states+`<= ($2, $3) ORDER BY started_at DESC LIMIT 1)
		UNION ALL (`+states+`> ($2, $3) ORDER BY started_at LIMIT 1)`,
		node, at.Epoch, at.Sequence) // ForEachRow returns the query's error.
	var n neighbour
	var end, heard *time.Time
	_, err := pgx.ForEachRow(rows, []any{&n.Position.Epoch, &n.Position.Sequence, &n.digest, &n.start, &end, &heard}, func() error {
		n.end = orZero(end)
		n.heard = orZero(heard)
		if at.Before(n.Position) {
			after = new(n)
		} else {
			before = new(n)
		}
		return nil
	})
	return before, after, err
}

// insertLate puts a state that arrived late into history, between its neighbours by position.
// The state starts as near to its own time as those neighbours allow.
func (w *writes) insertLate(ctx context.Context, tx pgx.Tx, e *history.Entry, bounds history.Bounds) error {
	before, after, err := neighbours(ctx, tx, e.Name, e.Position)
	if err != nil {
		return err
	}
	alreadyStored := before != nil && before.Position == e.Position
	if after == nil || alreadyStored {
		return nil
	}
	notBefore := bounds.Oldest
	end := after.start
	if before != nil && before.heard.After(notBefore) {
		notBefore = before.heard.Add(time.Microsecond)
	}
	start := latest(notBefore, earliest(e.Since, end.Add(-time.Microsecond)))
	shortensBefore := before != nil && before.end.After(start)
	if shortensBefore {
		// The earlier state ends before the next one starts if the node was deleted in between.
		end = before.end
		w.markOutdated(before.heard, end)
	}
	if !start.Before(end) {
		return nil
	}
	stored, err := readIntervals(ctx, tx, `node = $1 AND kind BETWEEN 2 AND 4 AND ended_at >= $2 AND started_at <= $3`, e.Name, start, end)
	if err != nil {
		return err
	}
	for _, old := range stored {
		w.batch.Queue(`DELETE FROM history WHERE node = $1 AND digest = $2 AND started_at = $3 AND ended_at = $4`,
			e.Name, old.Digest, old.Start, endOf(old))
	}
	for _, in := range overlay(stored, e, start, end) {
		w.insert(in, e.Position, time.Time{})
	}
	if shortensBefore {
		silent := bounds.SilentFrom(before.Position, e.Position, before.heard, start)
		w.batch.Queue(`UPDATE history SET ended_at = $5, silent_at = $6 WHERE node = $1 AND digest = $2 AND started_at = $3 AND ended_at = $4`,
			e.Name, before.digest, before.start, before.end, start, orNull(silent))
	}
	w.insert(&history.Interval{
		Node:   e.Name,
		Part:   e.Parts[0],
		Start:  start,
		End:    end,
		Silent: bounds.SilentFrom(e.Position, after.Position, start, end),
	}, e.Position, start)
	w.needPartition(start)
	w.markOutdated(start, end)
	return nil
}

func endOf(in *history.Interval) any {
	if in.End.IsZero() {
		return infinity
	}
	return in.End
}

// overlay returns the intervals that replace the stored ones, so that the entry's parts are the only ones from start to end.
// The entry's first part, its State, is left to the caller.
func overlay(stored []*history.Interval, e *history.Entry, start, end time.Time) (result []*history.Interval) {
	added := map[int64]*history.Interval{}
	for _, part := range e.Parts[1:] {
		added[part.Digest] = &history.Interval{Node: e.Name, Part: part, Start: start, End: end}
		result = append(result, added[part.Digest])
	}
	for _, old := range stored {
		startsEarlier := old.Start.Before(start)
		endsLater := old.End.IsZero() || old.End.After(end)
		same := added[old.Digest]
		if same != nil {
			// The entry has this part too, so the two intervals become one.
			if startsEarlier {
				same.Start = old.Start
			}
			if endsLater {
				same.End = old.End
			}
			continue
		}
		if startsEarlier {
			earlier := *old
			earlier.End = start
			result = append(result, &earlier)
		}
		if endsLater {
			later := *old
			later.Start = end
			result = append(result, &later)
		}
	}
	return result
}
