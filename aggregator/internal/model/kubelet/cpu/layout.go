package cpu

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// Layout is how a machine's CPUs are grouped. Each list is in order of id, and
// every core has the same number of threads.
type Layout struct {
	// NUMA has an entry for every NUMA node, including those without CPUs.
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

// NodesWithCPUs returns the NUMA nodes that have CPUs.
func (l *Layout) NodesWithCPUs() (nodes numa.Mask) {
	for i, node := range l.NUMA {
		if !node.IsEmpty() {
			nodes |= numa.One(i)
		}
	}
	return nodes
}

func (l *Layout) cpusOn(nodes numa.Mask) (cpus cpuset.Set) {
	for i := range nodes.All() {
		cpus = cpus.Union(l.NUMA[i])
	}
	return cpus
}

// overlapping returns how many groups overlap cpus, and all CPUs of those groups.
func overlapping(groups []cpuset.Set, cpus cpuset.Set) (n int, whole cpuset.Set) {
	for _, group := range groups {
		if group.Overlap(cpus) > 0 {
			n++
			whole = whole.Union(group)
		}
	}
	return n, whole
}
