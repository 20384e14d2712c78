package fragment

import (
	"math/bits"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// unusable returns how much of free the mix cannot be expected to use. free is the free amount of a device group or,
// for an empty group, of CPUs.
func (mix *resourceMix) unusable(group *deviceGroup, free, cpu, memory int64, selectors SelectorSet) float64 {
	if free == 0 {
		return 0
	}
	waste := float64(group.unused) * mix.expectedWaste[class.One]
	for _, left := range group.partlyUsed {
		waste += mix.expectedWaste[left]
	}
	// Resources that selectors compete for lower the result, so that taking them has a cost.
	contended := mix.totalContention(selectors) * float64(free)
	atRisk := mix.stranded(free, cpu, memory) + mix.expectedMisfit(group, free, cpu, memory, selectors)
	return waste + riskWeight*(atRisk-contended)
}

// stranded returns how much would still be free once average pods have used up the CPUs or the memory.
func (mix *resourceMix) stranded(free, cpu, memory int64) float64 {
	served := float64(free)
	if mix.cpuPer > 0 {
		served = min(served, float64(cpu)/mix.cpuPer)
	}
	if mix.memoryPer > 0 {
		served = min(served, float64(memory)/mix.memoryPer)
	}
	return float64(free) - served
}

// expectedMisfit returns how much of free the next pod can be expected to be unable to use.
func (mix *resourceMix) expectedMisfit(group *deviceGroup, free, cpu, memory int64, selectors SelectorSet) float64 {
	var usable float64
	for i := range mix.common {
		d := &mix.common[i]
		fits := d.CPU <= cpu && d.Memory <= memory
		selectsNode := d.Selector&^selectors == 0
		if fits && selectsNode {
			usable += d.weight * float64(group.usable(d.Amount, free))
		}
	}
	return float64(free) - usable
}

// totalContention adds up the contention of the selectors that select a node.
func (mix *resourceMix) totalContention(selectors SelectorSet) (total float64) {
	for ; selectors != 0; selectors &= selectors - 1 {
		total += mix.contention[bits.TrailingZeros64(uint64(selectors))]
	}
	return total
}

// usable returns how much of what is free lies on devices that could serve a pod.
func (group *deviceGroup) usable(asked, free int64) int64 {
	if asked >= class.One {
		free = group.unused * class.One
		if asked > free {
			return 0
		}
		return free
	}
	for _, left := range group.partlyUsed {
		if left < asked {
			free -= left
		}
	}
	return free
}
