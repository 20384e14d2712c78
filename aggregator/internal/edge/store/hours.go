package store

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

var ownerColumns = []string{
	"hour", "hardware", "namespace", "workload", "team_labels",
	"allocated", "measured", "idle", "busy", "memory_measured", "byte_hours", "held",
}

func hardwareColumns() (columns []string) {
	for _, figure := range capacity.HardwareFigures {
		columns = append(columns, figureColumns[figure])
	}
	return columns
}

// hardwareIDs remembers each hash, since the names of a device's classes can be long.
type hardwareIDs map[capacity.Hardware]int64

func (ids hardwareIDs) of(h capacity.Hardware) int64 {
	id, known := ids[h]
	if !known {
		id = int64(xxhash.Sum64String(fmt.Sprintf("%q %q %q %q %t", h.NodeType, h.Resource, h.Model, h.Classes, h.IsAccelerator)))
		ids[h] = id
	}
	return id
}

// SaveHours replaces the Hours of each of some hours with the same figures.
func (s *Store) SaveHours(ctx context.Context, hours capacity.Hours, starts ...time.Time) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		ids := hardwareIDs{}
		old, err := deleteHours(ctx, tx, starts)
		if err != nil {
			return err
		}

		var hardwareRows, ownerRows [][]any
		for _, start := range starts {
			for _, row := range hours.ByHardware {
				hardwareRows = append(hardwareRows, hardwareValues(start, ids.of(row.Hardware), &row.Figures))
			}
			for _, row := range hours.ByOwner {
				key := storedOwner{hardware: ids.of(row.Hardware), namespace: replaceNUL(row.Namespace), workload: replaceNUL(row.Workload)}
				use := row.Use
				// Once the nodes' own usage is gone, the old rows are the only record of it.
				if was := old[key]; time.Since(start) > usageKept && use.Measured == 0 && was.Allocated > 0 {
					use = capacity.Use{}
					use.Add(was, row.Allocated/was.Allocated)
				}
				ownerRows = append(ownerRows, ownerValues(start, key, replaceNUL(row.TeamLabels), use, row.HoursWithDevices))
			}
		}

		_, err = tx.CopyFrom(ctx, pgx.Identifier{"hardware_rollups"}, append([]string{"hour", "hardware"}, hardwareColumns()...), pgx.CopyFromRows(hardwareRows))
		if err != nil {
			return err
		}
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{"owner_rollups"}, ownerColumns, pgx.CopyFromRows(ownerRows)); err != nil {
			return err
		}
		return saveHardware(ctx, tx, ids)
	})
	if err != nil {
		return fmt.Errorf("save the hours by owner: %w", err)
	}
	return nil
}

// storedOwner leaves out the team's labels, which change with the server's group labels.
type storedOwner struct {
	hardware            int64
	namespace, workload string
}

// deleteHours returns the use in the rows that it deleted.
func deleteHours(ctx context.Context, tx pgx.Tx, starts []time.Time) (map[storedOwner]capacity.Use, error) {
	rows, _ := tx.Query(ctx, `WITH of_hardware AS (DELETE FROM hardware_rollups WHERE hour = ANY ($1))
		DELETE FROM owner_rollups WHERE hour = ANY ($1)
		RETURNING hardware, namespace, workload, allocated, measured, idle, busy, memory_measured, byte_hours`,
		starts) // ForEachRow returns the query's error.
	old := map[storedOwner]capacity.Use{}
	var key storedOwner
	var use capacity.Use
	_, err := pgx.ForEachRow(rows, append([]any{&key.hardware, &key.namespace, &key.workload}, useFields(&use)...), func() error {
		sum := old[key]
		sum.Add(use, 1)
		old[key] = sum
		return nil
	})
	return old, err
}

func useFields(use *capacity.Use) []any {
	return []any{&use.Allocated, &use.Measured, &use.Idle, &use.Busy, &use.MemoryMeasured, &use.ByteHours}
}

func hardwareValues(start time.Time, id int64, figures *capacity.Figures) []any {
	values := []any{start, id}
	for _, figure := range capacity.HardwareFigures {
		values = append(values, figures[figure])
	}
	return values
}

func ownerValues(start time.Time, key storedOwner, teamLabels string, use capacity.Use, held float64) []any {
	values := []any{start, key.hardware, key.namespace, key.workload, teamLabels}
	for _, n := range []float64{use.Allocated, use.Measured, use.Idle, use.Busy, use.MemoryMeasured, use.ByteHours, held} {
		values = append(values, float32(n))
	}
	return values
}

func saveHardware(ctx context.Context, tx pgx.Tx, ids hardwareIDs) error {
	var batch pgx.Batch
	for h, id := range ids {
		batch.Queue(`INSERT INTO hardware VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			id, h.IsAccelerator, replaceNUL(h.NodeType), replaceNUL(h.Resource), replaceNUL(h.Model), h.Classes)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
