package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// storedNode is a row of nodes that the transaction has locked.
type storedNode struct {
	model.Receipt
	digest      int64
	lastSeen    time.Time
	since       *time.Time
	deleted     *time.Time
	openDigests []int64
	takeovers   takeovers
}

// confirmed returns the last time at which history knows the stored state to hold.
// That is later than lastSeen if the state began before the clock was set back.
func (n *storedNode) confirmed() time.Time {
	return latest(n.lastSeen, orZero(n.since))
}

// isBaseOf reports whether history's open parts are those of the state just before a change.
func (n *storedNode) isBaseOf(change *history.Entry) bool {
	hasExportersSnapshot := n.deleted == nil && n.since != nil && !n.takeovers.clash
	next := model.Position{Epoch: n.Position.Epoch, Sequence: n.Position.Sequence + 1}
	return hasExportersSnapshot && change.Position == next && n.digest == edgehistory.Digest(change.Change.BaseChecksum, n.Position)
}

// correctFutureLastSeen makes the node stale if it was last seen before the clock was set back.
func (n *storedNode) correctFutureLastSeen(bounds history.Bounds) {
	limit, stale := bounds.FutureLimit(time.Now())
	if n.lastSeen.After(limit) {
		n.lastSeen = stale
	}
}

// A report is refused if its epoch is more than maxEpochStep above both the stored epoch and epochLimitBase. The
// limit rises with the stored epoch, so a node's own exporter always has a later epoch to move to.
const (
	epochLimitBase = 1 << 62
	maxEpochStep   = 1 << 20
)

// lockNodes locks and reads the rows of the named nodes. It first creates the missing rows of those in withSnapshots.
func lockNodes(ctx context.Context, tx pgx.Tx, names, withSnapshots []string) (map[string]*storedNode, error) {
	var batch pgx.Batch
	// Every statement here looks rows up by key. A cached plan from when the tables were small would scan whole tables.
	batch.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`)
	// A row must exist to be locked. Generation 0 never outlasts the transaction.
	batch.Queue(`INSERT INTO nodes (name, epoch, sequence, generation, whole_snapshot, observed_at, last_seen)
		SELECT name, 0, 0, 0, '', now(), now() FROM unnest($1::text[]) AS new (name)
		WHERE NOT EXISTS (SELECT FROM nodes WHERE nodes.name = new.name AND nodes.name = ANY ($1))
		ORDER BY name ON CONFLICT DO NOTHING`, withSnapshots)
	nodes := make(map[string]*storedNode, len(names))
	batch.Queue(`SELECT name, epoch, sequence, generation, digest, last_seen, since, deleted_at, taken_over_at, contested, name_clash
		FROM nodes WHERE name = ANY ($1) ORDER BY name FOR UPDATE`, names).
		Query(func(rows pgx.Rows) error {
			var name string
			var n storedNode
			var takenOver *time.Time
			columns := []any{
				&name, &n.Position.Epoch, &n.Position.Sequence, &n.Generation, &n.digest, &n.lastSeen, &n.since, &n.deleted,
				&takenOver, &n.takeovers.contested, &n.takeovers.clash,
			}
			_, err := pgx.ForEachRow(rows, columns, func() error {
				n.takeovers.last = orZero(takenOver)
				nodes[name] = new(n)
				return nil
			})
			return err
		})
	batch.Queue(openDigests, withSnapshots, history.State, history.Container).
		Query(forEachNodeDigests(func(name string, digests []int64) { nodes[name].openDigests = digests }))
	return nodes, tx.SendBatch(ctx, &batch).Close()
}

// Commit stores reports in one transaction, at most one for each node. A state replaces the stored one if its
// position is later. A repeat or a heartbeat refreshes LastSeen. An older state that is replayed goes only into history.
// A change is stored only if it directly follows the stored state.
func (s *Store) Commit(ctx context.Context, entries []history.Entry, bounds history.Bounds) ([]model.Receipt, error) {
	receipts := make([]model.Receipt, len(entries))
	var names, withSnapshots []string
	for _, e := range entries {
		names = append(names, e.Name)
		if e.Parts != nil && e.Change == nil {
			withSnapshots = append(withSnapshots, e.Name)
		}
	}
	err := s.writeHistory(ctx, func(tx pgx.Tx, w *writes) error {
		nodes, err := lockNodes(ctx, tx, names, withSnapshots)
		if err != nil {
			return err
		}
		for i := range entries {
			stored := nodes[entries[i].Name]
			if stored == nil {
				continue
			}
			receipts[i], err = w.applyReport(ctx, tx, &entries[i], stored, bounds)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("commit reports: %w", err)
	}
	return receipts, nil
}

// applyReport queues the writes for one report, and returns the receipt for its exporter.
func (w *writes) applyReport(
	ctx context.Context, tx pgx.Tx, e *history.Entry, stored *storedNode, bounds history.Bounds,
) (model.Receipt, error) {
	if e.Position.Epoch > max(stored.Position.Epoch, epochLimitBase)+maxEpochStep {
		w.batch.Queue(`DELETE FROM nodes WHERE name = $1 AND generation = 0`, e.Name)
		return model.Receipt{EpochTooHigh: true}, nil
	}
	stored.correctFutureLastSeen(bounds)
	receipt := stored.Receipt
	if e.Change != nil {
		if !stored.isBaseOf(e) {
			return receipt, nil
		}
		// Only the parts that must end are listed. The digest has shown that the other open parts are right.
		stored.openDigests = append(slices.Clip(e.Change.Removed), edgehistory.StateDigest(stored.Position))
	}
	digest := edgehistory.Digest(e.Checksum, e.Position)
	samePosition := stored.Generation > 0 && e.Position == stored.Position
	clashIsOver := w.followTakeovers(e, stored)
	// needsSnapshot is true when history has no open state from the exporter that a heartbeat could confirm.
	needsSnapshot := stored.deleted != nil || stored.since == nil || clashIsOver
	needsStandIn := stored.takeovers.clash && e.Parts != nil && !e.Position.Before(stored.Position)
	if needsStandIn {
		var err error
		e, receipt.StandIn, err = withStandIn(ctx, tx, e)
		if err != nil {
			return receipt, err
		}
	}
	isHeartbeat := e.Parts == nil
	canConfirm := samePosition && !needsSnapshot
	isNewer := stored.Generation == 0 || stored.Position.Before(e.Position)
	isNeededAgain := samePosition && needsSnapshot && !e.Replayed
	switch {
	case canConfirm && (isHeartbeat || digest == stored.digest):
		receipt.Current = true
		if !e.Replayed {
			w.touch(e, stored, bounds)
		}
	case isHeartbeat:
		// A heartbeat that confirms nothing writes nothing, and its receipt is not current.
	case isNewer || isNeededAgain:
		w.replace(e, stored, digest, bounds)
		receipt.Current = true
		receipt.Position = e.Position
		receipt.Generation++
	case e.Replayed && !samePosition:
		return receipt, w.insertLate(ctx, tx, e, bounds)
	}
	if receipt.Current && e.Usage != nil {
		// A report can have measured the devices and not the CPUs, which must then not count as unused.
		if len(e.Usage.Namespaces) > 0 || len(e.Usage.Devices) == 0 {
			w.addUsage(e)
		}
		w.addDeviceUsage(e)
	}
	return receipt, nil
}

// touch refreshes a node's last-seen time. If the node was stale, the other aggregators are notified at once.
func (w *writes) touch(e *history.Entry, stored *storedNode, bounds history.Bounds) {
	wasStale := e.LastSeen.Sub(stored.lastSeen) > bounds.StaleAfter
	w.touched.add(e.Name, latest(stored.lastSeen, e.LastSeen), wasStale)
	if wasStale {
		w.markOutdated(stored.lastSeen, e.LastSeen)
	}
}

// replace stores a node's new state. Whatever age the report claims, the new state starts after the
// last time at which the old state was confirmed.
func (w *writes) replace(e *history.Entry, stored *storedNode, digest int64, bounds history.Bounds) {
	confirmed := stored.confirmed()
	since := latest(e.Since, bounds.Oldest)
	if stored.Generation > 0 {
		since = latest(since, confirmed.Add(time.Microsecond))
	}
	// An exporter that was cut off for so long that its node was retired still has the states of that time in its spool.
	deleted := orZero(stored.deleted)
	if !e.Replayed {
		since = latest(since, deleted)
	}
	silent := bounds.SilentFrom(stored.Position, e.Position, confirmed, since)
	if since.Before(deleted) {
		w.endRetiredPartsAt(e.Name, deleted, since, silent)
	}
	// After the clock was set back, since can lie in the future. The last-seen time must not follow it there.
	lastSeen := e.LastSeen
	if e.Replayed && since.Before(lastSeen) {
		lastSeen = since
	}
	w.batch.Queue(`UPDATE nodes SET epoch = $2, sequence = $3, generation = generation + 1, whole_snapshot = '', digest = $4,
		observed_at = $5, last_seen = $6, since = $7, deleted_at = NULL, changed = DEFAULT WHERE name = $1`,
		e.Name, e.Position.Epoch, e.Position.Sequence, digest, e.ObservedAt, lastSeen, since)
	w.setOpenParts(e.Name, stored.openDigests, e.Parts, since, stateEnd{heard: confirmed, silent: silent}, e.Position)
	w.notify = true
	knownUntil := latest(since, lastSeen).Add(bounds.StaleAfter)
	switch {
	case stored.Generation == 0 || time.Since(since) > rollupDelay:
		w.markOutdated(since, knownUntil)
	case silent.IsZero() && since.Sub(confirmed) > bounds.StaleAfter:
		w.markOutdated(confirmed, knownUntil)
	}
	if stored.Generation > 0 && time.Since(since) > rollupDelay {
		w.markOutdated(confirmed, since)
	}
}

// LastSeen calls each with the generation of every named node, and the time at which any aggregator last heard from it.
func (s *Store) LastSeen(ctx context.Context, names []string, each func(model.Record)) error {
	const query = `SELECT name, generation, last_seen FROM nodes WHERE name = ANY ($1)`
	rows, _ := s.pool.Query(ctx, query, names) // ForEachRow returns the query's error.
	var n model.Record
	_, err := pgx.ForEachRow(rows, []any{&n.Name, &n.Generation, &n.LastSeen}, func() error {
		each(n)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read when nodes were heard: %w", err)
	}
	return nil
}

// CorrectFutureLastSeen makes the named nodes stale if they were last seen before the clock was set back.
// Otherwise a dead node would be fresh again when the clock reaches that time.
func (s *Store) CorrectFutureLastSeen(ctx context.Context, names []string, bounds history.Bounds) error {
	limit, stale := bounds.FutureLimit(time.Now())
	// A row that is locked is left to the next call, so that this statement cannot deadlock with a commit.
	_, err := s.pool.Exec(ctx, `UPDATE nodes SET last_seen = $3
		WHERE name IN (SELECT name FROM nodes WHERE name = ANY ($1) AND last_seen > $2 FOR UPDATE SKIP LOCKED)`, names, limit, stale)
	if err != nil {
		return fmt.Errorf("correct last-seen times in the future: %w", err)
	}
	return nil
}
