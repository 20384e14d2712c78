package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// alike reports whether two requests match the same devices.
func alike(a, b allot.DeviceRequest) bool {
	sameSelection := a.Class == b.Class && a.Selector == b.Selector
	return sameSelection && slices.Equal(a.Capacity, b.Capacity) && slices.Equal(a.Tolerations, b.Tolerations)
}

// choiceMattered reports whether other devices for the earlier pods could leave
// more for this one. Among like device requests of equal size they cannot.
func (a *attempt) choiceMattered(earlier, requests []allot.DeviceRequest) bool {
	if len(earlier) == 0 {
		return false
	}
	allPlain := !slices.ContainsFunc(a.node.Devices, func(item class.Item) bool { return !item.Plain() })
	return slices.ContainsFunc(slices.Concat(earlier, requests), func(request allot.DeviceRequest) bool {
		onlyCounts := allPlain && request.Amount%class.One == 0
		sizeMatters := request.Amount != requests[0].Amount && !onlyCounts
		return sizeMatters || !alike(request, requests[0])
	})
}

// rearrange serves the pod together with those placed before it, which may
// have taken devices that it needs where others would have done.
func (a *attempt) rearrange(requests []allot.DeviceRequest) (_ Decision, found bool) {
	earlier := slices.Concat(a.requests...)
	if !a.choiceMattered(earlier, requests) {
		return Decision{}, false
	}
	joint := allot.Problem{
		Inventory:    a.node.Devices,
		Requests:     slices.Concat(earlier, requests),
		DeviceCounts: a.clusterResources.deviceCounts,
	}
	if !a.canRearrange(joint) {
		return Decision{Unproven: a.mayHaveSolution(joint)}, false
	}
	for i := range earlier {
		joint.Requests[i] = narrowed(earlier[i], func(item *class.Item) bool { return item.Origin != class.Plugin })
	}
	solution := allot.Solve(joint, a.steps)
	if solution.Shortage != nil {
		return Decision{}, false
	}
	return a.takeJoint(joint, solution.Picks, requests), true
}

// canRearrange reports whether all of the earlier pods' devices can be exchanged for others of the node.
func (a *attempt) canRearrange(joint allot.Problem) bool {
	if a.fixed || a.Kubelet.Alignment() != (kubelet.Alignment{}) {
		return false
	}
	mayUseMultiNode := slices.ContainsFunc(a.all[len(a.devices):], func(item class.Item) bool {
		return slices.ContainsFunc(joint.Requests, func(request allot.DeviceRequest) bool { return request.Match(&item) != class.No })
	})
	hasParts := slices.ContainsFunc(joint.Inventory, func(item class.Item) bool { return item.Parent != nil })
	return !mayUseMultiNode && !hasParts
}

// mayHaveSolution solves a problem without its constraints, which may still show that no choice of devices would help.
func (a *attempt) mayHaveSolution(joint allot.Problem) bool {
	joint.Inventory = slices.Concat(joint.Inventory, a.clusterResources.multiNodeAtStart)
	joint.AllowUnknown = true
	joint.Reaches = func(d *class.Device) bool { return a.reaches(d.NodeSelector) }
	for i := range joint.Requests {
		joint.Requests[i].Constraints = nil
	}
	steps := budget.Of(maxSteps)
	return allot.Solve(joint, steps).Shortage == nil || steps.Exhausted()
}

// takeJoint divides the picks of a joint problem among the earlier pods and this pod, whose requests come last.
func (a *attempt) takeJoint(joint allot.Problem, picks []allot.Pick, requests []allot.DeviceRequest) Decision {
	own := allot.Problem{Inventory: slices.Clone(joint.Inventory), Requests: requests, DeviceCounts: joint.DeviceCounts}
	reallocated := make([][]Allocation, len(a.requests))
	first := 0
	for pod, ofPod := range a.requests {
		for picks[0].Request < first+len(ofPod) {
			pick := picks[0]
			picks = picks[1:]
			choice := &ofPod[pick.Request-first]
			allocation := Allocation{
				Request: choice.Request,
				Choice:  choice,
				Item:    joint.Inventory[pick.Item],
				Use:     pick.Use,
				movable: true,
			}
			allocation.Slots, allocation.Numbers = own.Inventory[pick.Item].Take(pick.Use)
			reallocated[pod] = append(reallocated[pod], allocation)
		}
		first += len(ofPod)
	}
	for i := range picks {
		picks[i].Request -= first
	}
	d := a.take(own, picks)
	d.reallocated = reallocated
	return d
}
