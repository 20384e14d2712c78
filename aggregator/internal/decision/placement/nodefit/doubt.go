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
		switch it := &g.Item; {
		case g.Want == nil:
		case it.Unmodelled != "":
			doubts = append(doubts, kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, Message: "not modelled: " + it.Unmodelled + " of " + it.Resource})
		case it.Status == class.Unknown:
			doubts = append(doubts, kubelet.Unknown("whether the devices of "+it.Resource+" are free is unknown"))
		case it.Opaque && g.Want.Match(it) == class.Unsure:
			doubts = append(doubts, kubelet.Unknown(fmt.Sprintf("no exporter describes the devices of %s, so they may not be of %s", it.Resource, a.name(g.Want))))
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
			if it := &a.node.Devices[i]; it.Origin == class.Plugin && it.Resource == g.Item.Resource && (it.HasRoom() || it.Leaving) {
				free = append(free, it)
				units = units + max(1, it.Units-it.Used.Units)
			}
		}
		fault := ""
		switch {
		case slices.ContainsFunc(free, func(it *class.Item) bool { return g.Want.Match(it) != class.Yes }):
			fault = "covers free devices both in and out of " + a.name(g.Want)
		case g.Units > 1 && g.Want.Amount < class.One && len(free) > 1:
			fault = "has free slots on several devices, and " + a.name(g.Want) + " needs its own on one"
		default:
			if i := slices.IndexFunc(g.Want.Ties, func(tie *allot.Constraint) bool { return !keptByAny(tie, free, d.Allocations) }); i >= 0 {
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
	askers := 0
	all := false
	for i, raw := range d.Raw {
		if asked := a.pod.RawLimit(i, resource, raw); asked > 0 {
			askers = askers + 1
			all = asked == units
		}
	}
	return askers == 1 && all
}

// keptByAny reports whether a tie holds whichever of the free devices are picked.
func keptByAny(tie *allot.Constraint, free []*class.Item, given []Allocation) bool {
	var tied int64
	candidates := slices.Clone(free)
	for _, g := range given {
		if g.Want != nil && slices.Contains(g.Want.Ties, tie) {
			tied += g.Units
			if g.Item.Resource != free[0].Resource {
				candidates = append(candidates, &g.Item)
			}
		}
	}
	holders := map[class.Value]int{}
	for _, it := range candidates {
		values := tie.Values(it.Device)
		if len(values) == 0 || tie.Distinct && tied > 1 && it.Units-it.Used.Units > 1 {
			return false
		}
		for _, value := range values {
			holders[value]++
		}
	}
	for _, n := range holders {
		if tie.Distinct && n > 1 || !tie.Distinct && n == len(candidates) {
			return !tie.Distinct || tied == 1
		}
	}
	return tie.Distinct || tied == 1
}

// overfull returns a ResourceClaim that would have more devices than one can.
func (a *attempt) overfull(d Decision) *workload.Claim {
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

// schedulersChoice doubts what rests on the scheduler choosing as Headroom did. It goes by first fit.
func (a *attempt) schedulersChoice(d Decision) (doubts []kubelet.Doubt) {
	for w := range d.scheduled {
		want := &d.scheduled[w]
		if a.opts.Bound {
			doubts = append(doubts, kubelet.Unknown("a pod that names its node passes the scheduler by, so nothing may allocate its claim"))
		}
		if want.All && slices.ContainsFunc(a.all, func(it class.Item) bool { return it.Origin == class.DRA && it.Status == class.Unknown }) {
			doubts = append(doubts, kubelet.Unknown("all devices are wanted while a pool of the node is incomplete"))
		}
		var units, rivals int64
		free := a.free(a.node.Devices, want)
		for _, it := range free {
			units += it.Size() - it.Share(it.Used)
		}
		unlike := false
		for _, earlier := range a.scheduled {
			if slices.ContainsFunc(free, func(it *class.Item) bool { return earlier.Match(it) == class.Yes }) {
				rivals = rivals + earlier.Amount
				unlike = unlike || !alike(earlier, *want)
			}
		}
		if unlike && units-rivals < want.Amount {
			doubts = append(doubts, unsuitable("the scheduler may give an earlier pod the devices that "+a.name(want)+" needs"))
		}
	}
	for _, g := range d.Allocations {
		if g.Want == nil || g.Item.Origin != class.DRA || a.pod.Requests[g.Request].Native {
			continue
		}
		for _, tie := range g.Want.Ties {
			if qualified(g.Item.Device, tie.Key) == "" {
				doubts = append(doubts, unsuitable("no attribute of "+g.Item.Resource+" lets a claim demand the same "+tie.Name))
			}
		}
	}
	return doubts
}
