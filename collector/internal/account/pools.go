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

// cpuUser is the cgroup of a running container, with the CPUs that it may use. owner is nil when the container's name
// is unknown.
type cpuUser struct {
	owner    *container
	evidence *podEvidence
	cpus     cpuset.Set
}

// accountEnforcedCPUs derives the states from cgroups where no kubelet grants
// CPUs, as under an NRI policy or on a host with plain containers.
func (n *node) accountEnforcedCPUs() {
	mayMissContainers := !n.hasKubelet && n.failed(source.Runtimes)
	if n.Machine == nil || n.failed(source.Cgroups) || mayMissContainers {
		return
	}
	a := &n.cpus
	cpuUsers := n.cpuUsers()
	defaultPool := n.defaultPoolCPUs(cpuUsers)
	var claimed, nameless cpuset.Set
	for _, user := range cpuUsers {
		claimed = claimed.Union(user.cpus)
		if user.owner == nil {
			nameless = nameless.Union(user.cpus)
		}
	}
	a.shared = n.online.Minus(claimed).Union(defaultPool)
	if nameless.Within(defaultPool) {
		a.defaultPool = new(a.shared)
	}
	n.findPools(cpuUsers, defaultPool.Union(nameless))
}

// findPools groups the CPUs that the same containers may use, except those in skip.
// A group with one container is exclusive, and a group with more is a pool.
func (n *node) findPools(cpuUsers []cpuUser, skip cpuset.Set) {
	a := &n.cpus
	// For each CPU, users has the indexes of its containers, packed into bytes so that they can be a map's key.
	users := map[int][]byte{}
	for i, user := range cpuUsers {
		for cpu := range user.cpus.Minus(skip).All() {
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
			found.members = append(found.members, cpuUsers[binary.BigEndian.Uint32(index)].owner)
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

// cpuUsers returns the running containers. It leaves out pause containers. On Kubernetes it also leaves out the
// containers outside pods, since no policy confines them.
func (n *node) cpuUsers() []cpuUser {
	var cpuUsers []cpuUser
	owners := map[*cgroups.Container]*container{}
	for _, c := range n.containers() {
		owners[c.cgroup] = c
	}
	add := func(cgroup *cgroups.Container, e *podEvidence) {
		cpus := cgroup.CPUs.Intersect(n.online)
		if cgroup.CPUs.IsEmpty() {
			cpus = n.online
		}
		cpuUsers = append(cpuUsers, cpuUser{owners[cgroup], e, cpus})
	}
	if !n.hasKubelet {
		for _, c := range n.hostContainers {
			add(c.cgroup, nil)
		}
		return cpuUsers
	}
	sorted := slices.SortedFunc(maps.Values(n.evidenceByUID), func(a, b *podEvidence) int {
		return cmp.Or(compareNames(a.name, b.name), cmp.Compare(a.uid, b.uid))
	})
	for _, e := range sorted {
		if e.liveness == dead {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(e.running)) {
			add(e.running[name], e)
		}
		// One unnamed cgroup belongs to the pause container. Nothing pins that container, so it has the widest cpuset.
		widestFirst := slices.SortedStableFunc(slices.Values(e.unnamed), func(a, b *cgroups.Container) int {
			return b.CPUs.Len() - a.CPUs.Len()
		})
		for _, cgroup := range widestFirst[min(1, len(widestFirst)):] {
			add(cgroup, e)
		}
	}
	return cpuUsers
}

// defaultPoolCPUs returns the CPUs of the default pool that containers run on. These are the CPUs of unconfined
// containers or else, on Kubernetes, the cpuset that ordinary pods get.
func (n *node) defaultPoolCPUs(cpuUsers []cpuUser) cpuset.Set {
	type cpusetGroup struct {
		cpus       cpuset.Set
		pods       map[*podEvidence]bool
		bestEffort int // It is 1 if any of the pods is BestEffort.
		ordinary   bool
	}
	var defaultPool cpuset.Set
	var groups []*cpusetGroup
	byCPUs := map[string]*cpusetGroup{}
	for _, user := range cpuUsers {
		if user.cpus.Equal(n.online) || user.cpus.Equal(n.Cgroups.RootCPUs) {
			defaultPool = defaultPool.Union(user.cpus)
		}
		if user.evidence == nil {
			continue
		}
		key := user.cpus.String()
		if byCPUs[key] == nil {
			byCPUs[key] = &cpusetGroup{cpus: user.cpus, pods: map[*podEvidence]bool{}}
			groups = append(groups, byCPUs[key])
		}
		c := byCPUs[key]
		c.pods[user.evidence] = true
		if user.evidence.cgroup.QoS == cgroups.BestEffort {
			c.bestEffort = 1
		}
		c.ordinary = c.ordinary || len(c.pods) > 1 || user.evidence.cgroup.QoS != cgroups.Guaranteed
	}
	groups = slices.DeleteFunc(groups, func(c *cpusetGroup) bool { return !c.ordinary })
	if len(groups) == 0 || !defaultPool.IsEmpty() {
		return defaultPool
	}
	return slices.MaxFunc(groups, func(a, b *cpusetGroup) int {
		return cmp.Or(a.bestEffort-b.bestEffort, len(a.pods)-len(b.pods), a.cpus.Len()-b.cpus.Len())
	}).cpus
}
