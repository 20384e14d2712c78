package account

import (
	"strings"
	"time"

	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/internal/cpuset"
)

// reconcileSlack is how long one pass of the CPU Manager over all containers may take.
const reconcileSlack = 5 * time.Second

// mismatch is a container's cpuset that differs from what the kubelet granted, and when it was first seen.
type mismatch struct {
	enforced cpuset.Set
	since    time.Time
}

// findDrift marks the containers whose cpuset is wrong although the kubelet has had time to correct it. recheckAt is
// when that time runs out for the next container.
func (n *node) findDrift(before map[string]mismatch) (now map[string]mismatch, recheckAt time.Time) {
	if n.Machine == nil || n.cpuPolicy() != static {
		return nil, recheckAt
	}
	now = map[string]mismatch{}
	for _, c := range n.containers() {
		if !n.mismatched(c) {
			continue
		}
		// If the cpuset has changed, the kubelet is still working on it, so the wait starts again.
		found, seen := before[c.cgroup.ID]
		if !seen || !found.enforced.Equal(c.enforced()) {
			found = mismatch{c.enforced(), n.Now}
		}
		now[c.cgroup.ID] = found
		due := found.since.Add(n.Config.ReconcilePeriod() + reconcileSlack)
		c.drift = n.Now.IsZero() || !n.Now.Before(due)
		isNextDue := recheckAt.IsZero() || due.Before(recheckAt)
		if !c.drift && isNextDue {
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
	case enforced.Equal(n.cpus.reserved) && n.mayBePlatformPod(c.pod):
		return false
	case n.cpus.defaultPool == nil:
		return false
	}
	// The CPUs of dead pods return to the pool only at the kubelet's next cleanup.
	least := *n.cpus.defaultPool
	if n.CPUs != nil {
		least = least.Intersect(n.CPUs.Default)
	}
	return !least.Within(enforced) || !enforced.Within(*n.cpus.defaultPool)
}

// partitionSuffix ends the name of the resource that OpenShift's workload partitioning gives to a node and its platform pods.
const partitionSuffix = ".workload.openshift.io/cores"

// mayBePlatformPod reports whether OpenShift's workload partitioning may have pinned a pod to the reserved CPUs.
// The kubelet then leaves that pod's cpuset alone.
func (n *node) mayBePlatformPod(p *pod) bool {
	if object := p.evidence.object; object != nil {
		return object.Metadata.Annotations.WorkloadTarget != "" || hasPartitionResource(object.Requests())
	}
	if n.Node != nil {
		return hasPartitionResource(n.Node.Status.Capacity) || hasPartitionResource(n.Node.Status.Allocatable)
	}
	// Under partitioning, the kubelet keeps the reserved CPUs out of the shared pool without being configured to.
	isKeptOut, _ := n.strictReservation()
	return isKeptOut && !n.Config.HasStrictReservation()
}

func hasPartitionResource(resources objects.Resources) bool {
	for name := range resources {
		if strings.HasSuffix(name, partitionSuffix) {
			return true
		}
	}
	return false
}
