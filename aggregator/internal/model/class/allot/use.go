package allot

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// smallestUse is the least that a request can take of one device.
type smallestUse struct {
	class.Use
	// serves is how much of the request's amount that use covers.
	serves int64
}

// smallestUseOf returns the least that the request can take of a device. It returns false if the device could not
// serve the amount even when unused.
func (r *DeviceRequest) smallestUseOf(d *class.Device, amount int64) (smallestUse, bool) {
	fraction := amount < class.One
	switch {
	case d.Form == class.Amount && r.All:
		return smallestUse{class.Use{Units: d.Units}, class.One}, true
	case d.Form == class.Amount:
		return smallestUse{class.Use{Units: amount}, amount}, true
	case !fraction && amount%class.One != 0:
		return smallestUse{}, false
	case d.Form == class.Consumable:
		use, ok := r.consumption(d, min(amount, class.One))
		return smallestUse{use, min(amount, class.One)}, ok
	case fraction && d.Form == class.Whole && !d.VGPU:
		return smallestUse{class.Use{Units: ceilShare(d.Units, amount)}, amount}, true
	}
	return smallestUse{class.Use{Units: 1}, min(amount, class.One)}, true
}

// ceilShare returns so many thousandths of total, rounded up, without overflow.
func ceilShare(total, thousandths int64) int64 {
	ofQuotient := total / class.One * thousandths
	ofRemainder := wholeUnits(total % class.One * thousandths)
	return ofQuotient + ofRemainder
}

// wholeUnits returns an amount in thousandths as whole units, rounded up.
func wholeUnits(amount int64) int64 {
	return (amount + class.One - 1) / class.One
}

// consumption returns what the request uses of a Consumable device, and whether the device's policies allow that. As
// in DRA, a capacity that is not asked for is taken at its default, or else whole.
func (r *DeviceRequest) consumption(d *class.Device, share int64) (class.Use, bool) {
	use := class.Use{Units: 1, Capacity: make([]int64, len(d.Capacities))}
	for i, c := range d.Capacities {
		asked := slices.IndexFunc(r.Capacity, func(own Capacity) bool { return own.Key.String() == c.Name })
		amount := c.Total
		valid := true
		switch {
		case asked >= 0:
			amount, valid = roundUp(r.Capacity[asked].Amount, c.Policy)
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

// roundUp returns the smallest amount that a policy allows and that is at least amount. valid is false if there is
// none.
func roundUp(amount int64, policy *resourcev1.CapacityRequestPolicy) (_ int64, valid bool) {
	if policy == nil {
		return amount, true
	}
	for _, q := range policy.ValidValues {
		if value := class.Thousandths(q); value >= amount {
			return value, true
		}
	}
	validRange := policy.ValidRange
	if validRange == nil || validRange.Min == nil {
		return amount, len(policy.ValidValues) == 0
	}
	least := class.Thousandths(*validRange.Min)
	amount = max(amount, least)
	if validRange.Step != nil {
		step := cmp.Or(class.Thousandths(*validRange.Step), 1)
		amount = least + (amount-least+step-1)/step*step
	}
	return amount, validRange.Max == nil || amount <= class.Thousandths(*validRange.Max)
}
