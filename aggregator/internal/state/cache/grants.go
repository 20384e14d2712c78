package cache

import (
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Without a watch, a grant ends when a report lacks its pod or its node leaves the fleet. The pod may run on in
// both cases. So the cache keeps ended grants, and counts one again as soon as its node reports a pod with the same UID.

// endedGrant is a grant that has ended, and the time at which this aggregator learned of that.
type endedGrant struct {
	grant *model.Grant
	since time.Time
}

func (c *Cache) setGrants(changes model.Changes) {
	if changes.Whole {
		for key := range c.grants {
			c.removeGrant(key)
		}
		clear(c.endedGrants)
	}
	nodesOfEnded := map[string]bool{}
	for _, grant := range changes.Grants {
		c.setGrant(grant)
		if grant.Ended {
			nodesOfEnded[grant.PodNode] = true
		}
	}
	for node := range nodesOfEnded {
		c.resumeGrants(node)
	}
}

func (c *Cache) setGrant(grant *model.Grant) {
	uid := grant.Pod.UID
	c.removeGrant(grant.MemberKey)
	c.dropEndedGrants(uid, func(ended endedGrant) bool { return ended.grant.MemberKey == grant.MemberKey })
	if grant.Ended {
		// A pod without a UID cannot be told from a later pod of its name.
		if uid != "" {
			c.endedGrants[uid] = append(c.endedGrants[uid], endedGrant{grant: grant, since: time.Now()})
		}
		return
	}
	c.grants[grant.MemberKey] = grant
	c.editSources(grant.Node, func(sources *model.Sources) {
		sources.Grants = append(slices.Clone(sources.Grants), grant)
		slices.SortFunc(sources.Grants, func(a, b *model.Grant) int { return a.Compare(b.MemberKey) })
	})
}

func (c *Cache) removeGrant(key model.MemberKey) {
	old := c.grants[key]
	if old == nil {
		return
	}
	delete(c.grants, key)
	c.editSources(old.Node, func(sources *model.Sources) {
		sources.Grants = slices.DeleteFunc(slices.Clone(sources.Grants), func(grant *model.Grant) bool { return grant == old })
	})
}

// dropEndedGrants forgets those of a pod's ended grants that pass a test.
func (c *Cache) dropEndedGrants(uid string, test func(endedGrant) bool) {
	left := slices.DeleteFunc(c.endedGrants[uid], test)
	if len(left) == 0 {
		delete(c.endedGrants, uid)
		return
	}
	c.endedGrants[uid] = left
}

// resumeGrants counts the ended grants of the pods in a node's report again. For a node in a
// watched cluster it does nothing, since the Kubernetes API says when a pod there has ended.
func (c *Cache) resumeGrants(node string) {
	if len(c.endedGrants) == 0 {
		return
	}
	for _, pod := range c.sources[node].UnwatchedPods() {
		for _, ended := range slices.Clone(c.endedGrants[pod.UID]) {
			if ended.grant.PodNode != node || !ended.grant.Pod.Is(pod) {
				continue
			}
			resumed := *ended.grant
			resumed.Ended = false
			resumed.Resumed = true
			c.setGrant(&resumed)
		}
	}
}

// ForgetEndedGrants drops the grants that ended before a time.
func (c *Cache) ForgetEndedGrants(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for uid := range c.endedGrants {
		c.dropEndedGrants(uid, func(ended endedGrant) bool { return ended.since.Before(before) })
	}
}

// Grants returns the grants that have not ended, in no order.
func (c *Cache) Grants() []*model.Grant {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.grants))
}

// GrantFor returns what a pod on a node takes from a held place, or nil if Kubernetes keeps track of all of it.
func (s Snapshot) GrantFor(place model.Place, pod *model.Pod, podNode string) *model.Grant {
	return model.NewGrant(place, pod, podNode, devicesOf(s.Get(place.Member().Node)), s.MultiNodeDevices)
}
