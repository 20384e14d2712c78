package account

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
)

// pool is CPUs that the same containers, and no others, may run on.
type pool struct {
	cpus    cpuset.Set
	members []*container
}

// tenant is a running container's cgroup. owner is nil when it has no name.
type tenant struct {
	owner *container
	trace *trace
	cpus  cpuset.Set
}

// accountEnforcedCPUs derives the states from cgroups where no kubelet grants
// CPUs, as under an NRI policy or on a host with plain containers.
func (n *node) accountEnforcedCPUs() {
	if n.Machine == nil || n.failed(source.Cgroups) || !n.hasKubelet && n.failed(source.Runtimes) {
		return
	}
	a := &n.cpus
	tenants := n.tenants()
	open := n.openCPUs(tenants)
	var claimed, nameless cpuset.Set
	for _, t := range tenants {
		claimed = claimed.Union(t.cpus)
		if t.owner == nil {
			nameless = nameless.Union(t.cpus)
		}
	}
	a.shared = n.online.Minus(claimed).Union(open)
	if nameless.Within(open) {
		a.defaultPool = new(a.shared)
	}

	// CPUs belong together when the same tenants may use them.
	users := map[int][]byte{}
	for i, t := range tenants {
		for cpu := range t.cpus.Minus(open).Minus(nameless).All() {
			users[cpu] = binary.BigEndian.AppendUint32(users[cpu], uint32(i))
		}
	}
	together := map[string][]int{}
	for cpu, key := range users {
		together[string(key)] = append(together[string(key)], cpu)
	}
	for _, ids := range together {
		found := pool{cpus: cpuset.Of(ids...)}
		for index := range slices.Chunk(users[ids[0]], 4) {
			found.members = append(found.members, tenants[binary.BigEndian.Uint32(index)].owner)
		}
		if len(found.members) == 1 {
			found.members[0].exclusive = found.cpus
			a.exclusive = a.exclusive.Union(found.cpus)
			continue
		}
		for _, member := range found.members {
			member.pooled = member.pooled.Union(found.cpus)
		}
		a.pooled = a.pooled.Union(found.cpus)
		a.pools = append(a.pools, found)
	}
	slices.SortFunc(a.pools, func(a, b pool) int { return a.cpus.First() - b.cpus.First() })
}

// tenants leaves out pause containers, and on Kubernetes whatever is outside
// pods: like the system's daemons, no policy confines it.
func (n *node) tenants() []tenant {
	var tenants []tenant
	owners := map[*cgroups.Container]*container{}
	for _, c := range n.containers() {
		owners[c.cgroup] = c
	}
	add := func(cgroup *cgroups.Container, t *trace) {
		cpus := cgroup.CPUs.Intersect(n.online)
		if cgroup.CPUs.IsEmpty() {
			cpus = n.online
		}
		tenants = append(tenants, tenant{owners[cgroup], t, cpus})
	}
	if !n.hasKubelet {
		for _, c := range n.outside {
			add(c.cgroup, nil)
		}
		return tenants
	}
	traces := slices.SortedFunc(maps.Values(n.traces), func(a, b *trace) int {
		return cmp.Or(cmp.Compare(a.name.Namespace, b.name.Namespace), cmp.Compare(a.name.Name, b.name.Name), cmp.Compare(a.uid, b.uid))
	})
	for _, t := range traces {
		if t.fate == dead {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(t.running)) {
			add(t.running[name], t)
		}
		// One unnamed cgroup is the pause container's: the widest, as nothing pins it.
		widestFirst := slices.SortedStableFunc(slices.Values(t.unnamed), func(a, b *cgroups.Container) int { return b.CPUs.Len() - a.CPUs.Len() })
		for _, cgroup := range widestFirst[min(1, len(widestFirst)):] {
			add(cgroup, t)
		}
	}
	return tenants
}

// openCPUs returns the CPUs of the default pool that tenants run on: those of
// unconfined ones and, on Kubernetes, the cpuset that ordinary pods get.
func (n *node) openCPUs(tenants []tenant) cpuset.Set {
	type crowd struct {
		cpus       cpuset.Set
		pods       map[*trace]bool
		bestEffort int // 1 if any pod is.
		ordinary   bool
	}
	var open cpuset.Set
	var crowds []*crowd
	byCPUs := map[string]*crowd{}
	for _, t := range tenants {
		if t.cpus.Equal(n.online) || t.cpus.Equal(n.Cgroups.RootCPUs) {
			open = open.Union(t.cpus)
		}
		if t.trace == nil {
			continue
		}
		key := t.cpus.String()
		if byCPUs[key] == nil {
			byCPUs[key] = &crowd{cpus: t.cpus, pods: map[*trace]bool{}}
			crowds = append(crowds, byCPUs[key])
		}
		c := byCPUs[key]
		c.pods[t.trace] = true
		if t.trace.cgroup.QoS == cgroups.BestEffort {
			c.bestEffort = 1
		}
		c.ordinary = c.ordinary || len(c.pods) > 1 || t.trace.cgroup.QoS != cgroups.Guaranteed
	}
	crowds = slices.DeleteFunc(crowds, func(c *crowd) bool { return !c.ordinary })
	if len(crowds) == 0 || !open.IsEmpty() {
		return open
	}
	return slices.MaxFunc(crowds, func(a, b *crowd) int {
		return cmp.Or(a.bestEffort-b.bestEffort, len(a.pods)-len(b.pods), a.cpus.Len()-b.cpus.Len())
	}).cpus
}
