package kubelet

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// checkDemandedAlignment holds the latest grant to what the request demands.
// The kubelet knows nothing of that, so it steers no choice.
func (t *trial) checkDemandedAlignment(w *world, c Container) *Refusal {
	var text string
	switch {
	case t.alignment.SingleNUMA && t.floating(c).Width() > 1:
		text = "must lie on one NUMA node, but the kubelet grants no exclusive CPUs"
	case t.alignment.SingleNUMA && !t.staysHome(w):
		text = "must lie on one NUMA node, but the kubelet would spread it over several"
	case t.alignment.PCIeRoot && !w.staysUnderRoot():
		text = "must have its devices under one PCIe root, but the kubelet would pick them under several"
	default:
		return nil
	}
	return &Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND, Text: text}
}

// staysHome counts a device on several NUMA nodes as local to each.
func (t *trial) staysHome(w *world) bool {
	g := w.current()
	for _, nodes := range []numa.Mask{t.node.layout.NodesOf(g.CPUs), g.MemoryNodes} {
		if nodes.Width() > 1 {
			return false
		}
		if nodes != 0 {
			w.home &= nodes
		}
	}
	for _, granted := range g.Devices {
		for _, slot := range granted.Slots {
			if slot.Nodes != 0 {
				w.home &= slot.Nodes
			} else if t.node.topology.Nodes.Width() > 1 {
				w.unlocated = granted.Resource
			}
		}
	}
	return w.home != 0
}

func (w *world) staysUnderRoot() bool {
	for _, granted := range w.current().Devices {
		for _, slot := range granted.Slots {
			switch {
			case slot.Root == "":
				w.unlocated = granted.Resource
			case w.root == "":
				w.root = slot.Root
			case w.root != slot.Root:
				return false
			}
		}
	}
	return true
}
