package replica

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// followHeartbeats reads the last-seen times of the nodes that will soon be stale, since their exporters may report to
// another aggregator.
func (r *Replica) followHeartbeats(ctx context.Context) error {
	var names []string
	lately := r.now().Add(-r.cluster.StaleAfter() / 3)
	for node := range r.cluster.Now().From("") {
		if node.Generation > 0 && node.StaleAt(lately) {
			names = append(names, node.Name)
		}
	}
	if names == nil {
		return nil
	}
	defer r.cluster.Fleet.Publish()
	if err := r.store.LastSeen(ctx, names, r.applyLastSeen); err != nil {
		return err
	}
	return r.store.CorrectFutureLastSeen(ctx, names, r.retention.Bounds())
}

// applyLastSeen gives the fleet a stored heartbeat that is newer than its own. The caller must publish the change.
func (r *Replica) applyLastSeen(stored model.Record) {
	limit, _ := r.retention.Bounds().FutureLimit(r.now())
	if stored.LastSeen.After(limit) {
		return
	}
	known := r.cluster.Fleet.Sources(stored.Name)
	if known.Generation == stored.Generation && stored.LastSeen.After(known.LastSeen) {
		r.cluster.Fleet.Batch().Heartbeat(stored.Name, stored.Generation, stored.LastSeen)
	}
}

// wants reports whether the fleet needs a stored node's snapshot. first is set for the first reading of the store.
func (r *Replica) wants(stored model.Record, first bool) bool {
	known := r.cluster.Fleet.Sources(stored.Name)
	hiddenByCapture := first && known.Report != nil && !stored.Deleted
	if hiddenByCapture {
		r.log.Warn("serving a capture in place of the stored node, until its exporter reports", "node", stored.Name)
		return false
	}
	r.applyLastSeen(stored)
	if known.Report == nil && !stored.Deleted {
		return stored.Generation >= known.Generation
	}
	nothingToDelete := stored.Deleted && known.Generation == 0
	return stored.Generation > known.Generation && !nothingToDelete
}

func (r *Replica) knownReport(name string) *model.Report { return r.cluster.Fleet.Sources(name).Report }

// takeNode applies a stored node. It leaves out a node that cannot be read, so that the other nodes still load.
func (r *Replica) takeNode(stored model.Record, report *model.Report, unreadable error) {
	if stored.Deleted {
		r.cluster.Fleet.Batch().DropReport(stored.Name, stored.Generation)
		return
	}
	err := unreadable
	if err == nil {
		err = r.SetReport(report, stored.Generation, stored.LastSeen)
	}
	if err != nil {
		r.log.Error("leaving out a stored node until its exporter reports", "node", stored.Name, "error", err)
	}
}

// PublishReports publishes the batch of reports and heartbeats that the caller has applied.
func (r *Replica) PublishReports() {
	changed := r.reportsChanged.Swap(false)
	r.cluster.Fleet.Publish()
	if changed {
		r.cluster.Announce()
	}
}

// SetReport applies a stored report. The caller must publish the change.
func (r *Replica) SetReport(report *model.Report, generation int64, seen time.Time) error {
	err := r.cluster.Fleet.Batch().SetReport(report, generation, seen)
	r.cluster.Events.NodeChanged.Fire(report.Name)
	r.reportsChanged.Store(true)
	return err
}
