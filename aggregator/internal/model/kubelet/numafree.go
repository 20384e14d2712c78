package kubelet

import (
	"slices"
	"strings"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// NUMAFree holds the free amounts on each NUMA node. It is filled only for a node whose verdict on a pod of one
// container depends on nothing but which NUMA nodes have enough free, and is zero for any other node. Far more nodes
// agree in that than in their Signature.
type NUMAFree struct {
	layout unique.Handle[numaLayout]
	// few holds the free amount of each of the layout's resources on each NUMA node. If there are too many amounts for
	// the array, many holds them all instead.
	few  [8]int64
	many []int64
}

// numaLayout is everything that a NUMAFree says about a node except the free amounts.
type numaLayout struct {
	signature, resources string
	numaNodes            int
}

// NUMAFree returns the node's free amounts by NUMA node. n may be nil.
func (n *Node) NUMAFree(setting Setting) NUMAFree {
	if !n.dependsOnlyOnFreeAmounts(setting) {
		return NUMAFree{}
	}
	var result NUMAFree
	var resources []string
	amounts := make([]int64, 0, len(result.few))
	// addResource returns the place for a resource's free amount on each NUMA node.
	addResource := func(resource string) []int64 {
		resources = append(resources, resource)
		amounts = append(amounts, make([]int64, len(n.ids))...)
		return amounts[len(amounts)-len(n.ids):]
	}
	key := &keyBuilder{make([]byte, 0, 1024)}
	key.text(setting.KubeletVersion)
	n.signMachine(key)
	if n.cpu != nil {
		free := addResource(amount.CPU)
		for i := range free {
			free[i] = int64(n.initialCPUs.Free.Overlap(n.layout.NUMA[i]))
		}
	}
	if n.memory != nil {
		numbers(key, n.initialMemory.Groups)
		for i, resource := range n.memory.Resources {
			numbers(key, n.memory.Allocatable[i])
			copy(addResource(resource), n.initialMemory.Free[i])
		}
	}
	for i, pool := range n.pools {
		key.flags(n.hasHealthySlot(i))
		countFreeDevices(pool, addResource(pool.Resource), key)
	}
	copy(result.few[:], amounts)
	if len(amounts) > len(result.few) {
		result.many = amounts
	}
	result.layout = unique.Make(numaLayout{
		signature: string(key.bytes),
		resources: strings.Join(resources, "\x00"),
		numaNodes: len(n.ids),
	})
	return result
}

// dependsOnlyOnFreeAmounts reports whether a NUMAFree can describe the node. n may be nil.
func (n *Node) dependsOnlyOnFreeAmounts(setting Setting) bool {
	if n == nil || n.layout == nil {
		return false
	}
	if setting.NoKubelet || n.topology.Policy != topology.SingleNUMA {
		return false
	}
	if n.cpu != nil && n.cpu.Options != (cpu.Options{}) {
		return false
	}
	uncertainties := len(n.limitations) + len(n.hiddenDevices) + len(setting.StateDoubts) + len(setting.MPSResources)
	return n.pending == nil && uncertainties == 0
}

// countFreeDevices fills free with a pool's free slots by NUMA node, and adds the pool's layout to the key. If some
// slot does not lie on exactly one NUMA node, the key holds the free counts instead, and free sets no limit.
func countFreeDevices(pool device.Pool, free []int64, key *keyBuilder) {
	countsInKey := slices.ContainsFunc(pool.Kinds, func(k device.Kind) bool { return k.Nodes.Width() != 1 })
	for _, kind := range pool.Kinds {
		numbers(key, []int64{int64(kind.Nodes), int64(kind.Total)})
		if countsInKey {
			numbers(key, []int{len(kind.Free)})
			continue
		}
		for node := range kind.Nodes.All() {
			free[node] = int64(len(kind.Free))
		}
	}
	if countsInKey {
		for node := range free {
			free[node] = amount.Max
		}
	}
}

// free returns the free amounts by NUMA node of the resource with an index in the layout.
func (f *NUMAFree) free(resource, numaNodes int) []int64 {
	if f.many != nil {
		return f.many[resource*numaNodes:][:numaNodes]
	}
	return f.few[resource*numaNodes:][:numaNodes]
}
