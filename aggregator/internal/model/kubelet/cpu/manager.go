// Package cpu predicts which exclusive CPUs the kubelet's static CPU Manager grants.
package cpu

import (
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// Options are the static policy's options that change a grant.
type Options struct {
	FullCores   bool // full-pcpus-only
	AcrossNUMA  bool // distribute-cpus-across-numa
	AcrossCores bool // distribute-cpus-across-cores
	BySocket    bool // align-by-socket
	ByCache     bool // prefer-align-cpus-by-uncorecache
	// EvenCacheShares selects ByCache's behaviour before Kubernetes 1.34, which did not align a request by cache if
	// the request ended in part of a core.
	EvenCacheShares bool
}

// Manager is one node's CPU Manager.
type Manager struct {
	*Layout
	Options
	// Reserved is the CPUs that are kept for the system.
	Reserved cpuset.Set
}

// State is the CPUs that a Manager can still grant.
type State struct {
	Free cpuset.Set
	// Reusable is the CPUs that init containers of the pod being admitted hold. Its later containers may take these
	// too, but no other pod can.
	Reusable cpuset.Set
}

// Demand returns the sets of NUMA nodes that have count CPUs available.
func (m Manager) Demand(s State, count int, steps *budget.Steps) numa.Demand {
	candidates := m.NodesWithCPUs()
	need := func(resource string, n int, cpus func(node cpuset.Set) int) numa.Need {
		available := make([]numa.LocalAmount, 0, candidates.Width())
		for i := range candidates.All() {
			available = append(available, numa.LocalAmount{Nodes: numa.One(i), Amount: int64(cpus(m.NUMA[i])) * amount.PerCPU})
		}
		return numa.Need{Resource: resource, Amount: int64(n) * amount.PerCPU, Available: available}
	}
	d := numa.Demand{
		Candidates:     candidates,
		Needs:          []numa.Need{need(amount.CPU, count, s.Free.Union(s.Reusable).Overlap)},
		PreferredWidth: numa.FewestNodes(candidates, []numa.Need{need(amount.CPU, count, cpuset.Set.Len)}, steps),
	}
	if !s.Reusable.IsEmpty() {
		// The set must include the NUMA nodes of the CPUs that init containers hold.
		d.Needs = append(d.Needs, need("", s.Reusable.Len(), s.Reusable.Overlap))
	}
	nodesPerSocket := candidates.Width() / len(m.Sockets)
	if m.BySocket && nodesPerSocket > 0 {
		fewest := ceilDiv(d.PreferredWidth, nodesPerSocket)
		d.AlsoPrefers = func(nodes numa.Mask) bool {
			sockets, _ := overlapping(m.Sockets, m.cpusOn(nodes))
			return sockets == fewest
		}
	}
	return d
}

// AvailableInFullCores returns the most CPUs that full-pcpus-only lets one container ask for. Reusable CPUs do not
// count, nor do the siblings of reserved CPUs.
func (m Manager) AvailableInFullCores(s State) int {
	_, reservedCores := overlapping(m.Cores, m.Reserved)
	return s.Free.Len() - s.Free.Overlap(reservedCores)
}

// Grant takes count CPUs, as many as possible from the NUMA nodes of affinity. That many CPUs must be available. Grant
// returns fewer if the real kubelet would fail to allocate them; see distribute.
func (m Manager) Grant(s State, count int, affinity numa.Mask, isInit bool, steps *budget.Steps) (cpuset.Set, State) {
	usable := s.Free.Union(s.Reusable)
	local := m.cpusOn(affinity)
	if m.BySocket {
		_, local = overlapping(m.Sockets, local)
	}
	local = local.Intersect(usable)
	localCount := min(count, local.Len())
	cpus := m.Choose(local, localCount, steps)
	if cpus.Len() == localCount {
		remote := m.Choose(usable.Minus(cpus), count-localCount, steps)
		cpus = cpus.Union(remote)
	}

	s.Free = s.Free.Minus(cpus)
	if isInit {
		s.Reusable = s.Reusable.Union(cpus)
	} else {
		s.Reusable = s.Reusable.Minus(cpus)
	}
	return cpus, s
}

// Choose returns the count CPUs that the policy takes first from a set.
func (m Manager) Choose(from cpuset.Set, count int, steps *budget.Steps) cpuset.Set {
	switch {
	case count == 0:
		return cpuset.Set{}
	case m.AcrossNUMA:
		return m.distribute(from, count, steps)
	}
	return m.pack(from, count)
}
