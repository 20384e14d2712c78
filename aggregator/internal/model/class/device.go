// Package class describes devices of every origin in one way, and selects
// among them. Package allot chooses which of them a pod gets.
package class

import (
	"slices"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// One is one device, or one of an amount, in the thousandths that all amounts here count.
const One = 1000

// Origin is who offers a device, and so who chooses it.
type Origin uint8

// The origins.
const (
	// Plugin devices are chosen by the kubelet.
	Plugin Origin = iota
	// DRA devices are chosen by the scheduler.
	DRA
	// Declared resources, and the hardware of hosts without a kubelet, are chosen by whoever asks.
	Declared
)

// Form is how a device is divided.
type Form uint8

// The forms.
const (
	// Whole is one device, offered as Units slots. With several it is shareable.
	Whole Form = iota
	// Many is Units like things, such as the numbers of a range.
	Many
	// Amount is a scalar of Units thousandths.
	Amount
	// Consumable is one device that takes allocations while its Capacities last.
	Consumable
)

// Device is what does not change with use. It is immutable.
type Device struct {
	Resource, Pool, ID string
	Origin             Origin
	Form               Form
	Units              int64
	// Opaque is set when nothing is known of it but its resource.
	Opaque bool

	// Attributes is for a device that has no Spec.
	Attributes map[string]string
	Spec       *resourcev1.Device
	// NUMA is empty when unknown, as are Root, UUID and Address.
	NUMA                []int32
	Root, UUID, Address string
	// Family is equal for a physical device and its parts.
	Family string
	// Parent is the declared resource that it lies in.
	Parent *Device
	// MemoryBytes is 0 when unknown.
	MemoryBytes int64

	Capacities []Capacity
	Draws      []Draw
	// Reach is nil for a device of one node or of all.
	Reach *nodeaffinity.NodeSelector
	// Unmodelled names a feature of it that has no model.
	Unmodelled string
	// Rules encodes Capacities, Draws and taints, for telling like devices.
	Rules string

	membership atomic.Pointer[Membership]
}

// Clone returns a copy that the caller may change until it shares the copy.
func (d *Device) Clone() *Device {
	return &Device{
		Resource:    d.Resource,
		Pool:        d.Pool,
		ID:          d.ID,
		Origin:      d.Origin,
		Form:        d.Form,
		Units:       d.Units,
		Opaque:      d.Opaque,
		Attributes:  d.Attributes,
		Spec:        d.Spec,
		NUMA:        d.NUMA,
		Root:        d.Root,
		UUID:        d.UUID,
		Address:     d.Address,
		Family:      d.Family,
		Parent:      d.Parent,
		MemoryBytes: d.MemoryBytes,
		Capacities:  d.Capacities,
		Draws:       d.Draws,
		Reach:       d.Reach,
		Unmodelled:  d.Unmodelled,
		Rules:       d.Rules,
	}
}

// Tainted reports whether the device has a taint that keeps off a request with these tolerations.
func (d *Device) Tainted(tolerations []resourcev1.DeviceToleration) bool {
	return d.Spec != nil && slices.ContainsFunc(d.Spec.Taints, func(taint resourcev1.DeviceTaint) bool {
		repels := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		return repels && !slices.ContainsFunc(tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) })
	})
}

// Capacity is something that a Consumable device has a limited amount of.
type Capacity struct {
	// Name is as its driver wrote it.
	Name   string
	Total  int64
	Policy *resourcev1.CapacityRequestPolicy
}

// Counter names one of a pool's shared counters.
type Counter struct{ Set, Name string }

// Draw is what a device takes of a counter while it is in use.
type Draw struct {
	Counter
	Amount int64
}

// Counters is the shared counters of one pool.
type Counters struct {
	Totals map[Counter]int64
	// Key is equal for equal Totals.
	Key string
}
