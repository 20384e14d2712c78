package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

const (
	inPeriod     = ` WHERE hour >= $1 AND hour < $2`
	hardwareName = `node_type, resource, model, classes, is_accelerator`
	useSums      = `sum(allocated::float8) AS allocated, sum(measured::float8), sum(idle::float8) AS idle, sum(busy::float8),
		sum(memory_measured::float8), sum(byte_hours::float8), sum(held::float8), max(hour)`
)

// Hours adds up the hours of a period. In sums, all of a team's workloads count as one. idlest has the workloads with the
// most idle device-hours, up to a limit. counted is how many of the period's hours have figures.
func (s *Store) Hours(ctx context.Context, since, until time.Time, limit int) (sums capacity.Hours, idlest []capacity.OwnerHours, counted int, _ error) {
	// One snapshot serves all queries, so that the costs add up while an hour is being replaced.
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) (err error) {
		sums.ByHardware, err = readHardwareHours(ctx, tx, since, until)
		if err != nil {
			return err
		}
		sums.ByOwner, err = readOwnerHours(ctx, tx, `SELECT hardware, namespace, '', team_labels, `+useSums+`
			FROM owner_rollups`+inPeriod+` GROUP BY 1, 2, 4`, since, until)
		if err != nil {
			return err
		}
		idlest, err = readOwnerHours(ctx, tx, `SELECT hardware, namespace, workload, team_labels, `+useSums+`
			FROM owner_rollups`+inPeriod+` AND workload <> '' GROUP BY 1, 2, 3, 4 HAVING sum(idle) > 0 ORDER BY idle DESC LIMIT $3`, since, until, limit)
		if err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT count(DISTINCT hour) FROM hardware_rollups`+inPeriod, since, until).Scan(&counted)
	})
	if err != nil {
		return capacity.Hours{}, nil, 0, fmt.Errorf("read the hours by owner: %w", err)
	}
	return sums, idlest, counted, nil
}

func hardwareFields(h *capacity.Hardware) []any {
	return []any{&h.NodeType, &h.Resource, &h.Model, &h.Classes, &h.IsAccelerator}
}

func readHardwareHours(ctx context.Context, tx pgx.Tx, since, until time.Time) (found []capacity.HardwareHours, _ error) {
	rows, _ := tx.Query(ctx, `SELECT `+hardwareName+`, sum(`+strings.Join(hardwareColumns(), "), sum(")+`)
		FROM hardware_rollups JOIN hardware ON id = hardware_rollups.hardware`+inPeriod+` GROUP BY id`,
		since, until) // ForEachRow returns the query's error.
	var row capacity.HardwareHours
	fields := hardwareFields(&row.Hardware)
	for _, figure := range capacity.HardwareFigures {
		fields = append(fields, &row.Figures[figure])
	}
	_, err := pgx.ForEachRow(rows, fields, func() error {
		found = append(found, row)
		return nil
	})
	return found, err
}

// readOwnerHours takes a query for the hardware's id, the three columns of an owner, and useSums.
func readOwnerHours(ctx context.Context, tx pgx.Tx, query string, args ...any) (found []capacity.OwnerHours, _ error) {
	rows, _ := tx.Query(ctx, `SELECT `+hardwareName+`, sums.* FROM (`+query+`) AS sums JOIN hardware ON id = sums.hardware`,
		args...) // ForEachRow returns the query's error.
	var row capacity.OwnerHours
	owner := []any{nil, &row.Namespace, &row.Workload, &row.TeamLabels}
	fields := slices.Concat(hardwareFields(&row.Hardware), owner, useFields(&row.Use), []any{&row.HoursWithDevices, &row.LastHour})
	_, err := pgx.ForEachRow(rows, fields, func() error {
		found = append(found, row)
		return nil
	})
	return found, err
}
