package account

import (
	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// cpuAccount has every online CPU in exactly one of the first five sets.
type cpuAccount struct {
	reserved, exclusive, pooled, shared, unknown cpuset.Set

	pools []pool
	// defaultPool is where containers without exclusive CPUs may run, and grantable is what can still be made exclusive.
	// Each is nil when it is unknown.
	defaultPool, grantable *cpuset.Set
}

func (n *node) accountCPUs() {
	if policy := n.cpuPolicy(); policy == static {
		n.accountGrantedCPUs()
	} else {
		for _, p := range n.pods {
			p.exclusive = cpuset.Set{} // Only the static policy grants exclusive CPUs.
		}
		if policy == unmanaged {
			n.accountEnforcedCPUs()
		}
	}
	a := &n.cpus
	a.unknown = n.online.Minus(a.reserved).Minus(a.exclusive).Minus(a.pooled).Minus(a.shared)
}

// reservedCPUs returns the CPUs that the static policy reserves. That policy always reserves some, so an empty set
// means that they are unknown.
func (n *node) reservedCPUs() cpuset.Set {
	switch {
	case n.Allocatable != nil && !n.Allocatable.CPUs.IsEmpty():
		return n.online.Minus(n.Allocatable.CPUs)
	case n.Config != nil:
		return n.online.Intersect(cpuset.MustParse(n.Config.ReservedSystemCPUs))
	}
	return cpuset.Set{}
}

// accountGrantedCPUs follows the static CPU Manager, whatever the cgroups say.
func (n *node) accountGrantedCPUs() {
	a := &n.cpus
	a.reserved = n.reservedCPUs()
	free := n.online.Minus(a.reserved)
	take := func(cpus cpuset.Set) cpuset.Set {
		cpus = cpus.Intersect(free)
		free = free.Minus(cpus)
		a.exclusive = a.exclusive.Union(cpus)
		return cpus
	}
	for _, c := range n.byPrecedence() {
		c.exclusive = take(c.granted.CPUs)
	}
	for _, p := range n.pods {
		p.exclusive = take(p.exclusive)
	}
	reservedKnown := n.Allocatable != nil || !a.reserved.IsEmpty()
	if n.Machine != nil && n.List != nil && reservedKnown {
		n.accountFreeCPUs(free)
	}
}

// accountFreeCPUs decides how many of the CPUs that are neither reserved nor known to be exclusive are surely shared.
func (n *node) accountFreeCPUs(free cpuset.Set) {
	a := &n.cpus
	if n.CPUs != nil {
		// The kubelet takes back dead pods' CPUs before it admits another.
		unheld := n.CPUs.Default
		for owner, cpus := range n.CPUs.Entries {
			if n.evidenceByUID[owner.UID].liveness == dead {
				unheld = unheld.Union(cpus)
			}
		}
		a.shared = free.Intersect(unheld)
	} else if n.podsKnown && !n.mayHaveUnlistedContainer(mayBeGuaranteed) {
		a.shared = free
	}
	hasNoEvidence := n.CPUs == nil && a.shared.IsEmpty()
	if !a.shared.Equal(free) || hasNoEvidence {
		return
	}
	if n.podsKnown {
		a.grantable = &free
	}
	if strict, known := n.strictReservation(); strict {
		a.defaultPool = &free
	} else if known {
		a.defaultPool = new(free.Union(a.reserved))
	}
}

func mayBeGuaranteed(p *pod) bool { return p.qos() == "" || p.qos() == cgroups.Guaranteed }

// strictReservation reports whether shared containers are kept off the reserved CPUs.
func (n *node) strictReservation() (strict, known bool) {
	if n.CPUs != nil {
		return n.CPUs.Default.Overlap(n.cpus.reserved) == 0, true
	}
	return n.Config.HasStrictReservation(), n.Config != nil
}

func (n *node) describeCPUs(snapshot *headroomv1.NodeSnapshot) {
	if n.Machine == nil {
		return
	}
	a := n.cpus
	snapshot.Cpus = &headroomv1.CpuStates{
		Reserved:  a.reserved.String(),
		Exclusive: a.exclusive.String(),
		Pooled:    a.pooled.String(),
		Shared:    a.shared.String(),
		Unknown:   a.unknown.String(),
	}
	if a.defaultPool != nil {
		snapshot.SharedPoolCpus = new(a.defaultPool.String())
	}
	for _, pool := range a.pools {
		described := &headroomv1.CpuPool{Cpus: pool.cpus.String()}
		for _, member := range pool.members {
			described.Members = append(described.Members, member.ref())
		}
		snapshot.CpuPools = append(snapshot.CpuPools, described)
	}
	snapshot.SplitCores = n.splitCores()
}

// splitCores returns the cores whose threads belong to more than one container, pod or pool.
func (n *node) splitCores() []string {
	holders := []cpuset.Set{n.cpus.shared.Union(n.cpus.reserved)}
	for _, c := range n.containers() {
		holders = append(holders, c.exclusive)
	}
	for _, p := range n.pods {
		holders = append(holders, p.exclusive)
	}
	for _, pool := range n.cpus.pools {
		holders = append(holders, pool.cpus)
	}
	holderOf := map[int]int{}
	for i, cpus := range holders {
		for cpu := range cpus.All() {
			holderOf[cpu] = i
		}
	}
	var split []string
	for _, core := range n.Machine.Cores {
		known := cpuset.MustParse(core).Minus(n.cpus.unknown)
		if !known.Within(holders[holderOf[known.First()]]) {
			split = append(split, core)
		}
	}
	return split
}

// statesOf returns the CPUs that a container has in each state.
func (n *node) statesOf(c *container) *headroomv1.CpuStates {
	a := n.cpus
	allowed := c.enforced()
	if allowed.IsEmpty() && n.sharesDefaultPool(c) {
		allowed = a.shared.Union(a.unknown)
		if a.defaultPool != nil {
			allowed = *a.defaultPool
		}
	}
	return &headroomv1.CpuStates{
		Exclusive: c.exclusive.String(),
		Pooled:    c.pooled.String(),
		Reserved:  allowed.Intersect(a.reserved).String(),
		Shared:    allowed.Intersect(a.shared).String(),
		Unknown:   allowed.Intersect(a.unknown).String(),
	}
}

// sharesDefaultPool reports whether a container runs, and neither it nor its pod has exclusive or pooled CPUs.
func (n *node) sharesDefaultPool(c *container) bool {
	hasOwnCPUs := !c.granted.CPUs.IsEmpty() || !c.exclusive.IsEmpty() || !c.pooled.IsEmpty()
	podHasCPUs := c.pod != nil && !c.pod.exclusive.IsEmpty()
	return !c.finished && !hasOwnCPUs && !podHasCPUs
}
