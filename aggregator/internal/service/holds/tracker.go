package holds

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/work"
)

const (
	// expireHoldsEvery is well below the gap that the store takes for an outage.
	expireHoldsEvery = 250 * time.Millisecond
	reviewHoldsEvery = time.Second
	// upkeepTimeout ends a call on a dead connection, so that the next one can open another.
	upkeepTimeout = 5 * time.Second
)

// TrackerStore records what becomes of holds and of their pods.
type TrackerStore interface {
	FinishMembers(ctx context.Context, done map[int64]map[int]string) error
	ExpireHolds(ctx context.Context, silences map[int64]time.Duration) error
	SaveGrants(context.Context, []*model.Grant) error
	SaveLostPlaces(context.Context, map[model.MemberKey]*model.LostPlace) error
}

// TrackerReplica is a Replica that can be asked for a round, in which it calls SettleChangedNodes and SaveFinished.
type TrackerReplica interface {
	Replica
	Wake()
	MarkOutdated()
}

// Tracker matches pods with the places of holds, gives those pods their grants, and ends holds and grants.
// It is safe for concurrent use.
type Tracker struct {
	now     func() time.Time
	cluster *cluster.Cluster
	store   TrackerStore
	replica TrackerReplica
	health  Health
	// describe words the cause of a lost place, which is stored as a sentence.
	describe func(reason.Cause) string

	// placesMu lets one goroutine at a time match pods with the places of holds.
	placesMu    sync.Mutex
	pending     *pendingChanges
	grantChecks grantChecks
}

// NewTracker returns a tracker that follows the cluster's changes from now on.
func NewTracker(
	now func() time.Time, c *cluster.Cluster, store TrackerStore, replica TrackerReplica, health Health, describe func(reason.Cause) string,
) *Tracker {
	t := &Tracker{
		now:         now,
		cluster:     c,
		store:       store,
		replica:     replica,
		health:      health,
		describe:    describe,
		pending:     newPendingChanges(),
		grantChecks: grantChecks{from: map[model.MemberKey]time.Time{}},
	}
	c.Events.NodeChanged.Subscribe(func(node string) {
		t.pending.addChangedNode(node)
		replica.Wake()
	})
	c.Events.BoundPodEnding.Subscribe(t.finishTakenBy)
	c.Events.BoundPodChanged.Subscribe(func(p *cluster.Pod) {
		if p.HoldRef != nil {
			t.giveUpPlaceOfMisplacedPod(p)
		}
	})
	c.Events.PodDeleting.Subscribe(func(p *cluster.Pod) {
		if p.Node == "" && p.HoldRef != nil {
			t.giveUpPlaceOfDeletedPod(p)
		}
	})
	return t
}

// Run expires and reviews holds until ctx ends. leading reports whether this aggregator is the leader.
func (t *Tracker) Run(ctx context.Context, log *slog.Logger, leading func() bool) {
	// These grants were read before the watch listed its pods, so a pod that the list lacks has ended.
	for _, g := range t.cluster.Fleet.Grants() {
		t.grantChecks.noteSeen(g.MemberKey)
	}
	run := func(what string, every time.Duration, task func(context.Context) error) {
		work.Repeat(ctx, log, what, every, func(ctx context.Context) error {
			// Owners cannot renew while Postgres is away. Skipping the check makes the store treat that time as an outage.
			if t.health.CheckStore() != nil {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
			defer cancel()
			return task(ctx)
		})
	}
	var running sync.WaitGroup
	running.Go(func() {
		run("review holds", reviewHoldsEvery, func(ctx context.Context) error { return t.reviewHolds(ctx, leading()) })
	})
	run("expire holds", expireHoldsEvery, func(ctx context.Context) error {
		if t.cluster.Fleet.Snapshot().HoldCount() == 0 {
			return nil
		}
		return t.ExpireDue(ctx)
	})
	running.Wait()
}

// ExpireDue ends the holds that are past their time. It leaves that to other aggregators
// while it does not know the cluster's pods, since some may have taken up their holds.
func (t *Tracker) ExpireDue(ctx context.Context) error {
	t.SettleChangedNodes()
	measuredAt := t.now()
	silences := t.silenceByHold()
	if err := t.saveGrants(ctx); err != nil {
		return err
	}
	if !t.cluster.IsCurrent() {
		return nil
	}
	// Saving takes time, in which the silences have grown.
	for serial := range silences {
		silences[serial] += t.now().Sub(measuredAt)
	}
	return t.store.ExpireHolds(ctx, silences)
}

// reviewHolds compares holds and grants with the cluster as it stands. That
// also finds what happened while no aggregator ran, which no event tells of.
func (t *Tracker) reviewHolds(ctx context.Context, leading bool) error {
	if !t.cluster.IsCurrent() {
		return nil
	}
	now := t.cluster.Now()
	holds := slices.DeleteFunc(now.Holds(), holdplaces.IsBindHold)
	// One aggregator records lost places, so that one whose watch is behind does not undo them.
	if leading {
		for _, h := range holds {
			t.noteLostPlaces(now, h)
		}
	}
	for _, p := range t.boundWithoutPlace(now.Snapshot, holds) {
		t.giveUpPlaceOfMisplacedPod(p)
	}
	t.endGrants()
	return t.saveGrants(ctx)
}

// noteLostPlaces queues what has changed about a hold's places since it was stored.
func (t *Tracker) noteLostPlaces(now placement.Fleet, h *model.Hold) {
	lost := t.lostPlaces(now, h)
	for i, place := range lost {
		if h.Lost[i] != place {
			t.pending.setLostPlace(model.MemberKey{Serial: h.Serial, Index: i}, &place)
		}
	}
	for i := range h.Lost {
		// A place whose pod has started elsewhere keeps its reason.
		_, stillLost := lost[i]
		if !stillLost && h.Done[i] == "" {
			t.pending.setLostPlace(model.MemberKey{Serial: h.Serial, Index: i}, nil)
		}
	}
}

// lostPlaces returns a hold's lost places in the form in which they are stored, by index.
func (t *Tracker) lostPlaces(now placement.Fleet, h *model.Hold) map[int]model.LostPlace {
	places := map[int]model.LostPlace{}
	for i, cause := range holdplaces.Lost(now, h) {
		member := &h.Members[i]
		places[i] = model.LostPlace{Pod: member.Name, Node: member.Node, Reason: t.describe(cause)}
	}
	return places
}
