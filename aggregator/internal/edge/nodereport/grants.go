package nodereport

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// hasOwnResources reports whether a pod or any of its containers has CPUs, memory or devices that others cannot use.
func hasOwnResources(p *headroomv1.Pod) bool {
	if p.GetExclusiveCpus() != "" || hasPinnedMemory(p) {
		return true
	}
	return slices.ContainsFunc(p.GetContainers(), func(c *headroomv1.Container) bool {
		hasCPUs := c.GetGrantedCpus() != "" || c.GetCpus().GetExclusive() != ""
		return hasCPUs || len(c.GetDevices()) > 0 || c.GetMisaligned()
	})
}

func grantsOf(p *headroomv1.Pod) *kubelet.PodGrants {
	grants := &kubelet.PodGrants{
		CPUs:       cpusOrNone(p.GetExclusiveCpus()),
		Memory:     memoryBlocksOf(p.GetMemory()),
		Containers: make([]kubelet.ContainerGrants, len(p.GetContainers())),
	}
	for i, c := range p.GetContainers() {
		grants.Containers[i] = containerGrantsOf(c)
	}
	return grants
}

func containerGrantsOf(c *headroomv1.Container) kubelet.ContainerGrants {
	grants := kubelet.ContainerGrants{
		Name:       intern(c.GetName()),
		Role:       roleOf(c.GetKind()),
		CPUs:       cpusOrNone(c.GetGrantedCpus()),
		Finished:   c.GetFinished(),
		Misaligned: c.GetMisaligned(),
		Memory:     memoryBlocksOf(c.GetMemory()),
	}
	own := grants.CPUs
	if c.GetCpus().GetExclusive() != c.GetGrantedCpus() {
		own = cpusOrNone(c.GetCpus().GetExclusive())
	}
	grants.OwnCPUs = int32(own.Len())
	for _, d := range c.GetDevices() {
		grants.Devices = append(grants.Devices, kubelet.AssignedDevice{
			Resource: intern(d.GetResource()),
			Pool:     d.GetPool(),
			ID:       d.GetId(),
			Device:   d.GetDevice(),
		})
	}
	return grants
}

// roleOf takes a container of unknown kind for an app container, since PodResources does not tell sidecars from those.
func roleOf(kind headroomv1.ContainerKind) kubelet.Role {
	switch kind {
	case headroomv1.ContainerKind_CONTAINER_KIND_INIT:
		return kubelet.Init
	case headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR:
		return kubelet.Sidecar
	default:
		return kubelet.App
	}
}

func memoryBlocksOf(blocks []*headroomv1.MemoryBlock) []kubelet.MemoryBlock {
	var converted []kubelet.MemoryBlock
	for _, b := range blocks {
		converted = append(converted, kubelet.MemoryBlock{Resource: intern(b.GetResource()), Bytes: b.GetBytes(), NUMANodes: b.GetNumaNodes()})
	}
	return converted
}
