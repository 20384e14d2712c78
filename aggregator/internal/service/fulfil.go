package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/fleet"
)

func isBindHold(h *fleet.Hold) bool { return strings.HasPrefix(h.ID, bindPrefix) }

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
		if len(s.Fleet.Sources(name).Promises) > 0 {
			s.finishWhere(name, (*fleet.Node).Accounts)
		}
	}
}

func (s *Service) finishWhere(name string, needless func(*fleet.Node, *fleet.Pod) bool) {
	view := s.Fleet.View()
	node := view.Get(name)
	if node == nil {
		return
	}
	for i, taker := range node.Takers {
		if taker == nil {
			continue
		}
		s.grant(view, node.Promises[i], taker, name)
		if needless(node, taker) {
			s.chores.finish(node.Promises[i], taker.Identity())
		}
	}
}

// finishTakenBy is called for a bound pod that has ended.
func (s *Service) finishTakenBy(p *Pod) {
	promises := s.Fleet.Sources(p.Node).Promises
	if len(promises) == 0 {
		return
	}
	s.finishWhere(p.Node, func(_ *fleet.Node, taker *fleet.Pod) bool { return taker.Is(p.Pod) })
	for _, promise := range promises {
		if promise.Member().Pod.UID == p.UID && p.UID != "" {
			s.chores.finish(promise, p.Identity())
		}
	}
}

// boundNaming returns the bound pods that name a hold.
func (s *Service) boundNaming(id string) (bound []*fleet.Pod) {
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	for _, p := range s.pods.byName {
		if p.Node != "" && p.Ticket != nil && p.Ticket.Hold == id {
			bound = append(bound, p.Pod)
		}
	}
	return bound
}

// boundWithoutPlace returns the bound pods that belong to one of some holds and
// have neither taken up nor given up a place in it, in order of name.
func (s *Service) boundWithoutPlace(view fleet.View, holds []*fleet.Hold) (bound []*Pod) {
	if len(holds) == 0 {
		return nil
	}
	named := map[string]bool{}
	settled := map[string]bool{}
	var plans []*fleet.Plan
	for _, h := range holds {
		plans = append(plans, h.Plan)
		maps.Copy(settled, h.Earlier)
		for i, m := range h.Members {
			if m.ByName {
				named[cmp.Or(m.Namespace, "default")+"/"+m.Name] = true
			}
			if h.Done[i] != "" {
				settled[h.Done[i]] = true
			} else if taker := view.Taker(fleet.Promise{Plan: h.Plan, Index: i}); taker != nil {
				settled[taker.Identity()] = true
			}
		}
	}
	for node, pod := range view.UnwatchedPodsOf(plans...) {
		if !settled[pod.Identity()] {
			bound = append(bound, &Pod{Pod: pod, Node: node})
		}
	}
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	for name, p := range s.pods.byName {
		belongs := named[name] || p.Ticket != nil && view.Hold(p.Ticket.Hold) != nil
		if belongs && p.Node != "" && !settled[p.Identity()] {
			bound = append(bound, p)
		}
	}
	slices.SortFunc(bound, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
	return bound
}

// openMembers returns those of a pod's hold that it could be, and that no other pod is.
// Those that ask for the same as the pod come before any others, which are then left out.
func openMembers(view fleet.View, pod *fleet.Pod) (open []fleet.Promise) {
	h := view.HoldFor(pod)
	if h == nil || isBindHold(h) || slices.Contains(slices.Collect(maps.Values(h.Done)), pod.Identity()) {
		return nil
	}
	for i := range h.Members {
		if h.Done[i] != "" || !h.Suits(i, pod) {
			continue
		}
		promise := fleet.Promise{Plan: h.Plan, Index: i}
		if taker := view.Taker(promise); taker == nil || taker.Is(pod) {
			open = append(open, promise)
		}
	}
	if pod.Shape == nil {
		return open // Only a report tells of the pod.
	}
	if like := slices.DeleteFunc(slices.Clone(open), func(p fleet.Promise) bool { return !p.Member().Pod.Shape.Like(pod.Shape) }); len(like) > 0 {
		return like
	}
	return open
}

// forfeit gives up the place of a pod that was deleted before it was bound.
func (s *Service) forfeit(p *Pod) {
	if p.Ticket == nil || s.store == nil {
		return
	}
	s.placesMu.Lock()
	defer s.placesMu.Unlock()
	place, found := s.placeToForfeit(openMembers(s.Fleet.View(), p.Pod), p)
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
	open := openMembers(now.View, p.Pod)
	onItsNode := func(place fleet.Promise) bool { return place.Member().Node == p.Node }
	if len(open) == 0 || slices.ContainsFunc(open, onItsNode) {
		return
	}
	// A lost place is given up first, since the others are still of use to the hold's other pods.
	lost := lostPlaces(now, now.Hold(open[0].ID))
	usable := slices.DeleteFunc(slices.Clone(open), func(place fleet.Promise) bool { return lost[place.Index].Reason != "" })
	unusable := slices.DeleteFunc(open, func(place fleet.Promise) bool { return lost[place.Index].Reason == "" })
	place, found := s.placeToForfeit(slices.Concat(unusable, usable), p)
	if !found {
		return
	}
	if why, isLost := lost[place.Index]; isLost {
		s.unsavedHolds.setLostPlace(place.Key(), &why)
	}
	s.grant(now.View, place, p.Pod, p.Node)
	s.chores.finish(place, p.Identity())
}

// placeToForfeit returns the place that a pod is already giving up, or else the first place that no other pod is
// giving up.
func (s *Service) placeToForfeit(open []fleet.Promise, p *Pod) (_ fleet.Promise, found bool) {
	s.chores.mu.Lock()
	defer s.chores.mu.Unlock()
	for _, finisher := range []string{p.Identity(), ""} {
		for _, place := range open {
			if s.chores.finished[place.Serial][place.Index] == finisher {
				return place, true
			}
		}
	}
	return fleet.Promise{}, false
}

// unheld returns the fleet with the room of some holds free.
func unheld(view fleet.View, ids ...string) fleet.View {
	for _, id := range ids {
		if h := view.Hold(id); h != nil {
			var nodes []string
			for _, m := range h.Members {
				nodes = append(nodes, m.Node)
			}
			view = view.Unheld(nodes, func(p fleet.Promise) bool { return p.Plan == h.Plan })
		}
	}
	return view
}
