package fragment

import (
	"math/bits"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

const (
	// riskWeight is what room at risk counts for beside a sliver. A sliver is
	// lost, while a pod of another shape may yet use room that is at risk.
	riskWeight = 0.25
	// cpusPerDevice is what a device is worth, where nodes with and without devices are compared.
	cpusPerDevice = 16
	// mostDevices is the most that a node's devices of one resource count for,
	// so that a thousand slots of a network card do not outweigh its GPUs.
	mostDevices = 16
)

// Take is what a pod takes of one device that has so much left, or of unused ones.
type Take struct {
	Resource     string
	Left, Amount int64
}

// Loss orders the devices of one node for a take: the lower, the better.
func (g *Gauge) Loss(t Take) float64 {
	p := g.profile(t.Resource)
	if p == nil || t.Left > class.One || t.Amount > t.Left {
		return 0
	}
	return p.sliver[t.Left-t.Amount] - p.sliver[t.Left]
}

// Choose returns the take of least Loss, and of equals the one from the fullest device. The room Holds the shape.
func (g *Gauge) Choose(r *NodeFree, s *Shape) Take {
	resource := s.Resource
	asked := s.Amount
	b := r.bank(resource)
	best := Take{resource, max(asked, class.One), asked}
	found := b.whole > 0
	for _, left := range slices.Backward(b.parts) {
		if t := (Take{resource, left, asked}); left >= asked && (!found || g.Loss(t) <= g.Loss(best)) {
			best = t
			found = true
		}
	}
	return best
}

// Growth returns, in devices, how much a pod adds to what the mix cannot use of
// a room that some selectors reach. It is below 0 for a pod that takes what was of no use.
func (g *Gauge) Growth(r *NodeFree, reach SelectorSet, asks []kubelet.Request, takes []Take) float64 {
	cpu := r.cpu
	memory := r.memory
	for _, ask := range asks {
		switch ask.Resource {
		case amount.CPU:
			cpu = max(0, cpu-ask.Amount)
		case amount.Memory:
			memory = max(0, memory-ask.Amount)
		}
	}
	var growth float64
	measured := false
	for i := range r.banks {
		before := &r.banks[i]
		if p := g.profile(before.resource); p != nil {
			var parts [mostDevices]int64
			after := before.less(asks, takes, parts[:0])
			change := p.unusable(&after, after.free(), cpu, memory, reach) - p.unusable(before, before.free(), r.cpu, r.memory, reach)
			growth = growth + change*min(1, mostDevices/float64(before.size))
			measured = true
		}
	}
	if p := g.profile(""); p != nil && !measured {
		growth = (p.unusable(&bank{}, cpu, cpu, memory, reach) - p.unusable(&bank{}, r.cpu, r.cpu, r.memory, reach)) / cpusPerDevice
	}
	return growth / class.One
}

// less returns the bank after a pod, with its parts appended to an empty buffer.
func (b bank) less(asks []kubelet.Request, takes []Take, parts []int64) bank {
	parts = append(parts, b.parts...)
	for _, ask := range asks {
		if ask.Resource == b.resource {
			b.whole -= ask.Amount
		}
	}
	for _, t := range takes {
		switch at := slices.Index(parts, t.Left); {
		case t.Resource != b.resource:
		case at >= 0:
			parts[at] = max(0, t.Left-t.Amount)
		case t.Amount < class.One:
			b.whole = b.whole - 1
			parts = append(parts, class.One-t.Amount)
		default:
			b.whole -= t.Amount / class.One
		}
	}
	return bank{whole: max(0, b.whole), parts: parts}
}

// unusable is the measure, of a bank or else of the CPUs, of which so much is free.
func (p *profile) unusable(b *bank, free, cpu, memory int64, reach SelectorSet) float64 {
	if free == 0 {
		return 0
	}
	slivers := float64(b.whole) * p.sliver[class.One]
	for _, left := range b.parts {
		slivers += p.sliver[left]
	}
	// Room that selectors compete for counts as a credit, so that taking it costs.
	wanted := p.price(reach) * float64(free)
	return slivers + riskWeight*(p.stranded(free, cpu, memory)+p.unfit(b, free, cpu, memory, reach)-wanted)
}

// stranded is what would still be free when average pods have used up the CPUs or the memory.
func (p *profile) stranded(free, cpu, memory int64) float64 {
	served := float64(free)
	if p.cpuPer > 0 {
		served = min(served, float64(cpu)/p.cpuPer)
	}
	if p.memoryPer > 0 {
		served = min(served, float64(memory)/p.memoryPer)
	}
	return float64(free) - served
}

// unfit is how much of what is free the next pod can be expected not to fit.
func (p *profile) unfit(b *bank, free, cpu, memory int64, reach SelectorSet) float64 {
	var usable float64
	for i := range p.common {
		if d := &p.common[i]; d.CPU <= cpu && d.Memory <= memory && d.Selector&^reach == 0 {
			usable += d.weight * float64(b.usable(d.Amount, free))
		}
	}
	return float64(free) - usable
}

// price sums the pressure of the selectors that reach a node.
func (p *profile) price(reach SelectorSet) (price float64) {
	for ; reach != 0; reach &= reach - 1 {
		price += p.pressure[bits.TrailingZeros64(uint64(reach))]
	}
	return price
}

// usable returns how much of what is free lies on devices that could serve a pod.
func (b *bank) usable(asked, free int64) int64 {
	if asked >= class.One {
		free = b.whole * class.One
		if asked > free {
			return 0
		}
		return free
	}
	for _, left := range b.parts {
		if left < asked {
			free -= left
		}
	}
	return free
}
