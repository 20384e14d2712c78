package holds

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
	c.from[key] = time.Time{}
}

// trustsAbsence reports whether the absence of a grant's pod means that the pod has ended. For a pod that this
// aggregator has never seen, the first call starts a wait of longestWatchLag.
func (c *grantChecks) trustsAbsence(key model.MemberKey, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, known := c.from[key]
	if !known {
		c.from[key] = now.Add(longestWatchLag)
	}
	return known && now.After(from)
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
func (t *Tracker) grant(snapshot cache.Snapshot, place model.Place, pod *model.Pod, podNode string) {
	if pod.Held || pod.HasEnded() {
		return
	}
	g := snapshot.GrantFor(place, pod, podNode)
	if g == nil {
		return
	}
	t.grantChecks.noteSeen(g.MemberKey)
	if t.cluster.Fleet.Sources(g.Node).Grant(g.MemberKey) == nil {
		t.pending.setGrant(g)
	}
}

// endGrants queues the end of each grant whose pod has ended. A grant that was resumed is saved as such first.
func (t *Tracker) endGrants() {
	for _, g := range t.cluster.Fleet.Grants() {
		if g.Resumed {
			t.pending.setGrant(g)
			continue
		}
		if !t.hasEnded(g) {
			continue
		}
		ended := *g
		ended.Ended = true
		node := t.cluster.Fleet.Snapshot().Get(g.PodNode)
		ended.EndedByReport = node != nil && !node.Watched
		t.pending.setGrant(&ended)
	}
}

// hasEnded reports whether the pod of a grant is known to have ended.
func (t *Tracker) hasEnded(g *model.Grant) bool {
	watched := t.cluster.Pod(g.Pod.Name)
	if watched != nil && watched.Is(g.Pod) {
		t.grantChecks.noteSeen(g.MemberKey)
		return watched.HasEnded()
	}
	now := t.cluster.Now()
	if mayRunByReport(now, g) {
		return false
	}
	// Reports come through the store together with grants, so only a watch can be behind.
	return !now.Watching || t.grantChecks.trustsAbsence(g.MemberKey, t.now())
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

// ForgetOldGrants drops the grants that ended too long ago to be resumed.
func (t *Tracker) ForgetOldGrants() {
	t.cluster.Fleet.ForgetEndedGrants(t.now().Add(-endedGrantsFor))
}
