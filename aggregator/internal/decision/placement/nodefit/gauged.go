package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
)

// WithGauge returns the clusterResources with which a share goes to the device where it spoils least.
func (c ClusterResources) WithGauge(g *fragment.Gauge) *ClusterResources {
	c.loss = func(it *class.Item, share int64) float64 {
		if !fragment.Counts(it) {
			return 0
		}
		return g.Loss(fragment.Take{Resource: it.Resource, Left: fragment.Left(it), Amount: share})
	}
	return &c
}

// Free returns what the node has free.
func (s *State) Free() *fragment.NodeFree {
	if s.AllocationsByPod == nil && slices.Equal(s.Kubelet.Totals, s.node.Setting.Totals) {
		return s.node.Free()
	}
	return fragment.NewNodeFree(s.Kubelet.Totals, s.devices)
}

// Takes returns what the pod takes of each of the node's devices, but from plugins.
func (d *Decision) Takes() (takes []fragment.Take) {
	var from []*class.Device
	for i := range d.Allocations {
		g := &d.Allocations[i]
		switch it, at := &g.Item, slices.Index(from, g.Item.Device); {
		case g.Want == nil || !fragment.Counts(it):
		case at >= 0:
			takes[at].Amount += it.Share(g.Use)
		default:
			from = append(from, it.Device)
			takes = append(takes, fragment.Take{Resource: it.Resource, Left: fragment.Left(it), Amount: it.Share(g.Use)})
		}
	}
	return takes
}
