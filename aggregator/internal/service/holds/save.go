package holds

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// saveGrants commits the queued grants and lost places. What fails stays queued.
// It must come before anything that ends a hold, or a pod's resources would be free in between.
func (t *Tracker) saveGrants(ctx context.Context) error {
	if !t.pending.hasGrantsOrLostPlaces() {
		return nil
	}
	// Holds are named by their serials, which a database that has lost commits gives to other holds.
	if err := t.replica.CatchUp(ctx); err != nil {
		return err
	}
	grants, lostPlaces := t.pending.copyGrantsAndLostPlaces()
	// Rows are written in order, so two aggregators cannot deadlock.
	inOrder := slices.SortedFunc(maps.Values(grants), func(a, b *model.Grant) int { return a.Compare(b.MemberKey) })
	if err := t.store.SaveGrants(ctx, inOrder); err != nil {
		return err
	}
	if err := t.store.SaveLostPlaces(ctx, lostPlaces); err != nil {
		return err
	}
	t.grantChecks.forget(inOrder)
	t.pending.dropSavedGrantsAndLostPlaces(grants, lostPlaces)
	t.replica.MarkOutdated()
	return nil
}

// queueFinish notes that a place is no longer needed for a pod.
func (t *Tracker) queueFinish(place model.Place, pod string) {
	t.pending.setFinished(place, pod)
	t.replica.Wake()
}

// SaveFinished commits the members that need their holds no more, after the grants of their pods.
// It reports whether a hold may have changed. What fails stays queued.
func (t *Tracker) SaveFinished(ctx context.Context) (changed bool, _ error) {
	if !t.pending.hasFinished() {
		return false, nil
	}
	// Holds are named by their serials, which a database that has lost commits gives to other holds.
	if err := t.replica.CatchUp(ctx); err != nil {
		return false, err
	}
	finished := t.pending.copyFinished()
	if len(finished) == 0 {
		return false, nil
	}
	if err := t.saveGrants(ctx); err != nil {
		return true, err
	}
	if err := t.store.FinishMembers(ctx, finished); err != nil {
		return true, err
	}
	t.pending.dropSavedFinished(finished)
	return true, nil
}

// DropChangesToLostHolds drops the queued changes to holds that the
// database no longer has, since another hold may have taken their serials.
func (t *Tracker) DropChangesToLostHolds(stored model.Changes) {
	snapshot := t.cluster.Fleet.Snapshot()
	survived := map[int64]bool{}
	for _, g := range stored.Grants {
		if !g.Ended {
			survived[g.Serial] = t.cluster.Fleet.Sources(g.Node).Grant(g.MemberKey) != nil
		}
	}
	for _, h := range stored.Holds {
		known := snapshot.Hold(h.ID)
		survived[h.Serial] = known != nil && known.Serial == h.Serial
	}
	t.pending.keepOnlyHolds(survived)
}
