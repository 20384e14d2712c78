package kubelet

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// checkDemandedAlignment refuses the latest grant if it lacks the alignment that the request demands. The kubelet
// knows nothing of that demand, so the demand changes none of the kubelet's choices.
func (a *admission) checkDemandedAlignment(state *managerState, c Container) *reason.Refusal {
	switch {
	case a.alignment.SingleNUMA && a.sharedCPUNodes(c).Width() > 1:
		return &reason.Refusal{Cause: reason.CPUsNotExclusive{}}
	case a.alignment.SingleNUMA && !a.staysOnOneNUMANode(state):
		return &reason.Refusal{Cause: reason.SeveralNUMANodes{}}
	case a.alignment.PCIeRoot && !state.staysUnderOnePCIeRoot():
		return &reason.Refusal{Cause: reason.SeveralPCIeRoots{}}
	}
	return nil
}

// staysOnOneNUMANode reports whether the pod's grants, including the latest, still have a NUMA node in common. A
// device on several NUMA nodes counts as local to each of them.
func (a *admission) staysOnOneNUMANode(state *managerState) bool {
	grant := state.currentGrant()
	for _, nodes := range []numa.Mask{a.node.layout.NodesOf(grant.CPUs), grant.MemoryNodes} {
		if nodes.Width() > 1 {
			return false
		}
		if nodes != 0 {
			state.commonNodes &= nodes
		}
	}
	for _, granted := range grant.Devices {
		for _, slot := range granted.Slots {
			if slot.Nodes != 0 {
				state.commonNodes &= slot.Nodes
			} else if a.node.topology.Nodes.Width() > 1 {
				state.unlocatedResource = granted.Resource
			}
		}
	}
	return state.commonNodes != 0
}

// staysUnderOnePCIeRoot reports whether the pod's devices, including those of the latest grant, all lie under one PCIe
// root.
func (state *managerState) staysUnderOnePCIeRoot() bool {
	for _, granted := range state.currentGrant().Devices {
		for _, slot := range granted.Slots {
			switch {
			case slot.Root == "":
				state.unlocatedResource = granted.Resource
			case state.root == "":
				state.root = slot.Root
			case state.root != slot.Root:
				return false
			}
		}
	}
	return true
}
