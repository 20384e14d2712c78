package fragment

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

const (
	// riskWeight is the weight of free resources that are at risk, compared with the wasted rest of a device. That
	// rest is lost for certain, while a pod of another shape may yet use what is at risk.
	riskWeight = 0.25
	// cpusPerDevice is how many CPUs a device is worth when nodes with and without devices are compared.
	cpusPerDevice = 16
	// mostDevices is the most that a node's devices of one resource count for,
	// so that a thousand slots of a network card do not outweigh its GPUs.
	mostDevices = 16
)

// Take is the Amount that a pod takes of one device that has Left free, or of unused devices.
type Take struct {
	Resource     string
	Left, Amount int64
}

// Loss returns how much a take adds to the expected waste of its device. It orders the devices of one node, and lower
// is better.
func (g *Gauge) Loss(t Take) float64 {
	mix := g.resourceMix(t.Resource)
	isShareOfOneDevice := t.Left <= class.One && t.Amount <= t.Left
	if mix == nil || !isShareOfOneDevice {
		return 0
	}
	return mix.expectedWaste[t.Left-t.Amount] - mix.expectedWaste[t.Left]
}

// Choose returns the take with the least Loss, and of equal takes the one from the fullest device. node.Holds must be
// true for the shape.
func (g *Gauge) Choose(node *NodeFree, s *Shape) Take {
	resource := s.Resource
	asked := s.Amount
	group := node.deviceGroup(resource)
	best := Take{resource, max(asked, class.One), asked}
	found := group.unused > 0
	for _, left := range slices.Backward(group.partlyUsed) {
		if left < asked {
			continue
		}
		t := Take{resource, left, asked}
		if !found || g.Loss(t) <= g.Loss(best) {
			best = t
			found = true
		}
	}
	return best
}

// Growth returns, in devices, how much a pod adds to the free resources of a node that the mix cannot use. selectors
// is the selectors that select the node. The result is negative for a pod that takes what was of no use.
func (g *Gauge) Growth(node *NodeFree, selectors SelectorSet, requests []kubelet.Request, takes []Take) float64 {
	cpu := node.cpu
	memory := node.memory
	for _, request := range requests {
		switch request.Resource {
		case amount.CPU:
			cpu = max(0, cpu-request.Amount)
		case amount.Memory:
			memory = max(0, memory-request.Amount)
		}
	}
	var growth float64
	measured := false
	for i := range node.groups {
		before := &node.groups[i]
		mix := g.resourceMix(before.resource)
		if mix == nil {
			continue
		}
		var buffer [mostDevices]int64
		after := before.afterPod(requests, takes, buffer[:0])
		unusableBefore := mix.unusable(before, before.free(), node.cpu, node.memory, selectors)
		unusableAfter := mix.unusable(&after, after.free(), cpu, memory, selectors)
		growth += (unusableAfter - unusableBefore) * min(1, mostDevices/float64(before.size))
		measured = true
	}
	if mix := g.resourceMix(""); mix != nil && !measured {
		unusableBefore := mix.unusable(&deviceGroup{}, node.cpu, node.cpu, node.memory, selectors)
		unusableAfter := mix.unusable(&deviceGroup{}, cpu, cpu, memory, selectors)
		growth = (unusableAfter - unusableBefore) / cpusPerDevice
	}
	return growth / class.One
}

// afterPod returns the group once a pod has been placed. partlyUsed is an empty buffer for the result.
func (group deviceGroup) afterPod(requests []kubelet.Request, takes []Take, partlyUsed []int64) deviceGroup {
	partlyUsed = append(partlyUsed, group.partlyUsed...)
	for _, request := range requests {
		if request.Resource == group.resource {
			group.unused -= request.Amount
		}
	}
	for _, t := range takes {
		if t.Resource != group.resource {
			continue
		}
		at := slices.Index(partlyUsed, t.Left)
		switch {
		case at >= 0:
			partlyUsed[at] = max(0, t.Left-t.Amount)
		case t.Amount < class.One:
			group.unused--
			partlyUsed = append(partlyUsed, class.One-t.Amount)
		default:
			group.unused -= t.Amount / class.One
		}
	}
	return deviceGroup{unused: max(0, group.unused), partlyUsed: partlyUsed}
}
