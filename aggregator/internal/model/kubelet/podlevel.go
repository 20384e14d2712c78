package kubelet

import (
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has what the feature gate PodLevelResourceManagers changes. Without that gate, the CPU Manager and the
// Memory Manager skip a pod that has pod-level resources. With it, they serve such a pod if it is Guaranteed: each
// container on its own, or the whole pod at once under the Topology Manager's pod scope.

// PodLevel is what the resource managers see of a pod with pod-level resources, if the gate is on.
type PodLevel struct {
	// Whole is the pod's own CPUs and memory. It asks for nothing unless the pod is Guaranteed.
	Whole Container
	// Containers is like the pod's containers, except that those which would be Guaranteed by themselves ask for exclusive
	// CPUs and pinned memory, if the pod is Guaranteed.
	Containers []Container
}

// WithPodLevel returns a copy of the pod that has pod-level resources.
func (p Pod) WithPodLevel(podLevel PodLevel) *Pod {
	p.podLevel = true
	withPodLevelManagers := p
	withPodLevelManagers.containers = podLevel.Containers
	withPodLevelManagers.peak = peakOf(podLevel.Containers)
	withPodLevelManagers.whole = podLevel.Whole
	p.withPodLevelManagers = &withPodLevelManagers
	return &p
}

// podForManagers returns a pod as the node's resource managers see it.
func (n *Node) podForManagers(p *Pod) *Pod {
	if n.podLevelManagers && p.withPodLevelManagers != nil {
		return p.withPodLevelManagers
	}
	return p
}

// podLevelDoubt returns why the node's decision on a pod with pod-level resources cannot be predicted, or nil.
func (n *Node) podLevelDoubt(p *Pod, minor int) reason.Doubt {
	switch {
	case minor < podLevelSince || n.podLevelIsOff:
		return reason.PodLevelResources{ModelledSince: podLevelSince}
	case !n.podLevelManagers:
		return nil
	case minor != podLevelManagersCompared && n.Grants(p):
		return reason.PodLevelManagers{ModelledFor: podLevelManagersCompared}
	case n.podScope && n.grantsDevices(&p.peak):
		return reason.PodLevelDevices{}
	}
	return nil
}

// grantsToWholePod reports whether the pod gets its CPUs and memory at once, and its containers then divide them.
func (a *admission) grantsToWholePod() bool {
	return a.node.podScope && a.node.podLevelManagers && a.pod.podLevel
}

// admitWholePod aligns and grants the pod's own CPUs and memory, and gives each container its part.
func (a *admission) admitWholePod(state *managerState) *reason.Refusal {
	if refusal := a.checkSharedPart(); refusal != nil {
		return refusal
	}
	whole := a.pod.whole
	state.grants = []Grant{{}}
	for _, step := range []func(*managerState, Container) *reason.Refusal{a.align, a.grantCPUs, a.pinMemory, a.checkDemandedAlignment} {
		if refusal := step(state, whole); refusal != nil {
			return refusal
		}
	}
	if a.Explain {
		a.explainGrant(state)
	}

	state.wholePod = state.grants[0]
	span := a.worstCaseNodes(state, whole).Width()
	state.grants = make([]Grant, len(a.pod.containers))
	for i, c := range a.pod.containers {
		state.grants[i] = Grant{Container: c.Name, MemoryNodes: state.wholePod.MemoryNodes, Nodes: state.wholePod.Nodes}
		a.spans[i] = max(a.spans[i], span)
	}
	if a.node.grantsCPUs(&whole) {
		a.divideCPUs(state)
	}
	if a.node.pinsMemory(&whole) {
		a.divideMemory(state)
	}
	return nil
}

// checkSharedPart refuses a pod in which the containers with exclusive resources leave nothing for the other containers.
func (a *admission) checkSharedPart() *reason.Refusal {
	resource := a.resourceWithoutSharedPart()
	if resource == "" {
		return nil
	}
	refusal := &reason.Refusal{Cause: reason.NothingLeftInPod{Resource: resource}, KubeletReason: ReasonTopology}
	if a.node.topology.Policy == topology.BestEffort {
		refusal.KubeletReason = reasonEmptyPodPool
	}
	return refusal
}

func (a *admission) resourceWithoutSharedPart() string {
	whole := a.pod.whole
	ownCPUs := func(c Container) (int64, bool) { return int64(c.CPUs), c.CPUs > 0 }
	if a.node.grantsCPUs(&whole) && !a.pod.leavesSharedPart(int64(whole.CPUs), ownCPUs) {
		return amount.CPU
	}
	if !a.node.pinsMemory(&whole) {
		return ""
	}
	for _, request := range whole.Memory {
		ownBytes := func(c Container) (int64, bool) { return c.bytesOf(request.Resource), len(c.Memory) > 0 }
		if !a.pod.leavesSharedPart(request.Bytes, ownBytes) {
			return request.Resource
		}
	}
	return ""
}

// leavesSharedPart reports whether some of the pod's total of a resource is left whenever a container without a part of
// its own runs. own returns a container's own part, and whether the container has one.
func (p *Pod) leavesSharedPart(total int64, own func(Container) (int64, bool)) bool {
	left := total
	someContainerShares := false
	for _, c := range p.containers {
		part, hasOwn := own(c)
		switch {
		case c.Role == Init && !hasOwn && left <= 0:
			return false
		case c.Role == Init:
		case hasOwn:
			left -= part
		default:
			someContainerShares = true
		}
	}
	return left > 0 || !someContainerShares
}

// divideCPUs gives containers their exclusive CPUs out of the pod's. Every other container runs on what those leave.
func (a *admission) divideCPUs(state *managerState) {
	manager := a.cpuManager(state)
	left := state.wholePod.CPUs
	for i, c := range a.pod.containers {
		grant := &state.grants[i]
		grant.CPUs = left
		if c.CPUs == 0 {
			continue
		}
		grant.CPUs = manager.Choose(left, c.CPUs, a.steps)
		if grant.CPUs.Len() < c.CPUs {
			a.cpuManagerFault = true
		}
		if c.Role != Init {
			left = left.Minus(grant.CPUs)
		}
	}
	for i, c := range a.pod.containers {
		if c.CPUs == 0 && c.Role != Init {
			state.grants[i].CPUs = left
		}
	}
}

// divideMemory gives containers their own memory out of the pod's. Every other container shares what those leave.
func (a *admission) divideMemory(state *managerState) {
	var left []memory.Request
	for _, request := range a.pod.whole.Memory {
		for _, c := range a.pod.containers {
			if c.Role != Init {
				request.Bytes -= c.bytesOf(request.Resource)
			}
		}
		if request.Bytes > 0 {
			left = append(left, request)
		}
	}
	for i, c := range a.pod.containers {
		state.grants[i].Memory = c.Memory
		if len(c.Memory) == 0 {
			state.grants[i].Memory = left
		}
	}
}

// checkUnpinnedContainer covers a container that pins no memory although its pod is Guaranteed. The Memory Manager still
// looks for NUMA nodes for that container. It fails if the container has no affinity, or one that crosses groups.
func (a *admission) checkUnpinnedContainer(state *managerState, c Container) *reason.Refusal {
	if a.node.memory == nil || len(a.pod.whole.Memory) == 0 || len(c.Memory) > 0 {
		return nil
	}
	if state.affinity.Nodes != 0 && !state.memory.MixesGroups(state.affinity.Nodes) {
		return nil
	}
	return &reason.Refusal{Cause: reason.UnpinnedContainer{Container: c.Name}, KubeletReason: reasonUnexpected}
}
