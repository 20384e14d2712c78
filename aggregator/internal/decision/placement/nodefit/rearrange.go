package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

func alike(a, b allot.DeviceRequest) bool {
	return a.Class == b.Class && a.Selector == b.Selector && slices.Equal(a.Capacity, b.Capacity) && slices.Equal(a.Tolerations, b.Tolerations)
}

// choiceMattered reports whether other devices for the earlier pods could leave
// more for this one. Among like device requests of equal size they cannot.
func (a *attempt) choiceMattered(earlier, requests []allot.DeviceRequest) bool {
	if len(earlier) == 0 {
		return false
	}
	counted := !slices.ContainsFunc(a.node.Devices, func(item class.Item) bool { return !item.Plain() })
	return slices.ContainsFunc(slices.Concat(earlier, requests), func(w allot.DeviceRequest) bool {
		return !alike(w, requests[0]) || w.Amount != requests[0].Amount && (!counted || w.Amount%class.One != 0)
	})
}

// rearrange serves the pod together with those placed before it, which may
// have taken devices that it needs where others would have done.
func (a *attempt) rearrange(requests []allot.DeviceRequest) (Decision, bool) {
	earlier := slices.Concat(a.requests...)
	joint := allot.Problem{Stock: a.node.Devices, Wants: slices.Concat(earlier, requests), Census: a.clusterResources.deviceCounts}
	if !a.choiceMattered(earlier, requests) {
		return Decision{}, false
	}
	mayUseMultiNode := slices.ContainsFunc(a.all[len(a.devices):], func(item class.Item) bool {
		return slices.ContainsFunc(joint.Wants, func(request allot.DeviceRequest) bool { return request.Match(&item) != class.No })
	})
	if a.fixed || mayUseMultiNode || a.Kubelet.Alignment() != (kubelet.Alignment{}) || slices.ContainsFunc(joint.Stock, func(item class.Item) bool { return item.Parent != nil }) {
		// A bound that leaves the constraints out may still show that nothing would help.
		joint.Stock = slices.Concat(joint.Stock, a.clusterResources.multiNodeAtStart)
		joint.Hopeful = true
		joint.Reaches = func(d *class.Device) bool { return a.reaches(d.Reach) }
		for w := range joint.Wants {
			joint.Wants[w].Ties = nil
		}
		steps := budget.Of(maxSteps)
		return Decision{Unproven: allot.Solve(joint, steps).Shortage == nil || steps.Exhausted()}, false
	}
	for w := range earlier {
		joint.Wants[w] = narrowed(earlier[w], func(item *class.Item) bool { return item.Origin != class.Plugin })
	}
	solution := allot.Solve(joint, a.steps)
	if solution.Shortage != nil {
		return Decision{}, false
	}
	own := allot.Problem{Stock: slices.Clone(joint.Stock), Wants: requests, Census: joint.Census}
	picks := solution.Picks
	reallocated := make([][]Allocation, len(a.requests))
	first := 0
	for pod, list := range a.requests {
		for ; picks[0].Want < first+len(list); picks = picks[1:] {
			request := &list[picks[0].Want-first]
			g := Allocation{
				Request: request.Request,
				Want:    request,
				Item:    joint.Stock[picks[0].Item],
				Use:     picks[0].Use,
				movable: true,
			}
			g.Slots, g.Numbers = own.Stock[picks[0].Item].Take(g.Use)
			reallocated[pod] = append(reallocated[pod], g)
		}
		first += len(list)
	}
	for i := range picks {
		picks[i].Want -= first
	}
	d := a.take(own, picks)
	d.reallocated = reallocated
	return d, true
}
