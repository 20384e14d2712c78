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
// more for this one. Among like wants of equal size they cannot.
func (a *attempt) choiceMattered(earlier, wants []allot.DeviceRequest) bool {
	if len(earlier) == 0 {
		return false
	}
	counted := !slices.ContainsFunc(a.node.Devices, func(it class.Item) bool { return !it.Plain() })
	return slices.ContainsFunc(slices.Concat(earlier, wants), func(w allot.DeviceRequest) bool {
		return !alike(w, wants[0]) || w.Amount != wants[0].Amount && (!counted || w.Amount%class.One != 0)
	})
}

// rearrange serves the pod together with those placed before it, which may
// have taken devices that it needs where others would have done.
func (a *attempt) rearrange(wants []allot.DeviceRequest) (Decision, bool) {
	earlier := slices.Concat(a.wants...)
	joint := allot.Problem{Stock: a.node.Devices, Wants: slices.Concat(earlier, wants), Census: a.clusterResources.census}
	if !a.choiceMattered(earlier, wants) {
		return Decision{}, false
	}
	mayBeFar := slices.ContainsFunc(a.all[len(a.devices):], func(it class.Item) bool {
		return slices.ContainsFunc(joint.Wants, func(want allot.DeviceRequest) bool { return want.Match(&it) != class.No })
	})
	if a.fixed || mayBeFar || a.Kubelet.Alignment() != (kubelet.Alignment{}) || slices.ContainsFunc(joint.Stock, func(it class.Item) bool { return it.Parent != nil }) {
		// A bound that leaves the constraints out may still show that nothing would help.
		joint.Stock = slices.Concat(joint.Stock, a.clusterResources.start)
		joint.Hopeful = true
		joint.Reaches = func(d *class.Device) bool { return a.reaches(d.Reach) }
		for w := range joint.Wants {
			joint.Wants[w].Ties = nil
		}
		steps := budget.Of(maxSteps)
		return Decision{Unproven: allot.Solve(joint, steps).Shortage == nil || steps.Exhausted()}, false
	}
	for w := range earlier {
		joint.Wants[w] = narrowed(earlier[w], func(it *class.Item) bool { return it.Origin != class.Plugin })
	}
	solution := allot.Solve(joint, a.steps)
	if solution.Shortage != nil {
		return Decision{}, false
	}
	own := allot.Problem{Stock: slices.Clone(joint.Stock), Wants: wants, Census: joint.Census}
	picks := solution.Picks
	regiven := make([][]Allocation, len(a.wants))
	first := 0
	for pod, list := range a.wants {
		for ; picks[0].Want < first+len(list); picks = picks[1:] {
			want := &list[picks[0].Want-first]
			g := Allocation{
				Request: want.Request,
				Want:    want,
				Item:    joint.Stock[picks[0].Item],
				Use:     picks[0].Use,
				movable: true,
			}
			g.Slots, g.Numbers = own.Stock[picks[0].Item].Take(g.Use)
			regiven[pod] = append(regiven[pod], g)
		}
		first += len(list)
	}
	for i := range picks {
		picks[i].Want -= first
	}
	d := a.take(own, picks)
	d.regiven = regiven
	return d, true
}
