// Package allot chooses the devices that serve a pod's requests.
//
// Requests for whole devices are a bipartite matching, solved exactly in
// polynomial time however their classes overlap. Capacities, shared counters
// and constraints make the problem hard; those are searched under a budget,
// with the matching as the bound.
package allot

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// DeviceRequest is one request for devices.
type DeviceRequest struct {
	// Class and Selector are what a device must match. Either may be nil.
	Class    *class.Class
	Selector *class.Matcher
	// Amount is in thousandths. It is a number of devices, a share of one device, or an amount of a scalar resource.
	Amount int64
	// All asks for every device that matches, in place of Amount.
	All bool
	// Capacity is the least that each device must have. It is also what the request uses up of a Consumable device.
	Capacity    []Capacity
	Tolerations []resourcev1.DeviceToleration
	Constraints []*Constraint
	// Only narrows the devices further. It may be nil.
	Only func(*class.Item) bool
	// Request is a number by which the caller knows the request.
	Request int
}

// Capacity is an amount of one of a device's capacities.
type Capacity struct {
	Key    class.Key
	Amount int64
}

// Constraint relates the devices of all requests that list it, as DRA's matchAttribute and distinctAttribute do.
type Constraint struct {
	// Name says what is compared, such as "PCIe root".
	Name string
	// Key is the attribute that is compared, if the constraint compares an attribute.
	Key class.Key
	// Values returns a device's values. A device with none cannot be chosen.
	Values func(*class.Device) []class.Value
	// Distinct forbids two devices to have the same value. Otherwise all devices must have a value in common.
	Distinct bool
}

// Match returns whether an item matches the request, however much of the item is in use.
func (r *DeviceRequest) Match(device *class.Item) class.Match {
	match := class.Yes
	if r.Class != nil {
		match = device.In(r.Class)
	}
	if match == class.No {
		return class.No
	}
	if r.Only != nil && !r.Only(device) {
		return class.No
	}
	if r.Selector != nil && match != class.Failed {
		match = min(match, r.Selector.Test(device.Device))
	}
	for _, c := range r.Capacity {
		if match == class.Yes && !c.isMetBy(device.Device) {
			return class.No
		}
	}
	return match
}

// isMetBy reports whether a device has enough of the capacity. It finds a DRA device's capacity by its name as
// written, as Kubernetes does.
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
