package fragment

import (
	"math"
	"math/bits"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

const (
	// chances is how many pods in a row must miss what is left of a device before it counts as lost.
	chances = 16
	// commonShapes bounds the work for each node, however varied the pods are.
	commonShapes = 32
)

// MaxSelectors is how many node selectors a mix tells apart.
const MaxSelectors = 64

// SelectorSet is a set of a mix's node selectors, one bit for each.
type SelectorSet uint64

// Shape is what a pod asks for of one resource of devices, or of none.
type Shape struct {
	// Resource is empty for a pod without devices.
	Resource string
	// Amount is a share of one device, or whole ones.
	Amount      int64
	CPU, Memory int64
}

// Demand is how many pods of one shape have come.
type Demand struct {
	Shape
	// Selector is theirs, or empty if they run anywhere.
	Selector SelectorSet
	Pods     int64
}

// Gauge measures rooms against one mix of pods. It is immutable.
type Gauge struct{ profiles []*profile }

// profile is the part of a mix that asks for one resource, or for none.
type profile struct {
	resource string
	// cpuPer and memoryPer are what its pods ask beside a thousandth of the resource.
	cpuPer, memoryPer float64
	common            []weighted
	// sliver is, for what is left of a device, how much of that is likely to stay unused.
	sliver [class.One + 1]float64
	// pressure is each selector's share of the demand over its share of what is free.
	pressure [MaxSelectors]float64
}

type weighted struct {
	Demand
	weight float64
}

// NewGauge takes demands in order of resource. The supply is read only if a demand has a selector.
func NewGauge(demands []Demand, supply Supply) *Gauge {
	g := &Gauge{}
	for len(demands) > 0 {
		end := slices.IndexFunc(demands, func(d Demand) bool { return d.Resource != demands[0].Resource })
		if end < 0 {
			end = len(demands)
		}
		p := newProfile(demands[:end])
		if free := supply.of[p.resource]; free != nil {
			for selector, within := range free.within {
				p.pressure[selector] *= float64(free.all) / float64(max(1, within))
			}
		}
		g.profiles = append(g.profiles, p)
		demands = demands[end:]
	}
	return g
}

func newProfile(demands []Demand) *profile {
	p := &profile{resource: demands[0].Resource}
	weights := make([]float64, len(demands))
	var asked float64
	for i, d := range demands {
		pods := float64(d.Pods)
		size := float64(d.Amount)
		weights[i] = pods
		if p.resource == "" {
			// Every node has small daemons, which would outnumber the pods that matter.
			size = float64(d.CPU)
			weights[i] *= size
		}
		asked = asked + pods*size
		p.cpuPer = p.cpuPer + pods*float64(d.CPU)
		p.memoryPer = p.memoryPer + pods*float64(d.Memory)
		if d.Selector != 0 {
			p.pressure[bits.TrailingZeros64(uint64(d.Selector))] += pods * size
		}
	}
	p.cpuPer = p.cpuPer / asked
	p.memoryPer = p.memoryPer / asked
	for selector := range p.pressure {
		p.pressure[selector] /= asked
	}
	if p.resource != "" {
		p.expectSlivers(demands)
	}
	p.common = commonest(demands, weights)
	return p
}

// commonest returns the heaviest demands, with weights that sum to 1. Of equals it takes the first.
func commonest(demands []Demand, weights []float64) []weighted {
	heaviest := slices.Clone(weights)
	slices.Sort(heaviest)
	heaviest = heaviest[max(0, len(heaviest)-commonShapes):]
	var sum float64
	for _, weight := range heaviest {
		sum += weight
	}
	common := make([]weighted, 0, len(heaviest))
	for i, weight := range weights {
		if at, found := slices.BinarySearch(heaviest, weight); found {
			common = append(common, weighted{demands[i], weight / sum})
			heaviest = slices.Delete(heaviest, at, at+1)
		}
	}
	return common
}

// expectSlivers fills a device with pods drawn from the mix until none of several in a row fits.
func (p *profile) expectSlivers(demands []Demand) {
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
			fitting = fitting + ofShare[left]
			missed = math.Pow(1-fitting/pods, chances)
		}
		p.sliver[left] = float64(left)
		if fitting > 0 {
			var after float64
			for _, share := range shares {
				after += ofShare[share] * p.sliver[left-share]
			}
			p.sliver[left] = missed*float64(left) + (1-missed)*after/fitting
		}
	}
}

func (g *Gauge) profile(resource string) *profile {
	for _, p := range g.profiles {
		if p.resource == resource {
			return p
		}
	}
	return nil
}
