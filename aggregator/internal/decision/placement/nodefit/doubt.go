package nodefit

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func unsuitable(message string) kubelet.Doubt {
	return kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_UNSUITABLE_DEVICES, Message: message}
}

// unknowns names what is not known of the devices that were chosen.
func (a *attempt) unknowns(d Decision) (doubts []kubelet.Doubt) {
	for _, g := range d.Allocations {
		switch item := &g.Item; {
		case g.Want == nil:
		case item.Unmodelled != "":
			doubts = append(doubts, kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, Message: "not modelled: " + item.Unmodelled + " of " + item.Resource})
		case item.Status == class.Unknown:
			doubts = append(doubts, kubelet.Unknown("whether the devices of "+item.Resource+" are free is unknown"))
		case item.Opaque && g.Want.Match(item) == class.Unsure:
			doubts = append(doubts, kubelet.Unknown(fmt.Sprintf("no exporter describes the devices of %s, so they may not be of %s", item.Resource, a.name(g.Want))))
		}
	}
	return doubts
}

// doubtKubeletsChoice doubts a raw resource unless every device that the kubelet
// could pick of it would do. It goes by the node as it stood, since the
// request's earlier pods may have got any of them.
func (a *attempt) doubtKubeletsChoice(d *Decision) {
	for _, g := range d.Allocations {
		if g.Item.Origin != class.Plugin || g.Item.Opaque {
			continue
		}
		var free []*class.Item
		var units int64
		for i := range a.node.Devices {
			if item := &a.node.Devices[i]; item.Origin == class.Plugin && item.Resource == g.Item.Resource && (item.HasRoom() || item.Leaving) {
				free = append(free, item)
				units += max(1, item.Units-item.Used.Units)
			}
		}
		fault := ""
		switch {
		case slices.ContainsFunc(free, func(item *class.Item) bool { return g.Want.Match(item) != class.Yes }):
			fault = "covers free devices both in and out of " + a.name(g.Want)
		case g.Units > 1 && g.Want.Amount < class.One && len(free) > 1:
			fault = "has free slots on several devices, and " + a.name(g.Want) + " needs its own on one"
		default:
			if i := slices.IndexFunc(g.Want.Ties, func(deviceConstraint *allot.Constraint) bool {
				return !keptByAny(deviceConstraint, free, d.Allocations)
			}); i >= 0 {
				fault = "covers free devices that break the constraint on " + g.Want.Ties[i].Name
			}
		}
		if fault == "" {
			continue
		}
		d.particular = append(d.particular, g.Item.Resource)
		if len(a.AllocationsByPod) > 0 || !a.oneContainerTakes(d, g.Item.Resource, units) {
			d.Doubt(unsuitable(g.Item.Resource + " " + fault + ", and the kubelet chooses among them itself"))
		}
	}
}

// oneContainerTakes reports whether the kubelet has no choice at all.
func (a *attempt) oneContainerTakes(d *Decision, resource string, units int64) bool {
	requesters := 0
	all := false
	for i, raw := range d.Raw {
		if asked := a.pod.RawLimit(i, resource, raw); asked > 0 {
			requesters++
			all = asked == units
		}
	}
	return requesters == 1 && all
}

// keptByAny reports whether a constraint holds whichever of the free devices are picked.
func keptByAny(deviceConstraint *allot.Constraint, free []*class.Item, allocations []Allocation) bool {
	var tied int64
	candidates := slices.Clone(free)
	for _, g := range allocations {
		if g.Want != nil && slices.Contains(g.Want.Ties, deviceConstraint) {
			tied += g.Units
			if g.Item.Resource != free[0].Resource {
				candidates = append(candidates, &g.Item)
			}
		}
	}
	holders := map[class.Value]int{}
	for _, item := range candidates {
		values := deviceConstraint.Values(item.Device)
		if len(values) == 0 || deviceConstraint.Distinct && tied > 1 && item.Units-item.Used.Units > 1 {
			return false
		}
		for _, value := range values {
			holders[value]++
		}
	}
	for _, n := range holders {
		if deviceConstraint.Distinct && n > 1 || !deviceConstraint.Distinct && n == len(candidates) {
			return !deviceConstraint.Distinct || tied == 1
		}
	}
	return deviceConstraint.Distinct || tied == 1
}

// claimPastLimit returns a ResourceClaim that would have more devices than one can.
func (a *attempt) claimPastLimit(d Decision) *workload.Claim {
	sizes := map[*workload.Claim]int{}
	for _, g := range d.Allocations {
		if r := a.pod.Requests[g.Request]; r.Native && r.Claim != nil {
			sizes[r.Claim]++
			if sizes[r.Claim] > resourcev1.AllocationResultsMaxSize {
				return r.Claim
			}
		}
	}
	return nil
}

// schedulersChoice doubts a decision that holds only if the scheduler chooses the same devices. The scheduler takes the first that fit.
func (a *attempt) schedulersChoice(d Decision) (doubts []kubelet.Doubt) {
	for w := range d.scheduled {
		request := &d.scheduled[w]
		if a.opts.Bound {
			doubts = append(doubts, kubelet.Unknown("a pod that names its node passes the scheduler by, so nothing may allocate its claim"))
		}
		if request.All && slices.ContainsFunc(a.all, func(item class.Item) bool { return item.Origin == class.DRA && item.Status == class.Unknown }) {
			doubts = append(doubts, kubelet.Unknown("all devices are wanted while a pool of the node is incomplete"))
		}
		var units, competing int64
		free := a.free(a.node.Devices, request)
		for _, item := range free {
			units += item.Size() - item.Share(item.Used)
		}
		unlike := false
		for _, earlier := range a.scheduled {
			if slices.ContainsFunc(free, func(item *class.Item) bool { return earlier.Match(item) == class.Yes }) {
				competing += earlier.Amount
				unlike = unlike || !alike(earlier, *request)
			}
		}
		if unlike && units-competing < request.Amount {
			doubts = append(doubts, unsuitable("the scheduler may give an earlier pod the devices that "+a.name(request)+" needs"))
		}
	}
	for _, g := range d.Allocations {
		if g.Want == nil || g.Item.Origin != class.DRA || a.pod.Requests[g.Request].Native {
			continue
		}
		for _, deviceConstraint := range g.Want.Ties {
			if qualified(g.Item.Device, deviceConstraint.Key) == "" {
				doubts = append(doubts, unsuitable("no attribute of "+g.Item.Resource+" lets a claim demand the same "+deviceConstraint.Name))
			}
		}
	}
	return doubts
}
