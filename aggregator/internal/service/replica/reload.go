package replica

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Reloads counts the times that the database was found restarted, restored or replaced. A caller that remembers
// what it has stored must store that again when the count changes.
func (r *Replica) Reloads() int64 { return r.reloads.Load() }

// WithoutReload calls commit, and keeps a reload from running until commit has returned.
// commit must store reports and give them to the fleet. It must not call CatchUp.
func (r *Replica) WithoutReload(commit func()) {
	r.committing <- struct{}{}
	defer func() { <-r.committing }()
	commit()
}

// reload replaces the fleet's stored state with that of a database which may have lost commits. Such a database
// gives out the same generations, revisions and serials again, so the numbers in memory cannot be trusted.
func (r *Replica) reload(ctx context.Context, p *position) error {
	// A report that the old database committed must not reach the fleet afterwards.
	select {
	case r.committing <- struct{}{}:
		defer func() { <-r.committing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.cluster.Fleet.RewindGenerations()
	stored := map[string]bool{}
	changes, err := r.store.Changes(ctx, model.Cursor{}, model.NodeTaker{
		Wants: func(node model.Record) bool {
			stored[node.Name] = true
			known := r.cluster.Fleet.Sources(node.Name)
			isCapture := known.Report != nil && known.Generation == 0
			return !isCapture
		},
		Known: r.knownReport,
		Take:  r.takeNode,
	})
	if err != nil {
		return err
	}
	r.dropUnstoredNodes(stored)
	if err := r.loadDefinitions(ctx, p, changes.Definitions); err != nil {
		return err
	}
	r.Reloading.Fire(changes)
	changes.Replaced = true
	r.applyChanges(p, changes)
	r.reloads.Add(1)
	r.log.Warn("Postgres was restarted, restored or replaced; nodes, definitions and holds are now as it has them")
	return nil
}

// dropUnstoredNodes forgets the reports of nodes that the database does not have. Their exporters send them again.
func (r *Replica) dropUnstoredNodes(stored map[string]bool) {
	for _, name := range r.cluster.Fleet.Names() {
		if !stored[name] {
			r.cluster.Fleet.DropReport(name, r.cluster.Fleet.Sources(name).Generation)
		}
	}
}
