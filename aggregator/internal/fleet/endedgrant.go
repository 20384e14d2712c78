package fleet

import (
	"slices"
	"time"
)

// Without a watch, a grant ends when a report lacks its pod or its node leaves the
// fleet. The pod may run on in both cases. This file keeps ended grants, and counts
// one again as soon as its node reports a pod with the same UID.

// endedGrant is a grant that has ended, and the time at which this aggregator learned of that.
type endedGrant struct {
	grant *Grant
	since time.Time
}

// keepEnded remembers an ended grant. A pod without a UID cannot be told from a later pod of its name.
func (f *Fleet) keepEnded(g *Grant) {
	if g.Pod.UID == "" {
		return
	}
	if f.endedGrants == nil {
		f.endedGrants = map[string][]endedGrant{}
	}
	f.endedGrants[g.Pod.UID] = append(f.endedGrants[g.Pod.UID], endedGrant{grant: g, since: time.Now()})
}

// dropEnded forgets those ended grants of a pod for which drop returns true.
func (f *Fleet) dropEnded(uid string, drop func(endedGrant) bool) {
	left := slices.DeleteFunc(f.endedGrants[uid], drop)
	if len(left) == 0 {
		delete(f.endedGrants, uid)
		return
	}
	f.endedGrants[uid] = left
}

// resumeGrants counts the ended grants of the pods in a node's report again. For a node in a
// watched cluster it does nothing, since the Kubernetes API says when a pod there has ended.
func (f *Fleet) resumeGrants(node string) {
	s := f.sources[node]
	watched := s.NodeObject != nil && s.NodeObject.Watched
	if watched || s.Report == nil {
		return
	}
	for _, pod := range s.Report.pods {
		for _, ended := range slices.Clone(f.endedGrants[pod.UID]) {
			if ended.grant.PodNode != node || !ended.grant.Pod.Is(pod) {
				continue
			}
			resumed := *ended.grant
			resumed.Ended = false
			resumed.Resumed = true
			f.setGrant(&resumed)
		}
	}
}

// ForgetEndedGrants drops the grants that ended before a time.
func (f *Fleet) ForgetEndedGrants(before time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for uid := range f.endedGrants {
		f.dropEnded(uid, func(ended endedGrant) bool { return ended.since.Before(before) })
	}
}
