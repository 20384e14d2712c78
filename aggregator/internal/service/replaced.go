package service

import (
	"context"
	"maps"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Reloads counts the times that the database was found restarted, restored or replaced. A caller that remembers
// what it has stored must store that again when the count changes.
func (s *Service) Reloads() int64 { return s.following.reloads.Load() }

// reload replaces the fleet's stored state with that of a database which may have lost commits. Such a database
// gives out the same generations, revisions and serials again, so the numbers in memory cannot be trusted.
func (s *Service) reload(ctx context.Context, f *follower) error {
	// A report that the old database committed must not reach the fleet afterwards.
	select {
	case s.committing <- struct{}{}:
		defer func() { <-s.committing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.Fleet.RewindGenerations()
	stored := map[string]bool{}
	changes, err := s.store.Changes(ctx, model.Cursor{}, model.NodeTaker{
		Wants: func(node model.Record) bool {
			stored[node.Name] = true
			known := s.Fleet.Sources(node.Name)
			isCapture := known.Report != nil && known.Generation == 0
			return !isCapture
		},
		Take: func(node model.Record) { s.takeNode(node, f.log) },
	})
	if err != nil {
		return err
	}
	s.dropUnstoredNodes(stored)
	if err := s.loadDefinitions(ctx, f, changes.Definitions); err != nil {
		return err
	}
	s.forgetChangesToLostHolds(changes)
	changes.Replaced = true
	s.applyChanges(f, changes)
	s.following.reloads.Add(1)
	f.log.Warn("Postgres was restarted, restored or replaced; nodes, definitions and holds are now as it has them")
	return nil
}

// dropUnstoredNodes forgets the reports of nodes that the database does not have. Their exporters send them again.
func (s *Service) dropUnstoredNodes(stored map[string]bool) {
	for _, name := range s.Fleet.Names() {
		if !stored[name] {
			s.Fleet.DropReport(name, s.Fleet.Sources(name).Generation)
		}
	}
}

// forgetChangesToLostHolds drops the queued changes to holds that the
// database no longer has, since another hold may have taken their serials.
func (s *Service) forgetChangesToLostHolds(stored model.Changes) {
	view := s.Fleet.Snapshot()
	survived := map[int64]bool{}
	for _, g := range stored.Grants {
		if !g.Ended {
			survived[g.Serial] = s.Fleet.Sources(g.Node).Grant(g.MemberKey) != nil
		}
	}
	for _, h := range stored.Holds {
		known := view.Hold(h.ID)
		survived[h.Serial] = known != nil && known.Serial == h.Serial
	}
	u := &s.unsavedHolds
	u.mu.Lock()
	maps.DeleteFunc(u.grants, func(key model.MemberKey, _ *model.Grant) bool { return !survived[key.Serial] })
	maps.DeleteFunc(u.lostPlaces, func(key model.MemberKey, _ *model.LostPlace) bool { return !survived[key.Serial] })
	u.mu.Unlock()
	s.chores.add(func() {
		maps.DeleteFunc(s.chores.finished, func(serial int64, _ map[int]string) bool { return !survived[serial] })
	})
}
