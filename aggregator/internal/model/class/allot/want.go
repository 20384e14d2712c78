// Package allot chooses the devices that serve a pod's requests.
//
// Requests for whole devices are a bipartite matching, solved exactly in
// polynomial time however their classes overlap. Capacities, shared counters
// and constraints make the problem hard; those are searched under a budget,
// with the matching as the bound.
package allot

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// DeviceRequest is one request for devices.
type DeviceRequest struct {
	// A device must match Class and Selector, of which either may be nil.
	Class    *class.Class
	Selector *class.Selector
	// Amount is in thousandths: of devices, of one device, or of a scalar.
	Amount int64
	// All wants every device that matches, in place of Amount.
	All bool
	// Capacity is the least that each device must have, and what it uses up of a Consumable.
	Capacity    []Capacity
	Tolerations []resourcev1.DeviceToleration
	Ties        []*Constraint
	// Only, if set, narrows the devices further.
	Only func(*class.Item) bool
	// Request is the caller's own number for it.
	Request int
}

// Capacity is an amount of one of a device's capacities.
type Capacity struct {
	Key    class.Key
	Amount int64
}

// Constraint is a constraint on the devices of all the wants that have it.
type Constraint struct {
	// Name says what is compared, such as "PCIe root".
	Name string
	// Key is the attribute, where that is what is compared.
	Key class.Key
	// Values is what a device has. One with none cannot be chosen.
	Values func(*class.Device) []class.Value
	// Distinct forbids any value twice. Otherwise all must have one in common.
	Distinct bool
}

// Match returns how an item suits the want, whatever room it has.
func (w *DeviceRequest) Match(it *class.Item) class.Match {
	match := class.Yes
	if w.Class != nil {
		match = it.In(w.Class)
	}
	if match == class.No || w.Only != nil && !w.Only(it) {
		return class.No
	}
	if w.Selector != nil && match != class.Failed {
		own, _ := w.Selector.Match(it.Device)
		match = min(match, own)
	}
	for _, c := range w.Capacity {
		if match == class.Yes && !c.isMetBy(it.Device) {
			return class.No
		}
	}
	return match
}

// isMetBy takes a DRA device's capacity by its name as written, as Kubernetes does.
func (c Capacity) isMetBy(d *class.Device) bool {
	if d.Spec != nil {
		own, has := d.Spec.Capacity[resourcev1.QualifiedName(c.Key.String())]
		return has && class.Thousandths(own.Value) >= c.Amount
	}
	return slices.ContainsFunc(d.Values(c.Key), func(v class.Value) bool {
		number, _, ok := class.ParseNumber(v.Text)
		return ok && class.Thousandths(number) >= c.Amount
	})
}

// portion is the least that a want can take of one device.
type portion struct {
	class.Use
	// gives is how much of the want's amount that serves.
	gives int64
}

// portionOf reports false for a device that cannot serve an amount in any state.
func (w *DeviceRequest) portionOf(d *class.Device, amount int64) (portion, bool) {
	fraction := amount < class.One
	switch {
	case d.Form == class.Amount && w.All:
		return portion{class.Use{Units: d.Units}, class.One}, true
	case d.Form == class.Amount:
		return portion{class.Use{Units: amount}, amount}, true
	case !fraction && amount%class.One != 0:
		return portion{}, false
	case d.Form == class.Consumable:
		use, ok := w.consumption(d, min(amount, class.One))
		return portion{use, min(amount, class.One)}, ok
	case fraction && d.Form == class.Whole:
		return portion{class.Use{Units: ceilShare(d.Units, amount)}, amount}, true
	}
	return portion{class.Use{Units: 1}, min(amount, class.One)}, true
}

// ceilShare returns so many thousandths of total, rounded up, without overflow.
func ceilShare(total, thousandths int64) int64 {
	return total/class.One*thousandths + (total%class.One*thousandths+class.One-1)/class.One
}

// consumption follows DRA: what is not asked for is taken at its default, or whole.
func (w *DeviceRequest) consumption(d *class.Device, share int64) (class.Use, bool) {
	use := class.Use{Units: 1, Capacity: make([]int64, len(d.Capacities))}
	for i, c := range d.Capacities {
		asked := slices.IndexFunc(w.Capacity, func(own Capacity) bool { return own.Key.String() == c.Name })
		amount := c.Total
		valid := true
		switch {
		case asked >= 0:
			amount, valid = roundUp(w.Capacity[asked].Amount, c.Policy)
		case share < class.One:
			amount, valid = roundUp(ceilShare(c.Total, share), c.Policy)
		case c.Policy != nil && c.Policy.Default != nil:
			amount = class.Thousandths(*c.Policy.Default)
		}
		use.Capacity[i] = amount
		if !valid {
			return use, false
		}
	}
	return use, true
}

func roundUp(amount int64, policy *resourcev1.CapacityRequestPolicy) (_ int64, valid bool) {
	if policy == nil {
		return amount, true
	}
	for _, q := range policy.ValidValues {
		if value := class.Thousandths(q); value >= amount {
			return value, true
		}
	}
	r := policy.ValidRange
	if r == nil || r.Min == nil {
		return amount, len(policy.ValidValues) == 0
	}
	least := class.Thousandths(*r.Min)
	amount = max(amount, least)
	if r.Step != nil {
		step := cmp.Or(class.Thousandths(*r.Step), 1)
		amount = least + (amount-least+step-1)/step*step
	}
	return amount, r.Max == nil || amount <= class.Thousandths(*r.Max)
}
