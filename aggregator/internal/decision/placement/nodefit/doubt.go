package nodefit

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// unknowns says what is not known of the devices that were chosen.
func (a *attempt) unknowns(d Decision) []reason.Doubt {
	var doubts []reason.Doubt
	for _, allocation := range d.Allocations {
		item := &allocation.Item
		switch {
		case allocation.Choice == nil:
		case item.MayBeTainted:
			doubts = append(doubts, reason.DeviceTaintRuleUnmodelled{Resource: item.Resource})
		case item.Unmodelled != "":
			doubts = append(doubts, reason.UnmodelledDevice{Resource: item.Resource, Feature: item.Unmodelled})
		case item.Status == class.Unknown:
			doubts = append(doubts, reason.DeviceStateUnknown{Resource: item.Resource})
		case item.Opaque && allocation.Choice.Match(item) == class.Unsure:
			doubts = append(doubts, reason.DevicesUndescribed{Resource: item.Resource, Request: a.pod.RequestName(allocation.Choice)})
		}
	}
	return doubts
}

// doubtKubeletsChoice doubts a device plugin's resource unless every device that the kubelet could pick of it would do.
// It goes by the node as it stood, since the request's earlier pods may have got any of those devices.
func (a *attempt) doubtKubeletsChoice(d *Decision) {
	for _, allocation := range d.Allocations {
		if allocation.Item.Origin != class.Plugin || allocation.Item.Opaque {
			continue
		}
		resource := allocation.Item.Resource
		free, units := a.pickable(resource)
		doubt := a.unsuitablePick(allocation, free, d.Allocations)
		if doubt == nil {
			continue
		}
		d.particular = append(d.particular, resource)
		if len(a.AllocationsByPod) > 0 || !a.oneContainerTakes(d, resource, units) {
			d.Doubt(doubt)
		}
	}
}

// pickable returns the devices of a device plugin's resource that the kubelet could pick, and the number of their units.
func (a *attempt) pickable(resource string) (items []*class.Item, units int64) {
	for i := range a.node.Devices {
		item := &a.node.Devices[i]
		mayBeFree := item.HasFreeUnits() || item.Leaving
		if pluginResource(item) == resource && mayBeFree {
			items = append(items, item)
			units += max(1, item.Units-item.Used.Units)
		}
	}
	return items, units
}

// unsuitablePick says how the kubelet's pick among the free devices could fail to serve an allocation, or returns nil.
func (a *attempt) unsuitablePick(allocation Allocation, free []*class.Item, all []Allocation) reason.Doubt {
	resource := allocation.Item.Resource
	choice := allocation.Choice
	if slices.ContainsFunc(free, func(item *class.Item) bool { return choice.Match(item) != class.Yes }) {
		return reason.KubeletMayPickOutsideClass{Resource: resource, Request: a.pod.RequestName(choice)}
	}
	needsSlotsOfOneDevice := allocation.Units > 1 && choice.Amount < class.One
	if needsSlotsOfOneDevice && len(free) > 1 {
		return reason.KubeletMayPickSeveralDevices{Resource: resource, Request: a.pod.RequestName(choice)}
	}
	for _, constraint := range choice.Constraints {
		if !keptByAnyPick(constraint, free, all) {
			return reason.KubeletMayBreakConstraint{Resource: resource, Attribute: constraint.Name}
		}
	}
	return nil
}

// oneContainerTakes reports whether one container takes all free units of a resource, which leaves the kubelet no choice.
func (a *attempt) oneContainerTakes(d *Decision, resource string, units int64) bool {
	requesters := 0
	takesAll := false
	for i, raw := range d.Raw {
		asked := a.pod.RawLimit(i, resource, raw)
		if asked > 0 {
			requesters++
			takesAll = asked == units
		}
	}
	return requesters == 1 && takesAll
}

// keptByAnyPick reports whether a constraint holds whichever of the free devices are picked.
func keptByAnyPick(constraint *allot.Constraint, free []*class.Item, allocations []Allocation) bool {
	var constrainedUnits int64
	candidates := slices.Clone(free)
	for _, allocation := range allocations {
		if allocation.Choice == nil || !slices.Contains(allocation.Choice.Constraints, constraint) {
			continue
		}
		constrainedUnits += allocation.Units
		if allocation.Item.Resource != free[0].Resource {
			candidates = append(candidates, &allocation.Item)
		}
	}
	devicesByValue := map[class.Value]int{}
	for _, item := range candidates {
		values := constraint.Values(item.Device)
		mayBePickedTwice := constrainedUnits > 1 && item.Units-item.Used.Units > 1
		if len(values) == 0 || constraint.Distinct && mayBePickedTwice {
			return false
		}
		for _, value := range values {
			devicesByValue[value]++
		}
	}
	commonest := 0
	for _, devices := range devicesByValue {
		commonest = max(commonest, devices)
	}
	switch {
	case constrainedUnits == 1:
		return true
	case constraint.Distinct:
		return commonest <= 1
	}
	return commonest >= len(candidates)
}

// claimPastLimit returns a ResourceClaim that would have more devices than Kubernetes allows, or nil.
func (a *attempt) claimPastLimit(d Decision) *workload.Claim {
	sizes := map[*workload.Claim]int{}
	for _, allocation := range d.Allocations {
		request := a.pod.Requests[allocation.Request]
		if !request.Native || request.Claim == nil {
			continue
		}
		sizes[request.Claim]++
		if sizes[request.Claim] > resourcev1.AllocationResultsMaxSize {
			return request.Claim
		}
	}
	return nil
}

// schedulerDoubts doubts a decision that holds only if the scheduler chooses the same devices. The scheduler takes the first that fit.
func (a *attempt) schedulerDoubts(d Decision) []reason.Doubt {
	var doubts []reason.Doubt
	isInIncompletePool := func(item class.Item) bool { return item.Origin == class.DRA && item.Status == class.Unknown }
	for i := range d.scheduled {
		request := &d.scheduled[i]
		if a.opts.Bound {
			doubts = append(doubts, reason.ClaimWithoutScheduler{})
		}
		if request.All && slices.ContainsFunc(a.all, isInIncompletePool) {
			doubts = append(doubts, reason.PoolIncomplete{})
		}
		if a.earlierPodsMayTake(request) {
			doubts = append(doubts, reason.EarlierPodMayTakeDevices{Request: a.pod.RequestName(request)})
		}
	}
	for _, allocation := range d.Allocations {
		if allocation.Choice == nil || allocation.Item.Origin != class.DRA || a.isNative(allocation.Choice) {
			continue
		}
		for _, constraint := range allocation.Choice.Constraints {
			if allocation.Item.QualifiedName(constraint.Key) == "" {
				doubts = append(doubts, reason.AttributeMissing{Resource: allocation.Item.Resource, Attribute: constraint.Name})
			}
		}
	}
	return doubts
}

// earlierPodsMayTake reports whether the scheduler's choice for unlike earlier requests could leave too little for a request.
func (a *attempt) earlierPodsMayTake(request *allot.DeviceRequest) bool {
	free := a.free(a.node.Devices, request)
	var left int64
	for _, item := range free {
		left += item.Size() - item.Share(item.Used)
	}
	anyUnlike := false
	for _, earlier := range a.scheduled {
		if !slices.ContainsFunc(free, func(item *class.Item) bool { return earlier.Match(item) == class.Yes }) {
			continue
		}
		left -= earlier.Amount
		if !alike(earlier, *request) {
			anyUnlike = true
		}
	}
	return anyUnlike && left < request.Amount
}
