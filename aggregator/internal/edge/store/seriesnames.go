package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

// RollupResources returns every resource that has a rollup, at any time.
func (s *Store) RollupResources(ctx context.Context) ([]string, error) {
	return s.rollupNames(ctx, `SELECT DISTINCT resource FROM rollups WHERE scope = $1`, capacity.ScopeFleet)
}

// RollupGroups returns every group of a scope that has a rollup, at any time.
func (s *Store) RollupGroups(ctx context.Context, scope string) ([]string, error) {
	return s.rollupNames(ctx, `SELECT DISTINCT name FROM rollups WHERE scope = $1`, scope)
}

func (s *Store) rollupNames(ctx context.Context, query, scope string) ([]string, error) {
	rows, _ := s.pool.Query(ctx, query, scope) // CollectRows returns the query's error.
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("read rollups: %w", err)
	}
	return names, nil
}
