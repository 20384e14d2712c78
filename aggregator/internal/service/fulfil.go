package service

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
)

// settleHolds finishes the members that the touched nodes now account for, and
// ends the unstored holds that are past their time.
func (s *Service) settleHolds() {
	var touched map[string]bool
	s.chores.mu.Lock()
	if len(s.chores.touched) > 0 {
		touched, s.chores.touched = s.chores.touched, map[string]bool{}
	}
	s.chores.mu.Unlock()
	for name := range touched {
		if len(s.Fleet.Sources(name).Promises) > 0 {
			s.finishWhere(name, (*fleet.Node).Accounts)
		}
	}
	s.unstored.Range(func(plan, expires any) bool {
		if time.Now().After(expires.(time.Time)) {
			s.dropUnstored(plan.(*fleet.Plan))
		}
		return true
	})
}

func (s *Service) finishWhere(name string, needless func(*fleet.Node, *fleet.Pod) bool) {
	node := s.Fleet.View().Get(name)
	if node == nil {
		return
	}
	for i, taker := range node.Takers {
		if taker != nil && needless(node, taker) {
			s.finish(node.Promises[i], taker)
		}
	}
}

func (s *Service) finish(p fleet.Promise, by *fleet.Pod) {
	if p.Serial < 0 {
		s.dropUnstored(p.Plan)
	} else {
		s.chores.finish(p, by.Identity())
	}
}

func (s *Service) dropUnstored(plan *fleet.Plan) {
	s.unstored.Delete(plan)
	s.Fleet.SetHolds(fleet.Changes{Holds: []*fleet.Hold{{Plan: plan}}})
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
			s.finish(promise, p.Pod)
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

// openMembers returns those of a pod's hold that it could be, and that no other pod is.
// Those that ask for the same as the pod come before any others, which are then left out.
func openMembers(view fleet.View, pod *fleet.Pod) (open []fleet.Promise) {
	h := view.HoldFor(pod)
	if h == nil || strings.HasPrefix(h.ID, bindPrefix) || slices.Contains(slices.Collect(maps.Values(h.Done)), pod.Identity()) {
		return nil
	}
	for i, m := range h.Members {
		if h.Done[i] != "" || !h.Suits(i, pod) {
			continue
		}
		promise := fleet.Promise{Plan: h.Plan, Index: i}
		if node := view.Get(m.Node); node != nil {
			if taker := node.Takers[slices.Index(node.Promises, promise)]; taker != nil && !taker.Is(pod) {
				continue
			}
		}
		open = append(open, promise)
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
	s.forfeitOneOf(openMembers(s.Fleet.View(), p.Pod), p)
}

// forfeitElsewhere gives up the place of a pod that was bound to another node than its hold's.
func (s *Service) forfeitElsewhere(p *Pod) {
	if s.store == nil || s.checkSynced() != nil {
		return
	}
	if open := openMembers(s.Fleet.View(), p.Pod); !slices.ContainsFunc(open, func(own fleet.Promise) bool { return own.Member().Node == p.Node }) {
		s.forfeitOneOf(open, p)
	}
}

func (s *Service) forfeitOneOf(open []fleet.Promise, p *Pod) {
	s.chores.mu.Lock()
	at := slices.IndexFunc(open, func(own fleet.Promise) bool {
		by := s.chores.finished[own.Serial][own.Index]
		return by == "" || by == p.Identity()
	})
	s.chores.mu.Unlock()
	if at >= 0 {
		s.finish(open[at], p.Pod)
	}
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
