package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// readIntervals returns the intervals that match a condition. It fills in their owners, but not their silences.
func readIntervals(ctx context.Context, q querier, where string, args ...any) ([]*history.Interval, error) {
	// DescribeExec avoids a generic query plan, which would not know which of the filters are in use.
	rows, _ := q.Query(ctx, `SELECT node, kind, digest, body, started_at, nullif(ended_at, 'infinity'),
		pod IS NOT NULL, coalesce(namespace, ''), coalesce(pod, ''),
		coalesce(cpus, ''), numa_nodes, devices, coalesce(millicpus, 0), coalesce(memory_bytes, 0) FROM history WHERE `+where,
		append([]any{pgx.QueryExecModeDescribeExec}, args...)...) // CollectRows returns the query's error.
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*history.Interval, error) {
		in := &history.Interval{}
		o := &history.Owner{}
		owned := false
		var end *time.Time
		err := row.Scan(&in.Node, &in.Kind, &in.Digest, &in.Body, &in.Start, &end,
			&owned, &o.Namespace, &o.Name, &o.CPUs, &o.NUMANodes, &o.Devices, &o.MilliCPUs, &o.MemoryBytes)
		in.End = orZero(end)
		if owned {
			in.Owner = o
		}
		return in, err
	})
}

// Allocations returns the allocations that a query selects, in order of start, digest and node.
func (s *Store) Allocations(ctx context.Context, q history.AllocationQuery) ([]*history.Interval, error) {
	var sameDevices []string
	for _, device := range q.SameDevices {
		sameDevices = append(sameDevices, device.Node+"/"+replaceNUL(device.ID))
	}
	found, err := readIntervals(ctx, s.pool, `pod IS NOT NULL AND ended_at > $1 AND started_at <= $2
		AND started_at >= $3 AND (started_at, digest, node) > ($3, $4, $5)
		AND ($6 = '' OR node = $6) AND ($7 = '' OR namespace = $7) AND ($8 = '' OR pod = $8)
		AND ($9 = '' OR $9 = ANY (devices) OR EXISTS (SELECT FROM unnest(devices) AS id WHERE node || '/' || id = ANY ($12::text[])))
		AND ($10::integer IS NULL OR EXISTS (SELECT FROM unnest(string_to_array(cpus, ',')) AS span
			WHERE $10 BETWEEN split_part(span, '-', 1)::integer AND split_part(span, '-', -1)::integer))
		ORDER BY started_at, digest, node LIMIT $11`,
		q.Since, q.Until, q.After.Start, q.After.Digest, q.After.Node,
		q.Node, q.Namespace, q.Pod, q.Device, q.CPU, q.Limit, sameDevices)
	if err != nil {
		return nil, fmt.Errorf("read allocations: %w", err)
	}
	return found, nil
}

// DevicesNamed returns the devices that exporters reported in a query's period, on the query's node if it has one, under its Device.
func (s *Store) DevicesNamed(ctx context.Context, q history.AllocationQuery) ([]history.DeviceRef, error) {
	name := history.ParseDeviceName(q.Device)
	// Only the inventories whose bytes contain the name are worth decoding.
	inventories, err := readIntervals(ctx, s.pool, `kind = 2 AND ended_at > $1 AND started_at <= $2 AND ($3 = '' OR node = $3)
		AND strpos(lower(encode(body, 'escape')), $4) > 0`, q.Since, q.Until, q.Node, string(name))
	if err != nil {
		return nil, fmt.Errorf("read inventories: %w", err)
	}
	var found []history.DeviceRef
	for _, inventory := range inventories {
		devices, err := edgehistory.DevicesNamed(inventory, name)
		if err != nil {
			return nil, fmt.Errorf("read an inventory of %s: %w", inventory.Node, err)
		}
		found = append(found, devices...)
	}
	return found, nil
}

// Intervals calls each once for every node, with the intervals that overlap the period from start to end, both included.
// The intervals that belong to no node come first. If only is not empty, it names the single node to read.
func (s *Store) Intervals(ctx context.Context, start, end time.Time, only string, staleAfter time.Duration,
	each func(node string, intervals []*history.Interval) error,
) error {
	// An interval that is still open is valid only until its source became stale.
	rows, _ := s.pool.Query(ctx, `SELECT node, kind, digest, body, started_at,
			CASE WHEN ended_at < 'infinity' THEN ended_at WHEN kind >= 5 THEN (SELECT watched_at + $4 FROM history_progress) END,
			CASE WHEN kind = 1 AND ended_at = 'infinity' THEN (SELECT last_seen + $4 FROM nodes WHERE name = node) ELSE silent_at END
		FROM history WHERE ended_at > $1 AND started_at <= $2 AND ($3 = '' OR node IN ('', $3)) ORDER BY node COLLATE "C"`,
		pgx.QueryExecModeDescribeExec, start, end, only, staleAfter) // Err returns the query's error.
	defer rows.Close()
	var ofNode []*history.Interval
	for rows.Next() {
		in := &history.Interval{}
		var ended, silent *time.Time
		if err := rows.Scan(&in.Node, (*int16)(&in.Kind), &in.Digest, &in.Body, &in.Start, &ended, &silent); err != nil {
			return fmt.Errorf("read history: %w", err)
		}
		in.End = orZero(ended)
		in.Silent = orZero(silent)
		if ofNode != nil && ofNode[0].Node != in.Node {
			if err := each(ofNode[0].Node, ofNode); err != nil {
				return err
			}
			ofNode = nil
		}
		ofNode = append(ofNode, in)
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("read history: %w", err)
	}
	if ofNode == nil {
		return nil
	}
	return each(ofNode[0].Node, ofNode)
}

// Earliest returns the start of the oldest detail, or zero if there is none.
func (s *Store) Earliest(ctx context.Context) (time.Time, error) {
	var earliest *time.Time
	if err := s.pool.QueryRow(ctx, `SELECT min(started_at) FROM history`).Scan(&earliest); err != nil {
		return time.Time{}, fmt.Errorf("read history: %w", err)
	}
	return orZero(earliest), nil
}

// RecordCluster stores what the Kubernetes API now says about some nodes, or about all nodes if whole is true.
// After a time in which no aggregator watched the cluster, it only ends all open parts, and returns false.
func (s *Store) RecordCluster(
	ctx context.Context, nodes map[string]history.WatchedNode, whole bool, staleAfter time.Duration,
) (recorded bool, err error) {
	parts := make(map[string][]history.Part, len(nodes))
	for name, node := range nodes {
		parts[name] = edgehistory.SplitWatched(node)
	}
	err = s.writeHistory(ctx, func(tx pgx.Tx, w *writes) error {
		var watched *time.Time
		if err := tx.QueryRow(ctx, `SELECT watched_at FROM history_progress FOR UPDATE`).Scan(&watched); err != nil {
			return err
		}
		now := latest(time.Now().Truncate(time.Microsecond), orZero(watched).Add(time.Microsecond))
		recorded = watched == nil || now.Sub(*watched) <= staleAfter
		if !recorded {
			w.batch.Queue(`UPDATE history SET ended_at = $1 WHERE ended_at = 'infinity' AND kind >= 5`, watched.Add(staleAfter))
			w.batch.Queue(`UPDATE history_progress SET watched_at = NULL`)
			w.needPartition(watched.Add(staleAfter))
			return nil
		}
		w.batch.Queue(`UPDATE history_progress SET watched_at = $1`, now)
		if watched == nil {
			w.markOutdated(now, now)
		}
		open := map[string][]int64{}
		names := slices.Collect(maps.Keys(parts))
		rows, _ := tx.Query(ctx, `SELECT node, array_agg(digest) FROM history_open WHERE ($2 OR node = ANY ($1)) AND kind >= 5 GROUP BY node`,
			pgx.QueryExecModeDescribeExec, names, whole) // forEachNodeDigests returns the query's error.
		err := forEachNodeDigests(func(node string, digests []int64) {
			open[node] = digests
			if parts[node] == nil && !slices.Contains(names, node) {
				names = append(names, node)
			}
		})(rows)
		for _, node := range names {
			w.setOpenParts(node, open[node], parts[node], now, stateEnd{}, model.Position{})
		}
		return err
	})
	if err != nil {
		return false, fmt.Errorf("record the cluster's objects: %w", err)
	}
	return recorded, nil
}
