package nodefit

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// underOneRoot adds a constraint that keeps PCI devices under one PCIe root, if the caller demands that.
// The kubelet's model does the same for the devices of device plugins.
func (a *attempt) underOneRoot(requests []allot.DeviceRequest) []allot.DeviceRequest {
	if !a.Kubelet.Alignment().PCIeRoot {
		return requests
	}
	requests = slices.Clone(requests)
	sameRoot := workload.SameRoot()
	hasRoot := func(item *class.Item) bool { return item.Origin != class.Plugin && item.Root != "" }
	for i := range requests {
		if slices.ContainsFunc(a.free(a.all, &requests[i]), hasRoot) {
			requests[i].Constraints = append(slices.Clip(requests[i].Constraints), sameRoot)
		}
	}
	return requests
}

// liesOutside reports whether a device that the kubelet does not align is known to lie on none of some NUMA nodes.
func liesOutside(item *class.Item, numaNodes []int32) bool {
	if item.Origin == class.Plugin || len(item.NUMA) == 0 {
		return false
	}
	return !slices.ContainsFunc(item.NUMA, func(id int32) bool { return slices.Contains(numaNodes, id) })
}

func anyLiesOutside(allocations []Allocation, numaNodes []int32) bool {
	return slices.ContainsFunc(allocations, func(allocation Allocation) bool { return liesOutside(&allocation.Item, numaNodes) })
}

// grantedNUMANodes returns the NUMA nodes of what the kubelet grants.
func (a *attempt) grantedNUMANodes(d Decision) []int32 {
	var nodes numa.Mask
	for _, grant := range d.Grants {
		nodes |= grant.Nodes
	}
	if nodes == 0 {
		return nil
	}
	return a.node.Kubelet.IDs(nodes)
}

// align moves the pod's devices beside its CPUs and memory if it can. It refuses the pod if that is demanded and impossible.
func (a *attempt) align(p allot.Problem, d Decision) Decision {
	if d.Verdict == reason.NoFit {
		return d
	}
	granted := a.grantedNUMANodes(d)
	demanded := a.Kubelet.Alignment()
	if demanded.PCIeRoot {
		d.Doubt(a.rootDoubts(d)...)
	}
	if demanded.SingleNUMA {
		return a.onOneNUMANode(p, d, granted)
	}
	couldBeCloser := func(allocation Allocation) bool {
		return !a.pod.Requests[allocation.Request].Native && liesOutside(&allocation.Item, granted)
	}
	if granted == nil || !slices.ContainsFunc(d.Allocations, couldBeCloser) {
		return d
	}
	if near, found := a.within(p, d, granted, false); found {
		return near
	}
	return d
}

// within serves the device requests again on some NUMA nodes. The result must ask the same of the kubelet as d does.
func (a *attempt) within(p allot.Problem, d Decision, numaNodes []int32, alsoNative bool) (_ Decision, found bool) {
	p.Requests = slices.Clone(p.Requests)
	for i, request := range p.Requests {
		if alsoNative || !a.isNative(&request) {
			p.Requests[i] = narrowed(request, func(item *class.Item) bool { return !liesOutside(item, numaNodes) })
		}
	}
	solution := allot.Solve(p, a.steps)
	if solution.Shortage != nil {
		return d, false
	}
	near := a.take(p, solution.Picks)
	near.Decision = d.Decision
	near.Shape = d.Shape
	near.Near = numaNodes
	near.requests = d.requests
	return near, slices.EqualFunc(near.Raw, d.Raw, maps.Equal[amount.Map, amount.Map])
}

// onOneNUMANode puts all of the pod's devices on one of some NUMA nodes. numaNodes is nil if any NUMA node will do.
func (a *attempt) onOneNUMANode(p allot.Problem, d Decision, numaNodes []int32) Decision {
	if !anyLiesOutside(d.Allocations, nil) {
		d.Doubt(unlocatedDoubts(d)...)
		return d
	}
	if numaNodes == nil {
		for _, item := range a.all {
			numaNodes = append(numaNodes, item.NUMA...)
		}
		numaNodes = slices.Compact(slices.Sorted(slices.Values(numaNodes)))
	}
	for _, id := range numaNodes {
		one := []int32{id}
		near, found := a.within(p, d, one, true)
		if !found || anyLiesOutside(a.allocated, one) {
			continue
		}
		near.Doubt(unlocatedDoubts(near)...)
		if d.Varies {
			near.Doubt(reason.KubeletPickDecidesNUMANode{})
		}
		isElsewhere := func(item *class.Item) bool { return liesOutside(item, one) }
		for _, request := range p.Requests {
			if a.isNative(&request) && slices.ContainsFunc(a.free(a.all, &request), isElsewhere) {
				near.Doubt(reason.SchedulerMayPickOtherNUMANode{Request: a.pod.RequestName(&request)})
			}
		}
		return near
	}
	if d.Varies {
		d.Doubt(reason.KubeletPickDecidesNUMANode{})
		return d
	}
	refused := Refused(reason.Refusal{Cause: reason.DevicesOnOtherNUMANode{}})
	refused.Raw = d.Raw
	return refused
}

// unlocatedDoubts returns a doubt for each of a decision's DRA devices whose NUMA node is unknown.
func unlocatedDoubts(d Decision) []reason.Doubt {
	var doubts []reason.Doubt
	for _, allocation := range d.Allocations {
		item := allocation.Item
		isOwnDRADevice := item.Origin == class.DRA && !item.MultiNode
		if isOwnDRADevice && len(item.NUMA) == 0 {
			doubts = append(doubts, reason.DeviceNUMANodeUnknown{Resource: item.Resource})
		}
	}
	return doubts
}

// rootDoubts says why the pod's devices may not all lie under one PCIe root.
func (a *attempt) rootDoubts(d Decision) []reason.Doubt {
	kubeletPicks := slices.ContainsFunc(d.Grants, func(grant kubelet.Grant) bool { return len(grant.Devices) > 0 })
	var doubts []reason.Doubt
	var roots []string
	for _, allocation := range d.Allocations {
		item := allocation.Item
		isNotPCI := item.Root == "" && (item.MultiNode || item.Origin == class.Declared)
		switch {
		case item.Origin == class.Plugin, isNotPCI:
		case item.Root == "":
			doubts = append(doubts, reason.PCIeRootUnknown{Resource: item.Resource})
		case kubeletPicks:
			doubts = append(doubts, reason.KubeletIgnoresPCIeRoot{})
		case !slices.Contains(roots, item.Root):
			roots = append(roots, item.Root)
		}
	}
	hasOtherRoot := func(item *class.Item) bool { return !slices.Contains(roots, item.Root) }
	for _, request := range d.requests {
		schedulerIsFree := a.isNative(&request) && !a.claimDemandsOneRoot(request)
		if len(roots) > 1 || schedulerIsFree && slices.ContainsFunc(a.free(a.all, &request), hasOtherRoot) {
			doubts = append(doubts, reason.SchedulerMayPickOtherPCIeRoot{Request: a.pod.RequestName(&request)})
		}
	}
	return doubts
}

// claimDemandsOneRoot reports whether the pod's only claim has its own constraint that keeps a request under one PCIe root.
func (a *attempt) claimDemandsOneRoot(request allot.DeviceRequest) bool {
	if len(a.pod.Claims) != 1 || len(request.Constraints) < 2 {
		return false
	}
	// The last constraint is the one that the caller demanded, and the scheduler knows only of those before it.
	own := request.Constraints[:len(request.Constraints)-1]
	return slices.ContainsFunc(own, func(c *allot.Constraint) bool { return c.Key.Name == workload.RootKey.Name && !c.Distinct })
}
