package kubelet

import (
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// KeyWithoutNames is like Key, but is also equal for pods that differ only in the names of their containers.
// Such pods get the same verdict and the same score on every node.
func (p *Pod) KeyWithoutNames() string {
	key := &keyBuilder{}
	p.sign(key)
	for _, request := range p.requests {
		key.text(request.Resource)
		numbers(key, []int64{request.Amount})
	}
	return string(key.bytes)
}

// CappedFree is a NUMAFree in which amounts that are more than some pods can use count as equal. It can be compared with ==.
type CappedFree struct {
	layout  unique.Handle[string]
	amounts string
}

// CappedFor returns a value that is equal for nodes that treat up to some copies of a pod alike, if each copy also asks
// for devices: they admit the same copies, with devices on the same NUMA nodes. known is false if the amounts cannot tell.
func (f *NUMAFree) CappedFor(pod *Pod, copies int) (_ CappedFree, known bool) {
	if f.node == nil {
		return CappedFree{}, false
	}
	amounts := slices.Clone(f.amounts())
	numaNodes := len(f.node.ids)
	hasEnoughEverywhere := true
	for i, resource := range f.node.managedResources() {
		enough := pod.pinnedAmount(resource) * int64(copies)
		if enough == 0 {
			continue
		}
		free := amounts[i*numaNodes:][:numaNodes]
		for j := range free {
			hasEnoughEverywhere = hasEnoughEverywhere && free[j] >= enough
			free[j] = min(free[j], enough)
		}
	}
	// Under the other policies, a container may take what it lacks from another NUMA node, which the amounts do not tell.
	if !hasEnoughEverywhere && f.node.topology.Policy != topology.SingleNUMA {
		return CappedFree{}, false
	}
	key := &keyBuilder{}
	numbers(key, amounts)
	return CappedFree{layout: f.layout, amounts: string(key.bytes)}, true
}

// pinnedAmount returns how many exclusive CPUs, or how many bytes of a kind of memory, the pod can have pinned. It is 0 for a device.
func (p *Pod) pinnedAmount(resource string) int64 {
	if resource == amount.CPU {
		return int64(p.peak.CPUs)
	}
	for _, request := range p.peak.Memory {
		if request.Resource == resource {
			return request.Bytes
		}
	}
	return 0
}
