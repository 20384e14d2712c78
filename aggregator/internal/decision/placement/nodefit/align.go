package nodefit

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// underOneRoot adds a constraint that keeps PCI devices under one PCIe root, if the caller demands that.
// The kubelet's model does the same for the devices of device plugins.
func (a *attempt) underOneRoot(requests []allot.DeviceRequest) []allot.DeviceRequest {
	if !a.Kubelet.Alignment().PCIeRoot {
		return requests
	}
	requests = slices.Clone(requests)
	deviceConstraint := workload.SameRoot()
	for w := range requests {
		if slices.ContainsFunc(a.free(a.all, &requests[w]), func(item *class.Item) bool { return item.Origin != class.Plugin && item.Root != "" }) {
			requests[w].Ties = append(slices.Clip(requests[w].Ties), deviceConstraint)
		}
	}
	return requests
}

// outside reports whether a device that the kubelet does not align is known to lie beyond some NUMA nodes.
func outside(item *class.Item, nodes []int32) bool {
	return item.Origin != class.Plugin && len(item.NUMA) > 0 && !slices.ContainsFunc(item.NUMA, func(id int32) bool { return slices.Contains(nodes, id) })
}

// granted returns the NUMA nodes of what the kubelet grants.
func (a *attempt) granted(d Decision) []int32 {
	var nodes numa.Mask
	for _, g := range d.Grants {
		nodes |= g.Nodes
	}
	if nodes == 0 {
		return nil
	}
	return a.node.Kubelet.IDs(nodes)
}

// align moves the devices beside the pod's CPUs and memory if it can, and
// refuses the pod if it must and cannot.
func (a *attempt) align(p allot.Problem, d Decision) Decision {
	if d.Verdict == noFit {
		return d
	}
	granted := a.granted(d)
	demanded := a.Kubelet.Alignment()
	if demanded.PCIeRoot {
		d.Doubt(a.rootDoubts(d)...)
	}
	if demanded.SingleNUMA {
		return a.onOneNode(p, d, granted)
	}
	if granted != nil && slices.ContainsFunc(d.Allocations, func(g Allocation) bool { return !a.pod.Requests[g.Request].Native && outside(&g.Item, granted) }) {
		if near, ok := a.within(p, d, granted, false); ok {
			return near
		}
	}
	return d
}

// within serves the device requests again on some NUMA nodes, asking the same of the kubelet.
func (a *attempt) within(p allot.Problem, d Decision, nodes []int32, alsoNative bool) (Decision, bool) {
	p.Wants = slices.Clone(p.Wants)
	for w, request := range p.Wants {
		if alsoNative || !a.pod.Requests[request.Request].Native {
			p.Wants[w] = narrowed(request, func(item *class.Item) bool { return !outside(item, nodes) })
		}
	}
	solution := allot.Solve(p, a.steps)
	if solution.Shortage != nil {
		return d, false
	}
	near := a.take(p, solution.Picks)
	near.Decision = d.Decision
	near.Shape = d.Shape
	near.Near = nodes
	near.requests = d.requests
	return near, slices.EqualFunc(near.Raw, d.Raw, maps.Equal[amount.Map, amount.Map])
}

func (a *attempt) onOneNode(p allot.Problem, d Decision, numaNodes []int32) Decision {
	if !slices.ContainsFunc(d.Allocations, func(g Allocation) bool { return outside(&g.Item, nil) }) {
		d.Doubt(a.unlocated(d)...)
		return d
	}
	if numaNodes == nil {
		for _, item := range a.all {
			numaNodes = append(numaNodes, item.NUMA...)
		}
		numaNodes = slices.Compact(slices.Sorted(slices.Values(numaNodes)))
	}
	for _, numaNode := range numaNodes {
		nodes := []int32{numaNode}
		near, ok := a.within(p, d, nodes, true)
		if !ok || slices.ContainsFunc(a.before, func(g Allocation) bool { return outside(&g.Item, nodes) }) {
			continue
		}
		near.Doubt(a.unlocated(near)...)
		if d.Varies {
			near.Doubt(unsuitable("the kubelet's random pick of devices decides on which NUMA node the others must lie"))
		}
		for _, request := range p.Wants {
			if a.pod.Requests[request.Request].Native && slices.ContainsFunc(a.free(a.all, &request), func(item *class.Item) bool { return outside(item, nodes) }) {
				near.Doubt(unsuitable("the scheduler may give " + a.name(&request) + " a device on another NUMA node"))
			}
		}
		return near
	}
	if d.Varies {
		d.Doubt(unsuitable("the kubelet's random pick of devices decides on which NUMA node the others must lie"))
		return d
	}
	refused := Refused(kubelet.Refusal{
		Cause: headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND,
		Text:  "must lie on one NUMA node, but its devices are not free on the one that it would get",
	})
	refused.Raw = d.Raw
	return refused
}

func (a *attempt) unlocated(d Decision) (doubts []kubelet.Doubt) {
	for _, g := range d.Allocations {
		if g.Item.Origin == class.DRA && !g.Item.MultiNode && len(g.Item.NUMA) == 0 {
			doubts = append(doubts, kubelet.Unknown("where the devices of "+g.Item.Resource+" lie is unknown, so the demanded alignment cannot be checked"))
		}
	}
	return doubts
}

func (a *attempt) rootDoubts(d Decision) (doubts []kubelet.Doubt) {
	kubeletPicks := slices.ContainsFunc(d.Grants, func(g kubelet.Grant) bool { return len(g.Devices) > 0 })
	var roots []string
	for _, g := range d.Allocations {
		switch item := g.Item; {
		case item.Origin == class.Plugin, item.Root == "" && (item.MultiNode || item.Origin == class.Declared):
		case item.Root == "":
			doubts = append(doubts, kubelet.Unknown("the PCIe root of the devices of "+item.Resource+" is unknown, so the demanded alignment cannot be checked"))
		case kubeletPicks:
			doubts = append(doubts, unsuitable("the kubelet picks its devices with no regard to the PCIe root of the others"))
		case !slices.Contains(roots, item.Root):
			roots = append(roots, item.Root)
		}
	}
	// The last constraint is the one that the caller demanded, and the scheduler knows only of those before it.
	isOwnConstraint := func(deviceConstraint *allot.Constraint) bool {
		return deviceConstraint.Key.Name == workload.RootKey.Name && !deviceConstraint.Distinct
	}
	for _, request := range d.requests {
		free := a.free(a.all, &request)
		tied := len(a.pod.Claims) == 1 && len(request.Ties) > 1 && slices.ContainsFunc(request.Ties[:len(request.Ties)-1], isOwnConstraint)
		if len(roots) > 1 || a.pod.Requests[request.Request].Native && !tied && slices.ContainsFunc(free, func(item *class.Item) bool { return !slices.Contains(roots, item.Root) }) {
			doubts = append(doubts, unsuitable("the scheduler may give "+a.name(&request)+" a device under another PCIe root"))
		}
	}
	return doubts
}
