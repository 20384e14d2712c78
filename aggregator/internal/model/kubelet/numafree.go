package kubelet

import (
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// NUMAFree holds the free amounts on each NUMA node. It is filled only for a node whose verdict on most pods depends
// on nothing but those amounts, and is zero for any other node. Far more nodes agree in where they have enough than
// in their Signature.
type NUMAFree struct {
	// layout is equal for nodes that differ only in their free amounts.
	layout unique.Handle[string]
	// few holds the free amount of each of the node's managedResources on each NUMA node. If there are too many
	// amounts for the array, many holds them all instead.
	few  [8]int64
	many []int64
	node *Node
}

// NUMAFree returns the node's free amounts by NUMA node. n may be nil.
func (n *Node) NUMAFree(setting Setting) NUMAFree {
	if !n.dependsOnlyOnFreeAmounts(setting) {
		return NUMAFree{}
	}
	result := NUMAFree{node: n}
	amounts := make([]int64, 0, len(result.few))
	// addResource returns the place for the next resource's free amount on each NUMA node.
	addResource := func() []int64 {
		amounts = append(amounts, make([]int64, len(n.ids))...)
		return amounts[len(amounts)-len(n.ids):]
	}

	key := &keyBuilder{make([]byte, 0, 256)}
	key.text(setting.KubeletVersion)
	key.bytes = append(key.bytes, n.key[:]...)
	if n.cpu != nil {
		key.flags(n.cpu.FullCores)
		free := addResource()
		for i := range free {
			free[i] = int64(n.initialCPUs.Free.Overlap(n.layout.NUMA[i]))
		}
	}
	if n.memory != nil {
		numbers(key, n.initialMemory.Groups)
		for i, resource := range n.memory.Resources {
			key.text(resource)
			numbers(key, n.memory.Allocatable[i])
			copy(addResource(), n.initialMemory.Free[i])
		}
	}
	for i, pool := range n.pools {
		key.text(pool.Resource)
		key.flags(n.hasHealthySlot(i))
		countFreeDevices(pool, addResource(), key)
	}

	copy(result.few[:], amounts)
	if len(amounts) > len(result.few) {
		result.many = slices.Clone(amounts)
	}
	result.layout = unique.Make(string(key.bytes))
	return result
}

// dependsOnlyOnFreeAmounts reports whether a NUMAFree can describe the node. n may be nil.
func (n *Node) dependsOnlyOnFreeAmounts(setting Setting) bool {
	if n == nil || n.layout == nil || n.pending != nil || setting.NoKubelet {
		return false
	}
	uncertainties := len(n.limitations) + len(n.hiddenDevices) + len(setting.StateDoubts) + len(setting.MPSResources) + len(setting.SingleSlotResource)
	minor := MinorVersion(setting.KubeletVersion)
	if uncertainties > 0 || minor != 0 && minor < oldestModelled {
		return false
	}
	if n.topology.Policy == topology.Restricted && n.topology.Closest != nil {
		return false
	}
	if slices.ContainsFunc(n.initialMemory.Groups, func(group numa.Mask) bool { return group.Width() > 1 }) {
		return false
	}
	if n.cpu == nil || n.cpu.Options == (cpu.Options{}) {
		return true
	}
	onlyFullCores := n.cpu.Options == cpu.Options{FullCores: true}
	return onlyFullCores && n.cpu.AvailableInFullCores(n.initialCPUs) == n.initialCPUs.Free.Len()
}

// managedResources returns the resources that the node's managers grant, in the order in which a NUMAFree has them.
func (n *Node) managedResources() []string {
	var resources []string
	if n.cpu != nil {
		resources = append(resources, amount.CPU)
	}
	if n.memory != nil {
		resources = append(resources, n.memory.Resources...)
	}
	for _, pool := range n.pools {
		resources = append(resources, pool.Resource)
	}
	return resources
}

// isEachOnOneNUMANode reports whether every slot of a pool is local to exactly one NUMA node.
func isEachOnOneNUMANode(pool device.Pool) bool {
	return !slices.ContainsFunc(pool.Kinds, func(k device.Kind) bool { return k.Nodes.Width() != 1 })
}

// countFreeDevices fills free with a pool's free slots by NUMA node, and adds the pool's layout to the key. If some
// slot does not lie on exactly one NUMA node, the key holds the free counts too, and the first entry of free has their sum.
func countFreeDevices(pool device.Pool, free []int64, key *keyBuilder) {
	byNUMANode := isEachOnOneNUMANode(pool)
	for _, kind := range pool.Kinds {
		numbers(key, []int64{int64(kind.Nodes), int64(kind.Total)})
		if !byNUMANode {
			numbers(key, []int{len(kind.Free)})
			free[0] += int64(len(kind.Free))
			continue
		}
		for node := range kind.Nodes.All() {
			free[node] = int64(len(kind.Free))
		}
	}
}

// amounts returns the free amounts of all resources, with those of one resource side by side.
func (f *NUMAFree) amounts() []int64 {
	if f.many != nil {
		return f.many
	}
	return f.few[:]
}

// Kubelet returns the kubelet whose amounts these are. It is nil if the NUMAFree is zero.
func (f *NUMAFree) Kubelet() *Node { return f.node }
