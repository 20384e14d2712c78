package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// callersLock is the first key of each caller's advisory lock: "hold" in ASCII.
const callersLock = 0x686f6c64

// podsUsingResources counts the grants of a hold that have not ended.
const podsUsingResources = `(SELECT count(*) FROM grants WHERE hold_serial = holds.serial AND grants.ended_at IS NULL)`

const holdColumns = `serial, id, owner, coalesce(idempotency_key, ''), state, created_at, expires_at, ended_at, ttl, pods,
	pods - (SELECT count(*) FROM jsonb_object_keys(done)), nodes, digest, created_by, lost_places, ` + podsUsingResources

// scanHold reads holdColumns into a record, and any further columns into more.
func scanHold(row pgx.Row, more ...any) (*holds.Record, error) {
	h := &holds.Record{}
	var ended *time.Time
	var lost map[int]model.LostPlace
	err := row.Scan(append([]any{
		&h.Serial, &h.ID, &h.Owner, &h.IdempotencyKey, &h.State, &h.CreatedAt, &h.ExpiresAt, &ended, &h.TTL,
		&h.Pods, &h.Waiting, &h.Nodes, &h.Digest, &h.CreatedBy, &lost, &h.PodsUsingResources,
	}, more...)...)
	if err != nil {
		return nil, err
	}
	if ended != nil {
		h.EndedAt = *ended
	}
	for _, index := range slices.Sorted(maps.Keys(lost)) {
		h.LostPlaces = append(h.LostPlaces, lost[index])
	}
	return h, nil
}

// TakeHold commits a hold if each of its scopes is still at the generation that was seen.
// It fails with model.ErrRaced if a scope has moved on, or if another hold has the same id or idempotency key.
// It fails with holds.ErrOverQuota if the caller would then have more than proposal.Quota.
func (s *Store) TakeHold(ctx context.Context, proposal holds.Proposal, seen func(scope string) int64) (taken *holds.Record, _ error) {
	plan := proposal.Plan
	encoded, err := encodePlan(plan)
	if err != nil {
		return nil, err
	}
	var advice []byte
	if proposal.Advice != nil {
		advice, err = proto.Marshal(message.Advice(proposal.Advice))
		if err != nil {
			return nil, err
		}
	}
	nodes := []string{}
	for _, m := range plan.Members {
		nodes = append(nodes, m.Node)
	}
	slices.Sort(nodes)
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := checkIdentity(ctx, tx, seen(model.DatabaseScope)); err != nil {
			return err
		}
		if err := checkQuota(ctx, tx, proposal); err != nil {
			return err
		}
		if err := advanceGenerations(ctx, tx, plan.Scopes(), seen); err != nil {
			return err
		}
		taken, err = scanHold(tx.QueryRow(ctx, `
			INSERT INTO holds (id, owner, idempotency_key, digest, ttl, expires_at, pods, nodes, plan, advice, created_by)
			VALUES ($1, $2, nullif($3, ''), $4, $5, `+holdTime+` + $5, $6, $7, $8, $9, $10) RETURNING `+holdColumns,
			plan.ID, proposal.Owner, proposal.IdempotencyKey, proposal.Digest, proposal.TTL,
			len(plan.Members), slices.Compact(nodes), encoded, advice, proposal.CreatedBy))
		return err
	})
	if hasSQLState(err, uniqueViolation) {
		err = model.ErrRaced
	}
	if err != nil {
		return nil, fmt.Errorf("take hold %s: %w", plan.ID, err)
	}
	return taken, nil
}

// checkQuota fails if one more hold would put its caller over quota. Its lock lets one caller take one hold at a time.
func checkQuota(ctx context.Context, tx pgx.Tx, proposal holds.Proposal) error {
	if proposal.CreatedBy == "" {
		return nil
	}
	var activeHolds, heldPods int
	var batch pgx.Batch
	batch.Queue(`SELECT pg_advisory_xact_lock($1, hashtext($2))`, callersLock, proposal.CreatedBy)
	batch.Queue(`SELECT count(*), coalesce(sum(pods), 0) FROM holds WHERE created_by = $1 AND ended_at IS NULL`, proposal.CreatedBy).
		QueryRow(func(row pgx.Row) error { return row.Scan(&activeHolds, &heldPods) })
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	quota := proposal.Quota
	if activeHolds+1 > quota.Holds || heldPods+len(proposal.Plan.Members) > quota.Pods {
		return fmt.Errorf("%w: %s has %d holds for %d pods, and the limit is %d holds and %d pods; release some",
			holds.ErrOverQuota, proposal.CreatedBy, activeHolds, heldPods, quota.Holds, quota.Pods)
	}
	return nil
}

func (s *Store) findHold(ctx context.Context, where string, args ...any) (*holds.Record, error) {
	var advice []byte
	row := s.pool.QueryRow(ctx, `SELECT `+holdColumns+`, advice FROM holds WHERE `+where+` ORDER BY serial DESC LIMIT 1`, args...)
	h, err := scanHold(row, &advice)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read a hold: %w", err)
	}
	h.EncodedAdvice = advice
	return h, nil
}

// Hold returns the latest hold with an id, including its advice. It returns nil if there is none.
func (s *Store) Hold(ctx context.Context, id string) (*holds.Record, error) {
	return s.findHold(ctx, `id = $1`, id)
}

// HoldByKey is like Hold, but finds the hold by its owner and idempotency key.
func (s *Store) HoldByKey(ctx context.Context, owner, key string) (*holds.Record, error) {
	return s.findHold(ctx, `owner = $1 AND idempotency_key = $2`, owner, key)
}

// Holds returns up to limit holds whose serial is less than below, the newest first.
func (s *Store) Holds(ctx context.Context, filter holds.Filter, below int64, limit int) ([]*holds.Record, error) {
	// CollectRows returns the query's error.
	rows, _ := s.pool.Query(ctx, `SELECT `+holdColumns+` FROM holds
		WHERE serial < $1 AND ($2 OR ended_at IS NULL OR `+podsUsingResources+` > 0) AND $3 IN ('', owner) AND ($4 = '' OR $4 = ANY (nodes))
		ORDER BY serial DESC LIMIT $5`, below, filter.IncludeEnded, filter.Owner, filter.Node, limit)
	records, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*holds.Record, error) { return scanHold(row) })
	if err != nil {
		return nil, fmt.Errorf("list holds: %w", err)
	}
	return records, nil
}

// changeHold updates the hold whose id is $1. It returns nil if that hold is not active, or if $2 names a caller
// other than the one who took the hold.
func (s *Store) changeHold(ctx context.Context, set string, args ...any) (*holds.Record, error) {
	h, err := scanHold(s.pool.QueryRow(ctx, `UPDATE holds SET changed = DEFAULT, `+set+`
		WHERE id = $1 AND ended_at IS NULL AND $2 IN ('', created_by) RETURNING `+holdColumns, args...))
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("change hold %s: %w", args[0], err)
	}
	return h, nil
}

// RenewHold extends a hold by ttl, or by the hold's own TTL if ttl is 0. It returns nil if the hold is not active.
func (s *Store) RenewHold(ctx context.Context, id, caller string, ttl time.Duration) (*holds.Record, error) {
	const kept = `coalesce(nullif($3::interval, '0'), ttl)`
	return s.changeHold(ctx, `ttl = `+kept+`, expires_at = `+holdTime+` + `+kept, id, caller, ttl)
}

// ReleaseHold ends a hold. It returns nil if the hold is not active.
func (s *Store) ReleaseHold(ctx context.Context, id, caller string) (*holds.Record, error) {
	return s.changeHold(ctx, `state = 'released', ended_at = now()`, id, caller)
}

// FinishMembers records the pods that no longer need their holds, and ends each hold whose pods are all done.
// done has the pods' UIDs by the hold's serial and the member's index.
func (s *Store) FinishMembers(ctx context.Context, done map[int64]map[int]string) error {
	var batch pgx.Batch
	for _, serial := range slices.Sorted(maps.Keys(done)) {
		uids := make(map[int]string, len(done[serial]))
		for index, uid := range done[serial] {
			uids[index] = storable(uid)
		}
		batch.Queue(`UPDATE holds SET changed = DEFAULT, done = $2 || done WHERE serial = $1 AND ended_at IS NULL`, serial, uids)
		batch.Queue(`UPDATE holds SET state = 'fulfilled', ended_at = now()
			WHERE serial = $1 AND ended_at IS NULL AND pods = (SELECT count(*) FROM jsonb_object_keys(done))`, serial)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("end holds: %w", err)
	}
	return nil
}

// SaveLostPlaces records why places are lost. A nil place is usable again.
func (s *Store) SaveLostPlaces(ctx context.Context, places map[model.MemberKey]*model.LostPlace) error {
	changes := map[int64]map[int]*model.LostPlace{}
	for key, place := range places {
		if changes[key.Serial] == nil {
			changes[key.Serial] = map[int]*model.LostPlace{}
		}
		if place != nil {
			place = &model.LostPlace{Pod: storable(place.Pod), Node: place.Node, Reason: storable(place.Reason)}
		}
		changes[key.Serial][key.Index] = place
	}
	var batch pgx.Batch
	for _, serial := range slices.Sorted(maps.Keys(changes)) {
		batch.Queue(`UPDATE holds SET changed = DEFAULT, lost_places = jsonb_strip_nulls(lost_places || $2) WHERE serial = $1`,
			serial, changes[serial])
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save the places that holds have lost: %w", err)
	}
	return nil
}

// AnyHoldTaken reports whether a hold was ever taken, even one that has been pruned since.
func (s *Store) AnyHoldTaken(ctx context.Context) (taken bool, _ error) {
	err := s.pool.QueryRow(ctx, `SELECT is_called FROM holds_serial_seq`).Scan(&taken)
	return taken, err
}

// Prune deletes the holds, grants and incidents that are past their retention. A hold without advice is the extender's.
// A hold stays for as long as it has a grant, so that users can see who has the granted resources.
func (s *Store) Prune(ctx context.Context, keep *history.Retention) error {
	var batch pgx.Batch
	batch.Queue(`DELETE FROM holds WHERE ended_at < CASE WHEN advice IS NULL THEN $1::timestamptz ELSE $2::timestamptz END
		AND NOT EXISTS (SELECT FROM grants WHERE hold_serial = holds.serial)`, keep.Cutoff(keep.BindHolds), keep.Cutoff(keep.Holds))
	batch.Queue(`DELETE FROM grants WHERE ended_at < $1`, keep.Cutoff(keep.Holds))
	batch.Queue(`DELETE FROM incidents WHERE time < $1`, keep.Cutoff(keep.Incidents))
	// Pruning generations comes last, because its lock keeps new holds waiting until the commit.
	queuePruneGenerations(&batch)
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("delete old holds and incidents: %w", err)
	}
	return nil
}
