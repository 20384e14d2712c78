package replay

import (
	"maps"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// usage tracks what is allocated, in cores, bytes and whole devices.
type usage struct {
	capacity, now, peak map[string]float64
	podsOn              map[string]int
	peakNodes           int32
}

func newUsage(fleet cache.Snapshot) usage {
	u := usage{
		capacity: map[string]float64{},
		now:      map[string]float64{},
		peak:     map[string]float64{},
		podsOn:   map[string]int{},
	}
	for node := range fleet.From("") {
		for _, total := range node.Setting.Totals {
			u.capacity[total.Resource] += inUnits(total.Resource, total.Allocatable)
		}
	}
	for _, item := range fleet.Items() {
		if item.Origin != class.Plugin {
			u.capacity[item.Resource] += float64(item.Size()) / class.One
		}
	}
	return u
}

func inUnits(resource string, n int64) float64 {
	if resource == amount.CPU {
		return float64(n) / amount.PerCPU
	}
	return float64(n)
}

// use counts a pod as allocated, and returns a function that releases the pod's resources.
func (u *usage) use(node string, requests []kubelet.Request, allocations []nodefit.Allocation) (release func()) {
	taken := map[string]float64{}
	for _, request := range requests[1:] {
		taken[request.Resource] = inUnits(request.Resource, request.Amount)
	}
	for _, allocation := range allocations {
		if allocation.Choice != nil && allocation.Item.Origin != class.Plugin {
			taken[allocation.Item.Resource] += float64(allocation.Item.Share(allocation.Use)) / class.One
		}
	}
	for resource, n := range taken {
		u.now[resource] += n
		u.peak[resource] = max(u.peak[resource], u.now[resource])
	}
	u.podsOn[node]++
	u.peakNodes = max(u.peakNodes, int32(len(u.podsOn)))
	return func() {
		for resource, n := range taken {
			u.now[resource] -= n
		}
		u.podsOn[node]--
		if u.podsOn[node] == 0 {
			delete(u.podsOn, node)
		}
	}
}

func (u *usage) resources() (list []*headroomv1.ReplayResource) {
	// No amount is finer than a thousandth, so rounding removes only the errors of floating-point sums.
	round := func(n float64) float64 { return math.Round(n*class.One) / class.One }
	for _, name := range slices.Sorted(maps.Keys(u.peak)) {
		capacity := round(u.capacity[name])
		peak := round(u.peak[name])
		if capacity > 0 {
			list = append(list, &headroomv1.ReplayResource{
				Resource:    name,
				Capacity:    capacity,
				Peak:        peak,
				PeakPercent: round(100 * peak / capacity),
			})
		}
	}
	return list
}
