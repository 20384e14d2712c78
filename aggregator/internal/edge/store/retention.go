package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// longestClockStep is the most that the clock may move between two calls of CheckClock without leaving a gap.
const longestClockStep = 3 * time.Minute

// Retention returns the stored retention.
func (s *Store) Retention(ctx context.Context) (*history.Retention, error) {
	r := &history.Retention{}
	var droppedBefore *time.Time
	var starts, ends []time.Time
	err := s.pool.QueryRow(ctx, `SELECT detail, rollups, incidents, holds, bind_holds, group_labels, checked_at, dropped_before,
			ARRAY(SELECT started_at FROM clock_gaps ORDER BY started_at DESC),
			ARRAY(SELECT ended_at FROM clock_gaps ORDER BY started_at DESC)
		FROM retention`).
		Scan(&r.Detail, &r.Rollups, &r.Incidents, &r.Holds, &r.BindHolds, &r.GroupLabels, &r.CheckedAt, &droppedBefore, &starts, &ends)
	if err != nil {
		return nil, fmt.Errorf("read the retention: %w", err)
	}
	r.DroppedBefore = orZero(droppedBefore)
	for i, start := range starts {
		r.Gaps = append(r.Gaps, history.Gap{Start: start, End: ends[i]})
	}
	return r, nil
}

// SaveSettings stores the settings that are not zero. It lengthens the rollups' retention to that of detail.
func (s *Store) SaveSettings(ctx context.Context, settings history.Settings) error {
	_, err := s.pool.Exec(ctx, `UPDATE retention SET
			detail = coalesce(nullif($1::interval, '0'), detail),
			rollups = greatest(coalesce(nullif($2::interval, '0'), rollups), coalesce(nullif($1, '0'), detail)),
			group_labels = coalesce($3, group_labels)`,
		settings.Detail, settings.Rollups, settings.GroupLabels)
	if err != nil {
		return fmt.Errorf("save the retention: %w", err)
	}
	return nil
}

// CheckClock moves the time that ages are counted from. It goes by the earlier of now and
// Postgres's clock, so a jump forward of only one of them changes nothing. A long step
// is stored as a gap, and its length is returned. The leader calls it every minute.
func (s *Store) CheckClock(ctx context.Context, now time.Time) (gap time.Duration, _ error) {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		var last, current time.Time
		err := tx.QueryRow(ctx, `SELECT checked_at, least(now(), $1) FROM retention FOR UPDATE`, now).Scan(&last, &current)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		step := current.Sub(last)
		if step > longestClockStep {
			gap = step
			batch.Queue(`INSERT INTO clock_gaps VALUES ($1, $2)`, last, current)
		}
		// After the clock was set back, the time that lies ahead again will be seen to pass.
		batch.Queue(`DELETE FROM clock_gaps WHERE started_at >= $1`, current)
		batch.Queue(`UPDATE clock_gaps SET ended_at = $1 WHERE ended_at > $1`, current)
		batch.Queue(`UPDATE retention SET checked_at = $1`, current)
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err != nil {
		return 0, fmt.Errorf("check the clock: %w", err)
	}
	return gap, nil
}

// Expire drops the history that is older than the retention allows.
func (s *Store) Expire(ctx context.Context, keep *history.Retention) error {
	detail := keep.Cutoff(keep.Detail)
	rollups := keep.Cutoff(keep.Rollups)
	detailErr := s.historyDays.dropBefore(ctx, s.pool, detail)
	rollupsErr := s.rollupMonths.dropBefore(ctx, s.pool, rollups)

	var batch pgx.Batch
	batch.Queue(`DELETE FROM usage WHERE hour < $1`, keep.Cutoff(usageKept+day))
	batch.Queue(`DELETE FROM device_periods WHERE ended_at < $1`, keep.Cutoff(usageKept+day))
	for _, table := range []string{"demand_rollups", "hardware_rollups", "owner_rollups"} {
		batch.Queue(`DELETE FROM `+table+` WHERE hour < $1`, rollups.Truncate(time.Hour))
	}
	batch.Queue(`DELETE FROM nodes WHERE deleted_at < $1`, detail)
	batch.Queue(`DELETE FROM clock_gaps WHERE ended_at < $1`, keep.Cutoff(max(keep.Rollups, keep.Incidents)))
	rowsErr := s.pool.SendBatch(ctx, &batch).Close()
	if err := errors.Join(detailErr, rollupsErr, rowsErr); err != nil {
		return fmt.Errorf("drop old history: %w", err)
	}
	return nil
}
