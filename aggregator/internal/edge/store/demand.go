package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// AddDemand adds a sample of the waiting demand, which stands for so many seconds of an hour.
func (s *Store) AddDemand(ctx context.Context, hour time.Time, seconds float64, demand map[capacity.Key]float64) error {
	var scopes, resources, names []string
	var amounts []float64
	for key, n := range demand {
		scopes = append(scopes, key.Scope)
		resources = append(resources, keyText(key.Resource))
		names = append(names, keyText(key.Name))
		amounts = append(amounts, n)
	}
	_, err := s.pool.Exec(ctx, `INSERT INTO demand_rollups AS old (hour, scope, resource, name, seconds, amount_seconds, peak)
		SELECT $1, scope, resource, name, $2::float8, amount * $2::float8, amount
		FROM unnest($3::text[], $4::text[], $5::text[], $6::float8[]) AS sample (scope, resource, name, amount)
		ON CONFLICT (scope, hour, resource, name) DO UPDATE SET
			seconds = old.seconds + excluded.seconds,
			amount_seconds = old.amount_seconds + excluded.amount_seconds,
			peak = greatest(old.peak, excluded.peak)`,
		hour, seconds, scopes, resources, names, amounts)
	if err != nil {
		return fmt.Errorf("save the demand of pending work: %w", err)
	}
	return nil
}

// DemandKeys returns every key of a query's scope that has demand in its period, whatever resources and names the query selects.
func (s *Store) DemandKeys(ctx context.Context, q capacity.Query) ([]capacity.Key, error) {
	rows, _ := s.pool.Query(ctx, `SELECT DISTINCT scope, resource, name FROM demand_rollups WHERE scope = $1 AND hour >= $2 AND hour < $3`,
		q.Scope, q.Since, q.Until) // CollectRows returns the query's error.
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[capacity.Key])
	if err != nil {
		return nil, fmt.Errorf("read the demand of pending work: %w", err)
	}
	return keys, nil
}

// DemandRollups returns a row for each key and each step that was sampled, in order. A key of which nothing waited in a step has zeros there.
func (s *Store) DemandRollups(ctx context.Context, q capacity.Query) ([]capacity.DemandRow, error) {
	rows, _ := s.pool.Query(ctx, `WITH sampled AS (
			SELECT date_bin($6, hour, $2) AS start, sum(seconds) AS seconds FROM demand_rollups
			WHERE scope = $7 AND resource = $8 AND hour >= $2 AND hour < $3 GROUP BY 1),
		sums AS (
			SELECT resource, name, date_bin($6, hour, $2) AS start, sum(amount_seconds) AS amount_seconds, max(peak) AS peak
			FROM demand_rollups WHERE scope = $1 AND hour >= $2 AND hour < $3
				AND ($4::text[] IS NULL OR resource = ANY ($4)) AND ($5::text[] IS NULL OR name = ANY ($5))
			GROUP BY 1, 2, 3)
		SELECT $1::text, resource, name, start, seconds, coalesce(amount_seconds, 0) / seconds, coalesce(peak, 0)
		FROM (SELECT DISTINCT resource, name FROM sums) AS keys CROSS JOIN sampled LEFT JOIN sums USING (resource, name, start)
		ORDER BY resource, name, start`,
		pgx.QueryExecModeDescribeExec,
		q.Scope, q.Since, q.Until, q.Resources, q.Names, q.Step, capacity.ScopeFleet, amount.Pods) // CollectRows returns the query's error.
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[capacity.DemandRow])
	if err != nil {
		return nil, fmt.Errorf("read the demand of pending work: %w", err)
	}
	return found, nil
}
