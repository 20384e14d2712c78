package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// numaNeeds is what one pod needs of the NUMA nodes of one layout. It exists only for a pod whose verdict there
// depends on nothing but the free amounts. A property test compares it with the full model.
type numaNeeds struct {
	numaNodes int
	resources []string
	// groups has one entry for each container that needs anything, or only one under the pod scope.
	groups []needGroup
	// aligned is set when the policy keeps each group on one NUMA node.
	aligned bool
	// countable is false when the pod needs devices of which only some are local to one NUMA node.
	countable bool
}

// needGroup is needs that are admitted or refused together.
type needGroup struct {
	needs []need
	// partOfCore is set when full-pcpus-only refuses the group, however much is free.
	partOfCore bool
}

// need is an amount of the resource at an index among the layout's resources.
type need struct {
	resource int
	amount   int64
	// local is set when one NUMA node must have the whole amount.
	local bool
}

// needsOf returns nil if the node's verdict on the pod depends on more than the free amounts.
func (n *Node) needsOf(p *Pod) *numaNeeds {
	if p.podLevel {
		return nil
	}
	policy := n.topology.Policy
	result := &numaNeeds{
		numaNodes: len(n.ids),
		resources: n.managedResources(),
		aligned:   policy == topology.SingleNUMA || policy == topology.Restricted,
		countable: true,
	}
	for _, c := range p.containers {
		if !result.addContainer(n, c) {
			return nil
		}
	}
	if result.aligned && n.podScope && len(result.groups) > 1 {
		if !peakHasAllMemory(p) {
			return nil
		}
		result.groups = []needGroup{sumOf(result.groups)}
	}

	needsSeveralNUMANodes := func(group needGroup) bool { return !result.fitsOneEmptyNUMANode(n, group) }
	if policy == topology.Restricted && slices.ContainsFunc(result.groups, needsSeveralNUMANodes) {
		return nil
	}
	if !result.countable && len(result.groups) > 1 {
		return nil
	}
	return result
}

// addContainer adds a group for a container that needs anything. It reports false if the amounts cannot tell the verdict.
func (r *numaNeeds) addContainer(n *Node, c Container) bool {
	var group needGroup
	add := func(resource string, quantity int64, local bool) {
		group.needs = append(group.needs, need{resource: slices.Index(r.resources, resource), amount: quantity, local: local})
	}
	if n.grantsCPUs(&c) {
		add(amount.CPU, int64(c.CPUs), r.aligned)
		group.partOfCore = c.CPUs%n.CPUStep() != 0
	}
	if n.pinsMemory(&c) {
		// Without alignment, the Memory Manager forms groups of NUMA nodes, and those decide what later containers get.
		if !r.aligned || c.hasFractionalMemory() {
			return false
		}
		for _, request := range c.Memory {
			add(request.Resource, request.Bytes, true)
		}
	}
	for _, request := range c.Extended {
		at := n.pool(request.Resource)
		if at < 0 {
			continue
		}
		pool := n.pools[at]
		local := r.aligned && isEachOnOneNUMANode(pool)
		add(request.Resource, request.Amount, local)
		if r.aligned && !local && pool.HasLocality() {
			r.countable = false
		}
	}
	if group.needs == nil {
		return true
	}
	r.groups = append(r.groups, group)

	// How much of an init container's grant later containers reuse depends on which CPUs and devices it got.
	isOdd := func(one need) bool { return one.resource < 0 || one.amount <= 0 }
	return c.Role != Init && !slices.ContainsFunc(group.needs, isOdd)
}

// peakHasAllMemory reports whether the Topology Manager sees every type of memory that the pod's containers ask for.
func peakHasAllMemory(p *Pod) bool {
	types := map[string]bool{}
	for _, c := range p.containers {
		for _, request := range c.Memory {
			types[request.Resource] = true
		}
	}
	return len(types) == len(p.peak.Memory)
}

func sumOf(groups []needGroup) needGroup {
	var sum needGroup
	for _, group := range groups {
		sum.partOfCore = sum.partOfCore || group.partOfCore
		for _, one := range group.needs {
			at := slices.IndexFunc(sum.needs, func(other need) bool { return other.resource == one.resource })
			if at < 0 {
				sum.needs = append(sum.needs, one)
			} else {
				sum.needs[at].amount += one.amount
			}
		}
	}
	return sum
}

// fitsOneEmptyNUMANode reports whether some NUMA node is large enough for a group. The restricted policy then demands one node.
func (r *numaNeeds) fitsOneEmptyNUMANode(n *Node, group needGroup) bool {
	for numaNode := range r.numaNodes {
		isTooLarge := func(one need) bool { return one.local && one.amount > n.capacity(r.resources[one.resource], numaNode) }
		if !slices.ContainsFunc(group.needs, isTooLarge) {
			return r.countable
		}
	}
	return false
}

// capacity returns how much of a managed resource a NUMA node has in all.
func (n *Node) capacity(resource string, numaNode int) int64 {
	if resource == amount.CPU {
		return int64(n.layout.NUMA[numaNode].Len())
	}
	if amount.IsMemory(resource) {
		return n.memory.Allocatable[slices.Index(n.memory.Resources, resource)][numaNode]
	}
	for _, kind := range n.pools[n.pool(resource)].Kinds {
		if kind.Nodes == numa.One(numaNode) {
			return int64(kind.Total)
		}
	}
	return 0
}

// freeOf returns the part of a NUMAFree's amounts that is about one need's resource.
func (r *numaNeeds) freeOf(free []int64, one need) []int64 {
	return free[one.resource*r.numaNodes:][:r.numaNodes]
}

// take subtracts a group from the free amounts, on the first NUMA node that has enough. It reports false if none has.
func (r *numaNeeds) take(free []int64, group needGroup) bool {
	if group.partOfCore {
		return false
	}
	for numaNode := range r.numaNodes {
		if !r.hasEnough(free, group, numaNode) {
			continue
		}
		for _, one := range group.needs {
			// Only the sum is ever read of a resource that need not be local.
			r.freeOf(free, one)[numaNode] -= one.amount
		}
		return true
	}
	return false
}

func (r *numaNeeds) hasEnough(free []int64, group needGroup, numaNode int) bool {
	for _, one := range group.needs {
		amounts := r.freeOf(free, one)
		if one.local && amounts[numaNode] < one.amount || !one.local && total(amounts) < one.amount {
			return false
		}
	}
	return true
}

func total(amounts []int64) (sum int64) {
	for _, n := range amounts {
		sum += n
	}
	return sum
}

// countCopies subtracts copies of the pod from the free amounts until one is refused, and returns their number up to a limit.
func (r *numaNeeds) countCopies(free []int64, limit int) int {
	if r.groups == nil {
		return limit
	}
	for copies := range limit {
		for _, group := range r.groups {
			if !r.take(free, group) {
				return copies
			}
		}
	}
	return limit
}
