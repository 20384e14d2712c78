package service

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const (
	// expireHoldsEvery is well below the gap that the store takes for an outage.
	expireHoldsEvery = 250 * time.Millisecond
	reviewHoldsEvery = time.Second
	// upkeepTimeout ends a call on a dead connection, so that the next one can open another.
	upkeepTimeout = 5 * time.Second
)

// unsavedHolds is the changes to grants and lost places that the store has yet to commit.
type unsavedHolds struct {
	mu     sync.Mutex
	grants map[model.MemberKey]*model.Grant
	// lostPlaces has nil for a place that is usable again.
	lostPlaces map[model.MemberKey]*model.LostPlace
}

func (u *unsavedHolds) setGrant(g *model.Grant) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.grants == nil {
		u.grants = map[model.MemberKey]*model.Grant{}
	}
	u.grants[g.MemberKey] = g
}

func (u *unsavedHolds) setLostPlace(key model.MemberKey, place *model.LostPlace) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lostPlaces == nil {
		u.lostPlaces = map[model.MemberKey]*model.LostPlace{}
	}
	u.lostPlaces[key] = place
}

func (u *unsavedHolds) empty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.grants)+len(u.lostPlaces) == 0
}

// saveHolds commits the queued grants and lost places. What fails stays queued.
// It must come before anything that ends a hold, or a pod's resources would be free in between.
func (s *Service) saveHolds(ctx context.Context) error {
	u := &s.unsavedHolds
	if u.empty() {
		return nil
	}
	// Holds are named by their serials, which a database that has lost commits gives to other holds.
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	u.mu.Lock()
	grants := maps.Clone(u.grants)
	lostPlaces := maps.Clone(u.lostPlaces)
	u.mu.Unlock()
	// Rows are written in order, so two aggregators cannot deadlock.
	inOrder := slices.SortedFunc(maps.Values(grants), func(a, b *model.Grant) int { return a.Compare(b.MemberKey) })
	if err := s.store.SaveGrants(ctx, inOrder); err != nil {
		return err
	}
	if err := s.store.SaveLostPlaces(ctx, lostPlaces); err != nil {
		return err
	}
	s.grantChecks.forget(inOrder)
	u.mu.Lock()
	maps.DeleteFunc(u.grants, func(key model.MemberKey, g *model.Grant) bool { return grants[key] == g })
	maps.DeleteFunc(u.lostPlaces, func(key model.MemberKey, place *model.LostPlace) bool {
		saved, found := lostPlaces[key]
		return found && saved == place
	})
	u.mu.Unlock()
	s.chores.outdate()
	return nil
}

// finishMembers commits the members that need their holds no more, after the grants of their pods.
func (s *Service) finishMembers(ctx context.Context, done map[int64]map[int]string) error {
	if err := s.saveHolds(ctx); err != nil {
		return err
	}
	return s.store.FinishMembers(ctx, done)
}

// maintainHolds expires and reviews holds until ctx ends.
func (s *Service) maintainHolds(ctx context.Context, log *slog.Logger) {
	// These grants were read before the watch listed its pods, so a pod that the list lacks has ended.
	for _, g := range s.Fleet.Grants() {
		s.grantChecks.noteSeen(g.MemberKey)
	}
	run := func(what string, every time.Duration, work func(context.Context) error) {
		repeat(ctx, log, what, every, func(ctx context.Context) error {
			// Owners cannot renew while Postgres is away. Skipping the check makes the store treat that time as an outage.
			if s.storeAway.Load() {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
			defer cancel()
			return work(ctx)
		})
	}
	var running sync.WaitGroup
	running.Go(func() { run("review holds", reviewHoldsEvery, s.reviewHolds) })
	run("expire holds", expireHoldsEvery, func(ctx context.Context) error {
		if s.Fleet.Snapshot().HoldCount() == 0 {
			return nil
		}
		return s.expireHolds(ctx)
	})
	running.Wait()
}

// knowsPods reports whether the watch is synced and connected. It is true if no cluster is watched.
func (s *Service) knowsPods() bool { return s.checkSynced() == nil && s.lost() == "" }

// expireHolds ends the holds that are past their time. It leaves that to other aggregators
// while it does not know the cluster's pods, since some may have taken up their holds.
func (s *Service) expireHolds(ctx context.Context) error {
	s.settleHolds()
	measuredAt := time.Now()
	silences := s.silenceByHold()
	if err := s.saveHolds(ctx); err != nil {
		return err
	}
	if !s.knowsPods() {
		return nil
	}
	// Saving takes time, in which the silences have grown.
	for serial := range silences {
		silences[serial] += time.Since(measuredAt)
	}
	return s.store.ExpireHolds(ctx, silences)
}

// reviewHolds compares holds and grants with the cluster as it stands. That
// also finds what happened while no aggregator ran, which no event tells of.
func (s *Service) reviewHolds(ctx context.Context) error {
	if !s.knowsPods() {
		return nil
	}
	now := s.Now()
	holds := slices.DeleteFunc(now.Holds(), isBindHold)
	// One aggregator records lost places, so that one whose watch is behind does not undo them.
	if s.Leading() {
		for _, h := range holds {
			s.noteLostPlaces(now, h)
		}
	}
	for _, p := range s.boundWithoutPlace(now.Snapshot, holds) {
		s.forfeitElsewhere(p)
	}
	s.endGrants()
	return s.saveHolds(ctx)
}
