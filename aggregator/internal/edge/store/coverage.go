package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// coverageQuery finds what is known from the rows that are few: a node's inventories (kind 2), its Node objects (kind 5),
// and those of its states (kind 1) that end in silence. As in Intervals, an open row is valid until its source became stale.
const coverageQuery = `WITH parts AS (
		SELECT node, kind, started_at,
			CASE WHEN kind = 5 AND ended_at = 'infinity' THEN (SELECT watched_at + $4 FROM history_progress) ELSE ended_at END AS ended_at,
			CASE WHEN kind = 1 AND ended_at = 'infinity' THEN (SELECT last_seen + $4 FROM nodes WHERE name = node) ELSE silent_at END AS silent_at
		FROM history WHERE ended_at > $1 AND started_at <= $2 AND ($3::text[] IS NULL OR node = ANY ($3))
			AND (kind IN (2, 5) OR kind = 1 AND (silent_at IS NOT NULL OR ended_at = 'infinity'))),
	by_node AS (
		SELECT node,
			coalesce(range_agg(tstzrange(started_at, ended_at)) FILTER (WHERE kind = 2), '{}') AS reported,
			coalesce(range_agg(tstzrange(silent_at, ended_at)) FILTER (WHERE kind = 1 AND silent_at < ended_at), '{}') AS silent,
			coalesce(range_agg(tstzrange(started_at, ended_at)) FILTER (WHERE kind = 5 AND started_at < ended_at AND NOT $5), '{}') AS watched
		FROM parts GROUP BY node),
	sums AS (
		SELECT tstzmultirange(tstzrange($1, $2, '[]')) AS period, coalesce(range_agg(span), '{}') AS known
		FROM by_node, unnest(reported - silent + watched) AS span)
	SELECT period && known,
		ARRAY(SELECT lower(gap) FROM unnest(period - known) AS gap),
		ARRAY(SELECT upper(gap) FROM unnest(period - known) AS gap),
		ARRAY(SELECT node FROM by_node WHERE silent && period ORDER BY node COLLATE "C")
	FROM sums`

// Coverage returns what history lacks of a period.
func (s *Store) Coverage(ctx context.Context, q history.CoverageQuery) (history.Coverage, error) {
	var coverage history.Coverage
	var starts, ends []time.Time
	row := s.pool.QueryRow(ctx, coverageQuery, pgx.QueryExecModeDescribeExec, q.Since, q.Until, q.Nodes, q.StaleAfter, q.NeedsExporter)
	if err := row.Scan(&coverage.AnyKnown, &starts, &ends, &coverage.SilentNodes); err != nil {
		return history.Coverage{}, fmt.Errorf("look for gaps in history: %w", err)
	}
	for i, start := range starts {
		coverage.Gaps = append(coverage.Gaps, history.Gap{Start: start, End: ends[i]})
	}
	var err error
	coverage.FailingNodes, err = s.failingNodes(ctx, q)
	return coverage, err
}

// failingNodes returns the nodes whose exporters could not read a source for some of a period, in order.
func (s *Store) failingNodes(ctx context.Context, q history.CoverageQuery) ([]string, error) {
	inventories, err := readIntervals(ctx, s.pool, `kind = 2 AND ended_at > $1 AND started_at <= $2
		AND ($3::text[] IS NULL OR node = ANY ($3)) AND position($4::bytea IN body) > 0`,
		q.Since, q.Until, q.Nodes, edgehistory.FailedSourceBytes())
	if err != nil {
		return nil, fmt.Errorf("read inventories: %w", err)
	}

	failing := map[string]bool{}
	for _, inventory := range inventories {
		if failing[inventory.Node] {
			continue
		}
		hasFailed, err := edgehistory.HasFailedSource(inventory)
		if err != nil {
			return nil, fmt.Errorf("read an inventory of %s: %w", inventory.Node, err)
		}
		if hasFailed {
			failing[inventory.Node] = true
		}
	}
	return slices.Sorted(maps.Keys(failing)), nil
}
