package kubelet

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// checkDemandedAlignment refuses the latest grant if it lacks the alignment that the request demands. The kubelet
// knows nothing of that demand, so the demand changes none of the kubelet's choices.
func (a *admission) checkDemandedAlignment(state *managerState, c Container) *Refusal {
	var text string
	switch {
	case a.alignment.SingleNUMA && a.sharedCPUNodes(c).Width() > 1:
		text = "must lie on one NUMA node, but the kubelet grants no exclusive CPUs"
	case a.alignment.SingleNUMA && !a.staysOnOneNUMANode(state):
		text = "must lie on one NUMA node, but the kubelet would spread it over several"
	case a.alignment.PCIeRoot && !state.staysUnderOnePCIeRoot():
		text = "must have its devices under one PCIe root, but the kubelet would pick them under several"
	default:
		return nil
	}
	return &Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND, Text: text}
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
