package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// addDeviceUsage adds the means of a report's measured devices.
func (w *writes) addDeviceUsage(e *history.Entry) {
	if len(e.Usage.Devices) == 0 {
		return
	}
	var names []string
	var utilization []float64
	var memoryBytes []*int64
	for _, device := range e.Usage.Devices {
		names = append(names, replaceNUL(device.Device))
		utilization = append(utilization, device.Utilization)
		memoryBytes = append(memoryBytes, device.MemoryBytes)
	}
	w.batch.Queue(`INSERT INTO device_periods VALUES ($1, $2, $3, $4, $5::float8[], $6)`,
		e.LastSeen.Add(-e.Usage.Period), e.LastSeen, e.Name, names, utilization, memoryBytes)
}

// DeviceUsage returns each node's measured periods that overlap an hour, in order of time.
func (s *Store) DeviceUsage(ctx context.Context, hour time.Time) (map[string][]capacity.DevicePeriod, error) {
	// A period is at most an hour long.
	rows, _ := s.pool.Query(ctx, `SELECT node, started_at, ended_at, devices, utilization::float8[], memory_bytes FROM device_periods
		WHERE ended_at > $1 AND ended_at < $1 + interval '2 hours' AND started_at < $1 + interval '1 hour'
		ORDER BY ended_at`, hour) // ForEachRow returns the query's error.

	byNode := map[string][]capacity.DevicePeriod{}
	var node string
	var start, end time.Time
	var names []string
	var utilization []float64
	var memoryBytes []*int64
	_, err := pgx.ForEachRow(rows, []any{&node, &start, &end, &names, &utilization, &memoryBytes}, func() error {
		period := capacity.DevicePeriod{Start: start, End: end}
		for i, name := range names {
			period.Devices = append(period.Devices, history.DeviceUsage{Device: name, Utilization: utilization[i], MemoryBytes: memoryBytes[i]})
		}
		byNode[node] = append(byNode[node], period)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the usage of devices: %w", err)
	}
	return byNode, nil
}
