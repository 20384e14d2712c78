package fragment

import (
	"math"
	"math/bits"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

const (
	// missesUntilWasted is how many pods in a row must be too large for what is left of a device before that rest
	// counts as wasted.
	missesUntilWasted = 16
	// commonShapes bounds the work for each node, however varied the pods are.
	commonShapes = 32
)

// MaxSelectors is how many node selectors a mix of pods can tell apart.
const MaxSelectors = 64

// SelectorSet is a set of a mix's node selectors, one bit for each.
type SelectorSet uint64

// Shape is a pod's request for CPUs, memory and at most one resource of devices.
type Shape struct {
	// Resource is empty for a pod without devices.
	Resource string
	// Amount is a share of one device, or a number of whole devices.
	Amount      int64
	CPU, Memory int64
}

// Demand is how many pods of one shape have come.
type Demand struct {
	Shape
	// Selector is the pods' node selector, or empty if they can run anywhere.
	Selector SelectorSet
	Pods     int64
}

// Gauge measures the fragmentation of nodes for one mix of pods. It is immutable.
type Gauge struct{ mixes []*resourceMix }

// resourceMix describes the pods of a mix that ask for one resource of devices, or the pods that ask for no devices.
type resourceMix struct {
	resource string
	// cpuPer and memoryPer are what those pods request, on average, for each thousandth of the resource.
	cpuPer, memoryPer float64
	common            []weightedDemand
	// expectedWaste gives, for each amount that is left of a device, how much of that amount is likely to stay unused.
	expectedWaste [class.One + 1]float64
	// contention gives, for each selector, its share of the demand divided by its share of what is free.
	contention [MaxSelectors]float64
}

type weightedDemand struct {
	Demand
	weight float64
}

// NewGauge returns the gauge for some demands, which must be sorted by resource. The supply is read only if a demand
// has a selector.
func NewGauge(demands []Demand, supply Supply) *Gauge {
	g := &Gauge{}
	for len(demands) > 0 {
		end := slices.IndexFunc(demands, func(d Demand) bool { return d.Resource != demands[0].Resource })
		if end < 0 {
			end = len(demands)
		}
		mix := newResourceMix(demands[:end])
		if free := supply.of[mix.resource]; free != nil {
			for selector, within := range free.within {
				mix.contention[selector] *= float64(free.all) / float64(max(1, within))
			}
		}
		g.mixes = append(g.mixes, mix)
		demands = demands[end:]
	}
	return g
}

func newResourceMix(demands []Demand) *resourceMix {
	mix := &resourceMix{resource: demands[0].Resource}
	weights := make([]float64, len(demands))
	var asked float64
	for i, d := range demands {
		pods := float64(d.Pods)
		size := float64(d.Amount)
		weights[i] = pods
		if mix.resource == "" {
			// Every node has small daemons, which would outnumber the pods that matter.
			size = float64(d.CPU)
			weights[i] *= size
		}
		asked += pods * size
		mix.cpuPer += pods * float64(d.CPU)
		mix.memoryPer += pods * float64(d.Memory)
		if d.Selector != 0 {
			mix.contention[bits.TrailingZeros64(uint64(d.Selector))] += pods * size
		}
	}
	mix.cpuPer /= asked
	mix.memoryPer /= asked
	for selector := range mix.contention {
		mix.contention[selector] /= asked
	}
	if mix.resource != "" {
		mix.computeExpectedWaste(demands)
	}
	mix.common = mostCommon(demands, weights)
	return mix
}

// mostCommon returns the demands with the largest weights, scaled so that the weights sum to 1. Of equal demands it
// takes the first.
func mostCommon(demands []Demand, weights []float64) []weightedDemand {
	heaviest := slices.Clone(weights)
	slices.Sort(heaviest)
	heaviest = heaviest[max(0, len(heaviest)-commonShapes):]
	var sum float64
	for _, weight := range heaviest {
		sum += weight
	}
	common := make([]weightedDemand, 0, len(heaviest))
	for i, weight := range weights {
		if at, found := slices.BinarySearch(heaviest, weight); found {
			common = append(common, weightedDemand{demands[i], weight / sum})
			heaviest = slices.Delete(heaviest, at, at+1)
		}
	}
	return common
}

// computeExpectedWaste fills in expectedWaste. It assumes that a device is filled with pods drawn from the mix until
// several in a row do not fit.
func (mix *resourceMix) computeExpectedWaste(demands []Demand) {
	var ofShare [class.One + 1]float64
	var pods, fitting, missed float64
	for _, d := range demands {
		ofShare[min(d.Amount, class.One)] += float64(d.Pods)
		pods += float64(d.Pods)
	}
	var shares []int
	for left := 1; left <= class.One; left++ {
		if ofShare[left] > 0 {
			shares = append(shares, left)
			fitting += ofShare[left]
			missed = math.Pow(1-fitting/pods, missesUntilWasted)
		}
		mix.expectedWaste[left] = float64(left)
		if fitting > 0 {
			var after float64
			for _, share := range shares {
				after += ofShare[share] * mix.expectedWaste[left-share]
			}
			mix.expectedWaste[left] = missed*float64(left) + (1-missed)*after/fitting
		}
	}
}

func (g *Gauge) resourceMix(resource string) *resourceMix {
	for _, mix := range g.mixes {
		if mix.resource == resource {
			return mix
		}
	}
	return nil
}
