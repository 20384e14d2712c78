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

// NUMAFree is a node whose verdict on a pod of one container rests only on which
// NUMA nodes have enough. Far more nodes agree in that than in their Signature.
// It is zero for any other node.
type NUMAFree struct {
	frame unique.Handle[frame]
	// few has, for each of the frame's resources, the free amount on each NUMA node, unless many does.
	few  [8]int64
	many []int64
}

// frame is all but the free amounts.
type frame struct {
	signature, resources string
	numaNodes            int
}

// NUMAFree returns the node's. n may be nil.
func (n *Node) NUMAFree(setting Setting) (o NUMAFree) {
	if n == nil || n.layout == nil || n.topology.Policy != topology.SingleNUMA || n.pending != nil || setting.NoKubelet ||
		len(n.gaps)+len(n.hidden)+len(setting.StateDoubts)+len(setting.MPSResources) > 0 || n.cpu != nil && n.cpu.Options != (cpu.Options{}) {
		return o
	}
	s := &signature{make([]byte, 0, 1024)}
	resources := []string(nil)
	amounts := make([]int64, 0, len(o.few))
	add := func(resource string) []int64 {
		resources = append(resources, resource)
		amounts = append(amounts, make([]int64, len(n.ids))...)
		return amounts[len(amounts)-len(n.ids):]
	}
	s.text(setting.KubeletVersion)
	n.signMachine(s)
	if n.cpu != nil {
		for i, free := 0, add(amount.CPU); i < len(free); i++ {
			free[i] = int64(n.cpuStart.Free.Overlap(n.layout.NUMA[i]))
		}
	}
	if n.memory != nil {
		numbers(s, n.memoryStart.Groups)
		for i, resource := range n.memory.Resources {
			numbers(s, n.memory.Allocatable[i])
			copy(add(resource), n.memoryStart.Free[i])
		}
	}
	for i, pool := range n.pools {
		free := add(pool.Resource)
		apart := !slices.ContainsFunc(pool.Kinds, func(k device.Kind) bool { return k.Nodes.Width() != 1 })
		s.flags(slices.ContainsFunc(n.slots[i], func(slot device.Slot) bool { return slot.Healthy }))
		for _, kind := range pool.Kinds {
			numbers(s, []int64{int64(kind.Nodes), int64(kind.Total)})
			if !apart {
				numbers(s, []int{len(kind.Free)})
				copy(free, slices.Repeat([]int64{amount.Max}, len(free))) // The frame says all of them.
				continue
			}
			for at := range kind.Nodes.All() {
				free[at] = int64(len(kind.Free))
			}
		}
	}
	if copy(o.few[:], amounts) < len(amounts) {
		o.many = amounts
	}
	o.frame = unique.Make(frame{string(s.bytes), strings.Join(resources, "\x00"), len(n.ids)})
	return o
}

// free returns the amounts of the frame's resource of an index, by NUMA node.
func (o *NUMAFree) free(resource, numaNodes int) []int64 {
	if o.many != nil {
		return o.many[resource*numaNodes:][:numaNodes]
	}
	return o.few[resource*numaNodes:][:numaNodes]
}
