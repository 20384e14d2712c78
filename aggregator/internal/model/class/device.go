// Package class describes devices of every origin in one way, and selects
// among them. Package allot chooses which of them a pod gets.
package class

import (
	"slices"
	"strings"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// One is one device, or one unit of a scalar resource. All amounts in this package are in thousandths.
const One = 1000

// Origin says what offers a device, which also decides what chooses the device for a pod.
type Origin uint8

// These are the origins.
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

// These are the forms.
const (
	// Whole is one device that is offered as Units slots. A device with several slots can be shared.
	Whole Form = iota
	// Many is Units interchangeable things, such as the numbers of a range.
	Many
	// Amount is a scalar resource of Units thousandths.
	Amount
	// Consumable is one device that takes allocations while its Capacities last.
	Consumable
)

// Device describes the properties of a device that do not change with use. It is immutable.
type Device struct {
	Resource, Pool, ID string
	Origin             Origin
	Form               Form
	Units              int64
	// Opaque is set when nothing is known about the device except its resource.
	Opaque bool
	// VGPU is set on a GPU that HAMi or Volcano shares. A container takes one of its slots, whatever its share of the GPU.
	VGPU bool

	// Attributes holds the attributes of a device that has no Spec.
	Attributes map[string]string
	Spec       *resourcev1.Device
	// NUMA is empty when the NUMA nodes are unknown. So are Root, UUID and Address when they are unknown.
	NUMA                []int32
	Root, UUID, Address string
	// Family is equal for a physical device and its parts.
	Family string
	// Parent is the declared resource that contains the device.
	Parent *Device
	// MemoryBytes is 0 when unknown.
	MemoryBytes int64

	Capacities []Capacity
	Draws      []Draw
	// NodeSelector selects the nodes that can use the device. It is nil for a device of one node or of all nodes.
	NodeSelector *nodeaffinity.NodeSelector
	// Unmodelled names a feature of the device that Headroom does not model.
	Unmodelled string
	// MayBeTainted is set when a DeviceTaintRule may select the device by class or by CEL, which is not modelled.
	MayBeTainted bool
	// DriverWideTaints has those of the taints in Spec that a DeviceTaintRule gives to the devices of every pool.
	DriverWideTaints []resourcev1.DeviceTaint
	// Rules encodes Capacities, Draws and taints, so that equal devices can be recognised.
	Rules string

	membership atomic.Pointer[Membership]
	// lines keeps the result of valueLines.
	lines atomic.Pointer[string]
}

// Clone returns a copy that the caller may change until it shares the copy.
func (d *Device) Clone() *Device {
	return &Device{
		Resource:         d.Resource,
		Pool:             d.Pool,
		ID:               d.ID,
		Origin:           d.Origin,
		Form:             d.Form,
		Units:            d.Units,
		Opaque:           d.Opaque,
		VGPU:             d.VGPU,
		Attributes:       d.Attributes,
		Spec:             d.Spec,
		NUMA:             d.NUMA,
		Root:             d.Root,
		UUID:             d.UUID,
		Address:          d.Address,
		Family:           d.Family,
		Parent:           d.Parent,
		MemoryBytes:      d.MemoryBytes,
		Capacities:       d.Capacities,
		Draws:            d.Draws,
		NodeSelector:     d.NodeSelector,
		Unmodelled:       d.Unmodelled,
		MayBeTainted:     d.MayBeTainted,
		DriverWideTaints: d.DriverWideTaints,
		Rules:            d.Rules,
	}
}

// IsCountOnly reports whether the value stands for Units devices of which only the resource is known.
func (d *Device) IsCountOnly() bool { return d.Opaque && d.Form == Many }

// HasSeveralSlots reports whether a device plugin offers the device several times.
func (d *Device) HasSeveralSlots() bool { return d.Form == Whole && d.Units > 1 }

// Tainted reports whether the device has a taint that keeps off a request with these tolerations.
func (d *Device) Tainted(tolerations []resourcev1.DeviceToleration) bool {
	if d.Spec == nil {
		return false
	}
	for _, taint := range d.Spec.Taints {
		if taint.Effect != resourcev1.DeviceTaintEffectNoSchedule && taint.Effect != resourcev1.DeviceTaintEffectNoExecute {
			continue
		}
		tolerates := func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }
		if !slices.ContainsFunc(tolerations, tolerates) {
			return true
		}
	}
	return false
}

// Capacity is something that a Consumable device has a limited amount of.
type Capacity struct {
	// Name is the capacity's name as the driver wrote it.
	Name   string
	Total  int64
	Policy *resourcev1.CapacityRequestPolicy
}

// Counter names one of a pool's shared counters.
type Counter struct{ Set, Name string }

// Draw is how much of a shared counter a device consumes while it is in use.
type Draw struct {
	Counter
	Amount int64
}

// Counters is the shared counters of one pool.
type Counters struct {
	Totals map[Counter]int64
	// Key is equal for two Counters with equal Totals.
	Key string
}

// QualifiedName returns a key with the domain that the device has it under, or "" if the device lacks the key.
func (d *Device) QualifiedName(key Key) string {
	for _, written := range slices.Sorted(slices.Values(d.Keys())) {
		if !key.Names(written, d.Resource) {
			continue
		}
		if strings.Contains(written, "/") {
			return written
		}
		return d.Resource + "/" + written
	}
	return ""
}
