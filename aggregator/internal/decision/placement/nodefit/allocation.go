package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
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
	// Choice is nil for a claim that was allocated already.
	Choice *allot.DeviceRequest
	Item   class.Item
	class.Use
	Slots   []string
	Numbers []class.Span
}

// AllocationsOf returns what one container has of a pod's devices.
func AllocationsOf(pod *workload.PodSet, container int, allocations []Allocation) []Allocation {
	var own []Allocation
	for _, allocation := range allocations {
		if slices.Contains(pod.Requests[allocation.Request].Containers, container) {
			own = append(own, allocation)
		}
	}
	for _, loan := range pod.Loans {
		if loan.Container != container {
			continue
		}
		for _, allocation := range allocations {
			request := pod.Requests[allocation.Request]
			isLender := request.Lends && request.Name == loan.Name
			if isLender && loan.Amount > 0 && allocation.canLend(loan.Amount) {
				own = append(own, allocation.lend(&loan.Amount))
			}
		}
	}
	return own
}

// canLend reports whether the allocation is of use to an init container that still needs an amount.
func (a Allocation) canLend(needed int64) bool {
	if a.Choice == nil {
		return false
	}
	needsWholeDevice := needed >= class.One && a.Item.Form != class.Amount
	return !needsWholeDevice || a.Choice.Amount >= class.One
}

// lend returns the part of the allocation that an init container borrows, and lowers what that container still needs.
func (a Allocation) lend(needed *int64) Allocation {
	switch {
	case a.Item.Form == class.Amount:
		a.Units = min(a.Units, *needed)
		*needed -= a.Units
	case a.Choice.Amount < class.One || a.Item.Form == class.Consumable:
		*needed -= min(a.Choice.Amount, class.One)
	default:
		a.Units = min(a.Units, (*needed+class.One-1)/class.One)
		*needed -= a.Units * class.One
		a.Slots, a.Numbers = (&class.Item{Slots: a.Slots, Numbers: a.Numbers}).Take(a.Use)
	}
	return a
}

// WithNUMANodesOf adds to a list of NUMA nodes those of the devices that the kubelet does not choose.
func WithNUMANodesOf(numaNodes []int32, devices []Allocation) []int32 {
	for i := range devices {
		item := &devices[i].Item
		if liesOutside(item, numaNodes) {
			numaNodes = append(numaNodes, item.NUMA[0])
		}
	}
	slices.Sort(numaNodes)
	return numaNodes
}

// Held returns the allocation as a hold keeps it.
func (a Allocation) Held() model.HeldDevice {
	device := model.HeldDevice{
		Resource: a.Item.Resource,
		Pool:     a.Item.Pool,
		ID:       a.Item.ID,
		Use:      a.Use,
		Numbers:  a.Numbers,
		Variant:  model.Variant(a.Item.Device),
	}
	if a.Item.MultiNode {
		device.Scope = model.PoolScope(a.Item.Device)
	}
	return device
}
