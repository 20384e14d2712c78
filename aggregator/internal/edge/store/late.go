package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// neighbour is a stored state beside a late one.
type neighbour struct {
	Position          model.Position
	digest            int64
	start, end, heard time.Time
}

// neighbours returns the node's states at or before a position, and after it. Either may be nil.
func neighbours(ctx context.Context, tx pgx.Tx, node string, at model.Position) (before, after *neighbour, _ error) {
	const states = `SELECT epoch, sequence, digest, started_at, nullif(ended_at, 'infinity'), heard_at FROM history WHERE node = $1 AND kind = 1 AND (epoch, sequence) `
	rows, _ := tx.Query(ctx, `(`+states+`<= ($2, $3) ORDER BY started_at DESC LIMIT 1) UNION ALL (`+states+`> ($2, $3) ORDER BY started_at LIMIT 1)`,
		node, at.Epoch, at.Sequence) // ForEachRow has its error.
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

// insertLate puts a state between its neighbours by position, as near to its own time as those allow.
func (w *writes) insertLate(ctx context.Context, tx pgx.Tx, e *history.Entry, bounds history.Bounds) error {
	before, after, err := neighbours(ctx, tx, e.Name, e.Position)
	if err != nil || after == nil || before != nil && before.Position == e.Position {
		return err
	}
	earliest := bounds.Oldest
	end := after.start
	if before != nil && before.heard.After(earliest) {
		earliest = before.heard.Add(time.Microsecond)
	}
	start := slices.MaxFunc([]time.Time{earliest, slices.MinFunc([]time.Time{e.Since, end.Add(-time.Microsecond)}, time.Time.Compare)}, time.Time.Compare)
	if before != nil && before.end.After(start) {
		end = before.end // It is earlier than the next state if the node was deleted in between.
		w.correct(before.heard, end)
	}
	if !start.Before(end) {
		return nil
	}
	stored, err := readIntervals(ctx, tx, `node = $1 AND kind BETWEEN 2 AND 4 AND ended_at >= $2 AND started_at <= $3`, e.Name, start, end)
	if err != nil {
		return err
	}
	for _, old := range stored {
		w.batch.Queue(`DELETE FROM history WHERE node = $1 AND digest = $2 AND started_at = $3 AND ended_at = $4`, e.Name, old.Digest, old.Start, endOf(old))
	}
	for _, in := range overlay(stored, e, start, end) {
		w.insert(in, e.Position, time.Time{})
	}
	if before != nil && before.end.After(start) {
		w.batch.Queue(`UPDATE history SET ended_at = $5, silent_at = $6 WHERE node = $1 AND digest = $2 AND started_at = $3 AND ended_at = $4`,
			e.Name, before.digest, before.start, before.end, start, orNull(bounds.SilentFrom(before.Position, e.Position, before.heard, start)))
	}
	w.insert(&history.Interval{
		Node:   e.Name,
		Part:   e.Parts[0],
		Start:  start,
		End:    end,
		Silent: bounds.SilentFrom(e.Position, after.Position, start, end),
	}, e.Position, start)
	w.endsAt(start)
	w.correct(start, end)
	return nil
}

func endOf(in *history.Interval) any {
	if in.End.IsZero() {
		return infinity
	}
	return in.End
}

// overlay returns the intervals once an entry's parts, but for its State, are the only ones from start to end.
func overlay(stored []*history.Interval, e *history.Entry, start, end time.Time) (result []*history.Interval) {
	laid := map[int64]*history.Interval{}
	for _, part := range e.Parts[1:] {
		laid[part.Digest] = &history.Interval{Node: e.Name, Part: part, Start: start, End: end}
		result = append(result, laid[part.Digest])
	}
	for _, old := range stored {
		own := laid[old.Digest]
		earlier := *old
		later := *old
		earlier.End = start
		later.Start = end
		if old.Start.Before(start) && own != nil {
			own.Start = old.Start
		} else if old.Start.Before(start) {
			result = append(result, &earlier)
		}
		if outlasts := old.End.IsZero() || old.End.After(end); outlasts && own != nil {
			own.End = old.End
		} else if outlasts {
			result = append(result, &later)
		}
	}
	return result
}
