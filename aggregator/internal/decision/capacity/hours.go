package capacity

import (
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// Hours says how many hours of each kind of hardware a fleet had in a period, and who held them. Costs are computed from it.
// Devices count in device-hours, CPUs in CPU-hours, and memory in GiB-hours.
type Hours struct {
	ByHardware []HardwareHours
	ByOwner    []OwnerHours
}

// Hardware is the units of one resource that have the same price.
type Hardware struct {
	NodeType, Resource string
	// The other fields are set only for devices. Classes has the names of their classes, with a comma between two.
	Model, Classes string
	IsAccelerator  bool
}

// IsDevice reports whether the hardware is neither CPUs, memory nor whole nodes.
func (h Hardware) IsDevice() bool {
	return h.Resource != amount.CPU && h.Resource != amount.Memory && h.Resource != Nodes
}

// HardwareHours has each of HardwareFigures, multiplied by hours.
type HardwareHours struct {
	Hardware
	Figures Figures
}

// HardwareFigures lists the figures that HardwareHours has.
var HardwareFigures = []Figure{
	Capacity, Unknown, Silent, FinishedInit, Misaligned, Oversized,
	FitsCurrentPods, NUMAFragments, Stranded, Slivers, Remainders, Scattered, Unhealthy, Closed,
}

// Owner is the pods whose hours are added up together.
type Owner struct {
	Namespace string
	// Workload is the pods' top owner. It is set only for devices, so that CPUs and memory take few rows.
	Workload string
	// TeamLabels has a line KEY=VALUE for each label that can name a team, from the pod or else from its namespace.
	TeamLabels string
}

// Team returns the value of a label among TeamLabels, or the namespace if the key is empty.
func (o Owner) Team(key string) string {
	if key == "" {
		return o.Namespace
	}
	for line := range strings.SplitSeq(o.TeamLabels, "\n") {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return value
		}
	}
	return ""
}

// OwnerHours is what one owner held of one kind of hardware.
type OwnerHours struct {
	Hardware
	Owner
	Use
	// HoursWithDevices is the hours in which the owner had any of the devices. LastHour is the start of the last hour in which it did.
	HoursWithDevices float64
	LastHour         time.Time
}

// Use is what an owner did with some hours.
type Use struct {
	// Measured is the part of Allocated of which it is known whether it was idle, and Idle is a part of Measured.
	Allocated, Measured, Idle float64
	// Busy is Measured times a device's utilization.
	Busy float64
	// MemoryMeasured is the part of Allocated in which a device's memory was measured. ByteHours is that times the bytes in use.
	MemoryMeasured, ByteHours float64
}

// Add adds another use, multiplied by a factor.
func (u *Use) Add(other Use, factor float64) {
	u.Allocated += other.Allocated * factor
	u.Measured += other.Measured * factor
	u.Idle += other.Idle * factor
	u.Busy += other.Busy * factor
	u.MemoryMeasured += other.MemoryMeasured * factor
	u.ByteHours += other.ByteHours * factor
}

// TeamLabels returns the keys of the labels that can name a team, given the server's group labels.
func TeamLabels(groupLabels []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{"team"}, groupLabels...))))
}
