package account

import (
	"time"

	"github.com/headroom/headroom/internal/cpuset"
)

// reconcileSlack is how long one pass of the CPU Manager over all containers may take.
const reconcileSlack = 5 * time.Second

// mismatch is a cpuset that is not the kubelet's, and when it was first seen.
type mismatch struct {
	enforced cpuset.Set
	since    time.Time
}

// findDrift marks the containers whose cpuset the kubelet has had time to
// correct, and returns when the next one's time is up.
func (n *node) findDrift(before map[string]mismatch) (now map[string]mismatch, recheckAt time.Time) {
	if n.Machine == nil || n.cpuPolicy() != static {
		return nil, recheckAt
	}
	now = map[string]mismatch{}
	for _, c := range n.containers() {
		if !n.mismatched(c) {
			continue
		}
		// A cpuset that has changed is being looked after.
		found, seen := before[c.cgroup.ID]
		if !seen || !found.enforced.Equal(c.enforced()) {
			found = mismatch{c.enforced(), n.Now}
		}
		now[c.cgroup.ID] = found
		due := found.since.Add(n.Config.ReconcilePeriod() + reconcileSlack)
		c.drift = n.Now.IsZero() || !n.Now.Before(due)
		if !c.drift && (recheckAt.IsZero() || due.Before(recheckAt)) {
			recheckAt = due
		}
	}
	return now, recheckAt
}

func (n *node) mismatched(c *container) bool {
	enforced := c.enforced().Intersect(n.online)
	switch {
	case c.pod == nil || c.enforced().IsEmpty():
		return false
	case !c.granted.CPUs.IsEmpty():
		return !enforced.Equal(c.granted.CPUs.Intersect(n.online))
	case !c.listed && c.kind == anyKind: // The CPU Manager ignores ephemeral containers.
		return false
	case !c.pod.exclusive.IsEmpty():
		return !enforced.Equal(c.pod.exclusive)
	case n.cpus.defaultPool == nil:
		return false
	}
	// Dead pods' CPUs return to the pool only when the kubelet gets round to it.
	least := *n.cpus.defaultPool
	if n.CPUs != nil {
		least = least.Intersect(n.CPUs.Default)
	}
	return !least.Within(enforced) || !enforced.Within(*n.cpus.defaultPool)
}
