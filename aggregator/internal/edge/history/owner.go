package history

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// exclusiveResources returns the CPUs and devices that a pod's containers have for themselves, and the NUMA nodes
// of those and of the pod's pinned memory. The NUMA nodes of the CPUs are found among those of machine, which may be nil.
func exclusiveResources(
	machine []kubelet.NUMANode, pod *headroomv1.Pod,
) (cpus cpuset.Set, numaNodes []int32, devices []*headroomv1.DeviceAllocation) {
	add := func(list string, memory []*headroomv1.MemoryBlock) {
		parsed, _ := cpuset.Parse(list) // A malformed list is read as empty.
		cpus = cpus.Union(parsed)
		for _, block := range memory {
			numaNodes = append(numaNodes, block.GetNumaNodes()...)
		}
	}
	add(pod.GetExclusiveCpus(), pod.GetMemory())
	listed := map[[3]string]bool{}
	for _, c := range pod.GetContainers() {
		add(c.GetCpus().GetExclusive(), c.GetMemory())
		add(c.GetCpus().GetPooled(), nil)
		for _, d := range c.GetDevices() {
			name := [3]string{d.GetResource(), d.GetPool(), d.GetId()}
			if !listed[name] {
				listed[name] = true
				devices = append(devices, d)
				numaNodes = append(numaNodes, d.GetNumaNodes()...)
			}
		}
	}
	for _, node := range machine {
		if node.CPUs.Overlap(cpus) > 0 {
			numaNodes = append(numaNodes, node.ID)
		}
	}
	slices.Sort(numaNodes)
	return cpus, slices.Compact(numaNodes), devices
}

func ownerOf(machine []kubelet.NUMANode, pod *headroomv1.Pod) *history.Owner {
	cpus, numaNodes, devices := exclusiveResources(machine, pod)
	millicpus, _ := amount.ParseOne(amount.CPU, pod.GetRequests()[amount.CPU]) // A request that is absent or malformed is read as 0.
	bytes, _ := amount.ParseOne(amount.Memory, pod.GetRequests()[amount.Memory])
	owner := &history.Owner{
		Namespace:   pod.GetNamespace(),
		Name:        pod.GetName(),
		CPUs:        cpus.String(),
		NUMANodes:   numaNodes,
		MilliCPUs:   millicpus,
		MemoryBytes: bytes,
	}
	listed := map[string]bool{"": true}
	for _, d := range devices {
		owner.Devices = append(owner.Devices, d.GetId())
		listed[d.GetId()] = true
		if !listed[d.GetDevice()] {
			owner.Devices = append(owner.Devices, d.GetDevice())
			listed[d.GetDevice()] = true
		}
	}
	return owner
}
