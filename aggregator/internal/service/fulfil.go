package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func isBindHold(h *model.Hold) bool { return strings.HasPrefix(h.ID, bindPrefix) }

// settleHolds looks at the nodes that have changed. It gives each pod that has taken
// up a place its grant, and finishes the members that their nodes now account for.
func (s *Service) settleHolds() {
	s.placesMu.Lock()
	defer s.placesMu.Unlock()
	var touched map[string]bool
	s.chores.mu.Lock()
	if len(s.chores.touched) > 0 {
		touched = s.chores.touched
		s.chores.touched = map[string]bool{}
	}
	s.chores.mu.Unlock()
	for name := range touched {
		if len(s.Fleet.Sources(name).Places) > 0 {
			s.finishWhere(name, (*model.Node).AccountsFor)
		}
	}
}

func (s *Service) finishWhere(name string, needless func(*model.Node, *model.Pod) bool) {
	view := s.Fleet.Publish() // The change that touched the node may be part of a batch.
	node := view.Get(name)
	if node == nil {
		return
	}
	for i, taker := range node.Takers {
		if taker == nil {
			continue
		}
		s.grant(view, node.Places[i], taker, name)
		if needless(node, taker) {
			s.chores.finish(node.Places[i], taker.Identity())
		}
	}
}

// finishTakenBy is called for a bound pod that has ended.
func (s *Service) finishTakenBy(p *Pod) {
	promises := s.Fleet.Sources(p.Node).Places
	if len(promises) == 0 {
		return
	}
	s.finishWhere(p.Node, func(_ *model.Node, taker *model.Pod) bool { return taker.Is(p.Pod) })
	for _, promise := range promises {
		if promise.Member().Pod.UID == p.UID && p.UID != "" {
			s.chores.finish(promise, p.Identity())
		}
	}
}

// boundNaming returns the bound pods that name a hold.
func (s *Service) boundNaming(id string) (bound []*model.Pod) {
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	for _, p := range s.pods.byName {
		if p.Node != "" && p.HoldRef != nil && p.HoldRef.Hold == id {
			bound = append(bound, p.Pod)
		}
	}
	return bound
}

// boundWithoutPlace returns the bound pods that belong to one of some holds and
// have neither taken up nor given up a place in it, in order of name.
func (s *Service) boundWithoutPlace(view cache.Snapshot, holds []*model.Hold) (bound []*Pod) {
	if len(holds) == 0 {
		return nil
	}
	named := map[string]bool{}
	settled := map[string]bool{}
	var plans []*model.Plan
	for _, h := range holds {
		plans = append(plans, h.Plan)
		maps.Copy(settled, h.Earlier)
		for i, m := range h.Members {
			if m.ByName {
				named[cmp.Or(m.Namespace, "default")+"/"+m.Name] = true
			}
			if h.Done[i] != "" {
				settled[h.Done[i]] = true
			} else if taker := view.Taker(model.Place{Plan: h.Plan, Index: i}); taker != nil {
				settled[taker.Identity()] = true
			}
		}
	}
	for node, pod := range model.UnwatchedPodsOf(view, plans...) {
		if !settled[pod.Identity()] {
			bound = append(bound, &Pod{Pod: pod, Node: node})
		}
	}
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	for name, p := range s.pods.byName {
		belongs := named[name] || p.HoldRef != nil && view.Hold(p.HoldRef.Hold) != nil
		if belongs && p.Node != "" && !settled[p.Identity()] {
			bound = append(bound, p)
		}
	}
	slices.SortFunc(bound, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
	return bound
}

// openMembers returns those of a pod's hold that it could be, and that no other pod is.
// Those that ask for the same as the pod come before any others, which are then left out.
func openMembers(view cache.Snapshot, pod *model.Pod) (open []model.Place) {
	h := view.HoldFor(pod)
	if h == nil || isBindHold(h) || slices.Contains(slices.Collect(maps.Values(h.Done)), pod.Identity()) {
		return nil
	}
	for i := range h.Members {
		if h.Done[i] != "" || !h.Suits(i, pod) {
			continue
		}
		promise := model.Place{Plan: h.Plan, Index: i}
		if taker := view.Taker(promise); taker == nil || taker.Is(pod) {
			open = append(open, promise)
		}
	}
	if pod.Shape == nil {
		return open // Only a report tells of the pod.
	}
	if like := slices.DeleteFunc(slices.Clone(open), func(p model.Place) bool { return !p.Member().Pod.Shape.Like(pod.Shape) }); len(like) > 0 {
		return like
	}
	return open
}

// forfeit gives up the place of a pod that was deleted before it was bound.
func (s *Service) forfeit(p *Pod) {
	if p.HoldRef == nil || s.store == nil {
		return
	}
	s.placesMu.Lock()
	defer s.placesMu.Unlock()
	place, found := s.placeToForfeit(openMembers(s.Fleet.Snapshot(), p.Pod), p)
	if found {
		s.chores.finish(place, p.Identity())
	}
}

// forfeitElsewhere gives up the place of a pod that was bound to another node
// than its hold's. The pod keeps what the place had of cluster-wide pools.
func (s *Service) forfeitElsewhere(p *Pod) {
	if s.store == nil || s.checkSynced() != nil {
		return
	}
	s.placesMu.Lock()
	defer s.placesMu.Unlock()
	now := s.Now()
	open := openMembers(now.Snapshot, p.Pod)
	onItsNode := func(place model.Place) bool { return place.Member().Node == p.Node }
	if len(open) == 0 || slices.ContainsFunc(open, onItsNode) {
		return
	}
	// A lost place is given up first, since the others are still of use to the hold's other pods.
	lost := lostPlaces(now, now.Hold(open[0].ID))
	usable := slices.DeleteFunc(slices.Clone(open), func(place model.Place) bool { return lost[place.Index].Reason != "" })
	unusable := slices.DeleteFunc(open, func(place model.Place) bool { return lost[place.Index].Reason == "" })
	place, found := s.placeToForfeit(slices.Concat(unusable, usable), p)
	if !found {
		return
	}
	if why, isLost := lost[place.Index]; isLost {
		s.unsavedHolds.setLostPlace(place.Key(), &why)
	}
	s.grant(now.Snapshot, place, p.Pod, p.Node)
	s.chores.finish(place, p.Identity())
}

// placeToForfeit returns the place that a pod is already giving up, or else the first place that no other pod is
// giving up.
func (s *Service) placeToForfeit(open []model.Place, p *Pod) (_ model.Place, found bool) {
	s.chores.mu.Lock()
	defer s.chores.mu.Unlock()
	for _, finisher := range []string{p.Identity(), ""} {
		for _, place := range open {
			if s.chores.finished[place.Serial][place.Index] == finisher {
				return place, true
			}
		}
	}
	return model.Place{}, false
}

// unheld returns the fleet with the room of some holds free.
func unheld(view cache.Snapshot, ids ...string) cache.Snapshot {
	for _, id := range ids {
		if h := view.Hold(id); h != nil {
			var nodes []string
			for _, m := range h.Members {
				nodes = append(nodes, m.Node)
			}
			view = view.WithoutPlaces(nodes, func(p model.Place) bool { return p.Plan == h.Plan })
		}
	}
	return view
}
