package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
)

// WithGauge returns a copy under which a share of a device goes to the device where it causes the least fragmentation.
func (c ClusterResources) WithGauge(g *fragment.Gauge) *ClusterResources {
	c.loss = func(item *class.Item, share int64) float64 {
		if !fragment.Counts(item) {
			return 0
		}
		return g.Loss(fragment.Take{Resource: item.Resource, Left: fragment.Left(item), Amount: share})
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

// Takes returns what the pod takes of each of the node's devices. It leaves out the devices of device plugins.
func (d *Decision) Takes() (takes []fragment.Take) {
	var from []*class.Device
	for i := range d.Allocations {
		allocation := &d.Allocations[i]
		item := &allocation.Item
		at := slices.Index(from, item.Device)
		switch {
		case allocation.Choice == nil || !fragment.Counts(item):
		case at >= 0:
			takes[at].Amount += item.Share(allocation.Use)
		default:
			from = append(from, item.Device)
			takes = append(takes, fragment.Take{Resource: item.Resource, Left: fragment.Left(item), Amount: item.Share(allocation.Use)})
		}
	}
	return takes
}
