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

// underOneRoot ties the wants for PCI devices together, if that is demanded.
// The kubelet's model sees to those of device plugins.
func (a *attempt) underOneRoot(wants []allot.DeviceRequest) []allot.DeviceRequest {
	if !a.Kubelet.Alignment().PCIeRoot {
		return wants
	}
	wants = slices.Clone(wants)
	tie := workload.SameRoot()
	for w := range wants {
		if slices.ContainsFunc(a.free(a.all, &wants[w]), func(it *class.Item) bool { return it.Origin != class.Plugin && it.Root != "" }) {
			wants[w].Ties = append(slices.Clip(wants[w].Ties), tie)
		}
	}
	return wants
}

// outside reports whether a device that the kubelet does not align is known to lie beyond some NUMA nodes.
func outside(it *class.Item, nodes []int32) bool {
	return it.Origin != class.Plugin && len(it.NUMA) > 0 && !slices.ContainsFunc(it.NUMA, func(id int32) bool { return slices.Contains(nodes, id) })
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

// within serves the wants again on some NUMA nodes, asking the same of the kubelet.
func (a *attempt) within(p allot.Problem, d Decision, nodes []int32, alsoNative bool) (Decision, bool) {
	p.Wants = slices.Clone(p.Wants)
	for w, want := range p.Wants {
		if alsoNative || !a.pod.Requests[want.Request].Native {
			p.Wants[w] = narrowed(want, func(it *class.Item) bool { return !outside(it, nodes) })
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
	near.wants = d.wants
	return near, slices.EqualFunc(near.Raw, d.Raw, maps.Equal[amount.Map, amount.Map])
}

func (a *attempt) onOneNode(p allot.Problem, d Decision, homes []int32) Decision {
	if !slices.ContainsFunc(d.Allocations, func(g Allocation) bool { return outside(&g.Item, nil) }) {
		d.Doubt(a.unlocated(d)...)
		return d
	}
	if homes == nil {
		for _, it := range a.all {
			homes = append(homes, it.NUMA...)
		}
		homes = slices.Compact(slices.Sorted(slices.Values(homes)))
	}
	for _, home := range homes {
		nodes := []int32{home}
		near, ok := a.within(p, d, nodes, true)
		if !ok || slices.ContainsFunc(a.before, func(g Allocation) bool { return outside(&g.Item, nodes) }) {
			continue
		}
		near.Doubt(a.unlocated(near)...)
		if d.Varies {
			near.Doubt(unsuitable("the kubelet's random pick of devices decides on which NUMA node the others must lie"))
		}
		for _, want := range p.Wants {
			if a.pod.Requests[want.Request].Native && slices.ContainsFunc(a.free(a.all, &want), func(it *class.Item) bool { return outside(it, nodes) }) {
				near.Doubt(unsuitable("the scheduler may give " + a.name(&want) + " a device on another NUMA node"))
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
		switch it := g.Item; {
		case it.Origin == class.Plugin, it.Root == "" && (it.MultiNode || it.Origin == class.Declared):
		case it.Root == "":
			doubts = append(doubts, kubelet.Unknown("the PCIe root of the devices of "+it.Resource+" is unknown, so the demanded alignment cannot be checked"))
		case kubeletPicks:
			doubts = append(doubts, unsuitable("the kubelet picks its devices with no regard to the PCIe root of the others"))
		case !slices.Contains(roots, it.Root):
			roots = append(roots, it.Root)
		}
	}
	// The last tie is the demanded one, and the scheduler knows only of those before it.
	ownTie := func(tie *allot.Constraint) bool { return tie.Key.Name == workload.RootKey.Name && !tie.Distinct }
	for _, want := range d.wants {
		free := a.free(a.all, &want)
		tied := len(a.pod.Claims) == 1 && len(want.Ties) > 1 && slices.ContainsFunc(want.Ties[:len(want.Ties)-1], ownTie)
		if len(roots) > 1 || a.pod.Requests[want.Request].Native && !tied && slices.ContainsFunc(free, func(it *class.Item) bool { return !slices.Contains(roots, it.Root) }) {
			doubts = append(doubts, unsuitable("the scheduler may give "+a.name(&want)+" a device under another PCIe root"))
		}
	}
	return doubts
}
