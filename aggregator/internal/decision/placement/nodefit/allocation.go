package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Allocation is what one request has of one device.
type Allocation struct {
	// Request is the request's index in the pod, and name is the request's name in its claim.
	Request int
	name    string
	// movable is set when another device could be given in place of this one.
	movable bool
	// Want is nil for a claim that was allocated already.
	Want *allot.DeviceRequest
	Item class.Item
	class.Use
	Slots   []string
	Numbers []class.Span
}

// AllocationsOf returns what one container has of a pod's devices.
func AllocationsOf(pod *workload.PodSet, container int, allocations []Allocation) (own []Allocation) {
	for _, g := range allocations {
		if slices.Contains(pod.Requests[g.Request].Containers, container) {
			own = append(own, g)
		}
	}
	for _, loan := range pod.Loans {
		for _, g := range allocations {
			if r := pod.Requests[g.Request]; loan.Container == container && loan.Amount > 0 && g.serves(loan.Amount) && r.Lends && r.Name == loan.Name {
				own = append(own, g.lent(&loan.Amount))
			}
		}
	}
	return own
}

func (g Allocation) serves(loan int64) bool {
	return g.Want != nil && (g.Item.Form == class.Amount || g.Want.Amount >= min(loan, class.One) || loan < class.One)
}

// lent returns the part of the allocation that an init container borrows, and lowers the loan by that part.
func (g Allocation) lent(loan *int64) Allocation {
	switch {
	case g.Item.Form == class.Amount:
		g.Units = min(g.Units, *loan)
		*loan -= g.Units
	case g.Want.Amount < class.One || g.Item.Form == class.Consumable:
		*loan -= min(g.Want.Amount, class.One)
	default:
		g.Units = min(g.Units, (*loan+class.One-1)/class.One)
		*loan -= g.Units * class.One
		g.Slots, g.Numbers = (&class.Item{Slots: g.Slots, Numbers: g.Numbers}).Take(g.Use)
	}
	return g
}
