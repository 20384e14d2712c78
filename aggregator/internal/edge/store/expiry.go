package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// longestCheckGap is the longest time between two calls of ExpireHolds that counts against holds.
	longestCheckGap = time.Second
	// longestGrace is the most time that owners get to reconnect after an outage, beyond what their holds had left.
	longestGrace = time.Minute
	// After more than outagesInARow long gaps with no timely check between them, Postgres is taken to be slow and not away.
	// Owners can then renew, so a further gap of up to longestSlowGap counts against holds.
	outagesInARow  = 3
	longestSlowGap = 10 * time.Second
)

// holdTime is the time that a hold's TTL runs from. If the clock jumped forward after the transaction began, now()
// is from before the jump, while an expiry check may have run after it. The later of the two times keeps the hold
// from expiring at once. FOR SHARE makes the next check wait for this transaction.
const holdTime = `greatest(now(), (SELECT checked_at FROM hold_clock FOR SHARE))`

// recordCheck stores the time of an expiry check. It also locks the row, so that aggregators check one at a time.
const recordCheck = `
	UPDATE hold_clock SET
		previous_checked_at = checked_at,
		checked_at = clock_timestamp(),
		long_gaps = CASE WHEN clock_timestamp() > checked_at + $1::interval THEN long_gaps + 1 ELSE 0 END,
		server_changed = server_started_at IS DISTINCT FROM pg_postmaster_start_time(),
		server_started_at = pg_postmaster_start_time()`

// extendAfterOutage gives each active hold the time that it had left at the previous
// check, or a grace if that is more. The time left is unknown after a failover, which
// can lose renewals, and after the clock was set back. Holds then get their whole TTL.
const extendAfterOutage = `
	UPDATE holds SET expires_at = checked_at + CASE
		WHEN server_changed OR checked_at < previous_checked_at THEN ttl
		ELSE least(ttl, greatest(expires_at - previous_checked_at, least(checked_at - previous_checked_at, $2::interval)))
	END
	FROM hold_clock
	WHERE serial IN (
		SELECT serial FROM holds, hold_clock
		WHERE ended_at IS NULL
			AND (server_changed OR checked_at NOT BETWEEN previous_checked_at AND previous_checked_at +
				CASE WHEN long_gaps > $3 THEN $4::interval ELSE $1::interval END)
		ORDER BY serial FOR UPDATE OF holds)`

// endExpired takes the serials of some holds in $1, and the silence of each one's nodes in $2.
const endExpired = `
	UPDATE holds SET changed = DEFAULT, state = 'expired', ended_at = expires_at
	WHERE serial IN (
		SELECT serial FROM holds
		WHERE ended_at IS NULL AND expires_at <= (SELECT checked_at FROM hold_clock)
			AND NOT EXISTS (
				SELECT FROM unnest($1::bigint[], $2::interval[]) AS waiting (hold_serial, silence), hold_clock
				WHERE hold_serial = serial AND expires_at > checked_at - silence)
		ORDER BY serial FOR UPDATE)`

// ExpireHolds ends the holds that are past their time by the database's clock.
//
// Aggregators call it several times a second while they can serve renewals. A longer
// gap between two calls is therefore time in which no owner could renew, or a jump
// of the clock. In both cases the active holds are extended before any is ended.
//
// silences has, by serial, for how long a hold's nodes have been silent. A hold does not end
// if that silence began before its time ran out, since its pods may have started in time.
func (s *Store) ExpireHolds(ctx context.Context, silences map[int64]time.Duration) error {
	var serials []int64
	var durations []time.Duration
	for serial, silence := range silences {
		serials = append(serials, serial)
		durations = append(durations, silence)
	}
	var batch pgx.Batch // A batch is one transaction.
	batch.Queue(recordCheck, longestCheckGap)
	batch.Queue(extendAfterOutage, longestCheckGap, longestGrace, outagesInARow, longestSlowGap)
	batch.Queue(endExpired, serials, durations)
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("expire holds: %w", err)
	}
	return nil
}
