// Package cpu predicts which exclusive CPUs the kubelet's static CPU Manager grants.
package cpu

import (
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// Layout is how a machine's CPUs are grouped. Each list is in order of id, and
// every core has the same number of threads.
type Layout struct {
	// NUMA has an entry for every NUMA node, with CPUs or without.
	NUMA                   []cpuset.Set
	Sockets, Caches, Cores []cpuset.Set
}

// Threads returns the number of CPUs in a core.
func (l *Layout) Threads() int { return l.Cores[0].Len() }

// NodesOf returns the NUMA nodes that cpus lie on.
func (l *Layout) NodesOf(cpus cpuset.Set) (nodes numa.Mask) {
	for i, node := range l.NUMA {
		if node.Overlap(cpus) > 0 {
			nodes |= numa.One(i)
		}
	}
	return nodes
}

// Populated returns the NUMA nodes that have CPUs.
func (l *Layout) Populated() (nodes numa.Mask) {
	for i, node := range l.NUMA {
		if !node.IsEmpty() {
			nodes |= numa.One(i)
		}
	}
	return nodes
}

func (l *Layout) on(nodes numa.Mask) (cpus cpuset.Set) {
	for i := range nodes.All() {
		cpus = cpus.Union(l.NUMA[i])
	}
	return cpus
}

// touched returns how many groups overlap cpus, and all of their CPUs.
func touched(groups []cpuset.Set, cpus cpuset.Set) (n int, whole cpuset.Set) {
	for _, group := range groups {
		if group.Overlap(cpus) > 0 {
			n = n + 1
			whole = whole.Union(group)
		}
	}
	return n, whole
}

// Options are the static policy's options that change a grant.
type Options struct {
	FullCores   bool // full-pcpus-only
	AcrossNUMA  bool // distribute-cpus-across-numa
	AcrossCores bool // distribute-cpus-across-cores
	BySocket    bool // align-by-socket
	ByCache     bool // prefer-align-cpus-by-uncorecache
	// EvenCacheShares is ByCache before Kubernetes 1.34, which gave no part of
	// a cache to a request that ends in part of a core.
	EvenCacheShares bool
}

// Manager is one node's CPU Manager.
type Manager struct {
	*Layout
	Options
	// Reserved is kept for the system.
	Reserved cpuset.Set
}

// State is what a Manager can still grant.
type State struct {
	Free cpuset.Set
	// Spare is held by the init containers of the pod being admitted. Its later
	// containers may take these too; no other pod ever does.
	Spare cpuset.Set
}

// Demand returns the sets of NUMA nodes on which count CPUs can be had.
func (m Manager) Demand(s State, count int, steps *budget.Steps) numa.Demand {
	among := m.Populated()
	need := func(resource string, n int, cpus func(node cpuset.Set) int) numa.Need {
		lots := make([]numa.Lot, 0, among.Width())
		for i := range among.All() {
			lots = append(lots, numa.Lot{Nodes: numa.One(i), Amount: int64(cpus(m.NUMA[i])) * amount.PerCPU})
		}
		return numa.Need{Resource: resource, Amount: int64(n) * amount.PerCPU, Lots: lots}
	}
	d := numa.Demand{
		Among: among,
		Needs: []numa.Need{need(amount.CPU, count, s.Free.Union(s.Spare).Overlap)},
		Ideal: numa.IdealWidth(among, []numa.Need{need(amount.CPU, count, cpuset.Set.Len)}, steps),
	}
	if !s.Spare.IsEmpty() {
		d.Needs = append(d.Needs, need("", s.Spare.Len(), s.Spare.Overlap))
	}
	if perSocket := among.Width() / len(m.Sockets); m.BySocket && perSocket > 0 {
		fewest := (d.Ideal + perSocket - 1) / perSocket
		d.AlsoPrefers = func(nodes numa.Mask) bool {
			sockets, _ := touched(m.Sockets, m.on(nodes))
			return sockets == fewest
		}
	}
	return d
}

// FullCoreRoom is the most CPUs that full-pcpus-only lets one container ask
// for. Spare CPUs do not count, nor do the siblings of reserved ones.
func (m Manager) FullCoreRoom(s State) int {
	_, reservedCores := touched(m.Cores, m.Reserved)
	return s.Free.Len() - s.Free.Overlap(reservedCores)
}

// Grant takes count CPUs, as many as it can near affinity. There must be
// enough. It returns fewer where the kubelet would lose count of them.
func (m Manager) Grant(s State, count int, affinity numa.Mask, init bool, steps *budget.Steps) (cpuset.Set, State) {
	usable := s.Free.Union(s.Spare)
	near := m.on(affinity)
	if m.BySocket {
		_, near = touched(m.Sockets, near)
	}
	near = near.Intersect(usable)
	cpus := m.choose(near, min(count, near.Len()), steps)
	if cpus.Len() == min(count, near.Len()) {
		cpus = cpus.Union(m.choose(usable.Minus(cpus), count-cpus.Len(), steps))
	}

	s.Free = s.Free.Minus(cpus)
	if init {
		s.Spare = s.Spare.Union(cpus)
	} else {
		s.Spare = s.Spare.Minus(cpus)
	}
	return cpus, s
}

func (m Manager) choose(from cpuset.Set, count int, steps *budget.Steps) cpuset.Set {
	switch {
	case count == 0:
		return cpuset.Set{}
	case m.AcrossNUMA:
		return m.distribute(from, count, steps)
	}
	return m.pack(from, count)
}
