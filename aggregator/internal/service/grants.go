package service

import (
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// longestWatchLag is how long this aggregator waits to see a pod that another
// has seen. It is longer than a watch can stay silent before it is opened again.
const longestWatchLag = 10 * time.Minute

// endedGrantsFor is how long after its end a grant can be resumed.
const endedGrantsFor = 24 * time.Hour

// grantChecks has, for each grant, the time from which the absence of its pod
// means that the pod has ended. Before that time the watch may only be behind.
type grantChecks struct {
	mu   sync.Mutex
	from map[model.MemberKey]time.Time
}

// noteSeen records that this aggregator's watch is at least as new as a grant, so the absence of the grant's pod
// means that the pod has ended.
func (c *grantChecks) noteSeen(key model.MemberKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(key, time.Time{})
}

func (c *grantChecks) set(key model.MemberKey, from time.Time) {
	if c.from == nil {
		c.from = map[model.MemberKey]time.Time{}
	}
	c.from[key] = from
}

// trustsAbsence reports whether the absence of a grant's pod means that the pod has ended. For a pod that this
// aggregator has never seen, the first call starts a wait of longestWatchLag.
func (c *grantChecks) trustsAbsence(key model.MemberKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, known := c.from[key]
	if !known {
		c.set(key, time.Now().Add(longestWatchLag))
	}
	return known && time.Now().After(from)
}

func (c *grantChecks) forget(grants []*model.Grant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range grants {
		if g.Ended {
			delete(c.from, g.MemberKey)
		}
	}
}

// grant queues what a bound pod takes from its place, unless that is stored already.
func (s *Service) grant(view cache.Snapshot, place model.Place, pod *model.Pod, podNode string) {
	if pod.Held || pod.HasEnded() {
		return
	}
	g := view.GrantFor(place, pod, podNode)
	if g == nil {
		return
	}
	s.grantChecks.noteSeen(g.MemberKey)
	if s.Fleet.Sources(g.Node).Grant(g.MemberKey) == nil {
		s.unsavedHolds.setGrant(g)
	}
}

// endGrants queues the end of each grant whose pod has ended. A grant that was resumed is saved as such first.
func (s *Service) endGrants() {
	for _, g := range s.Fleet.Grants() {
		if g.Resumed {
			s.unsavedHolds.setGrant(g)
			continue
		}
		if !s.hasEnded(g) {
			continue
		}
		ended := *g
		ended.Ended = true
		node := s.Fleet.Snapshot().Get(g.PodNode)
		ended.EndedByReport = node != nil && !node.Watched
		s.unsavedHolds.setGrant(&ended)
	}
}

// hasEnded reports whether the pod of a grant is known to have ended.
func (s *Service) hasEnded(g *model.Grant) bool {
	if watched := s.Pod(g.Pod.Name); watched != nil && watched.Is(g.Pod) {
		s.grantChecks.noteSeen(g.MemberKey)
		return watched.HasEnded()
	}
	now := s.Now()
	if mayRunByReport(now, g) {
		return false
	}
	// Reports come through the store together with grants, so only a watch can be behind.
	return !now.Watching || s.grantChecks.trustsAbsence(g.MemberKey)
}

// mayRunByReport reports whether a pod that the Kubernetes API does not show may run on its node.
func mayRunByReport(now placement.Fleet, g *model.Grant) bool {
	node := now.Get(g.PodNode)
	if node == nil || node.Report == nil {
		return false
	}
	listed := slices.ContainsFunc(node.Pods, func(p *model.Pod) bool { return !p.Held && p.Is(g.Pod) })
	if node.Watched {
		return listed && !node.StaleAt(now.StaleBefore)
	}
	_, allListed := node.Report.Accounted()
	return listed || !allListed
}
