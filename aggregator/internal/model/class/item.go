package class

// Status says whether a device could be used if it had anything free.
type Status uint8

// These are the statuses.
const (
	Ready Status = iota
	Unhealthy
	// Unknown is the status of a device whose use or health is not reported.
	Unknown
)

// Use is how much of a device is taken.
type Use struct {
	// Units is the number of slots or thousandths taken. For a Consumable device it is the number of allocations.
	Units int64
	// Capacity has an amount for each of Device.Capacities, or is nil if none is used.
	Capacity []int64
	// ShareCorrection is the thousandths to add to the share of the slots, to get the share of a VGPU device's memory or
	// cores. It is negative for a container that has less of those than one slot's share.
	ShareCorrection int64
}

// Plus returns u with other added so many times.
func (u Use) Plus(other Use, times int64) Use {
	u.Units += times * other.Units
	u.ShareCorrection += times * other.ShareCorrection
	if other.Capacity != nil {
		sum := make([]int64, len(other.Capacity))
		copy(sum, u.Capacity)
		for i, amount := range other.Capacity {
			sum[i] += times * amount
		}
		u.Capacity = sum
	}
	return u
}

// Holding is one owner's use of a device.
type Holding struct {
	Namespace string
	// Pods lists the pods that keep the device in use, as NAMESPACE/NAME.
	Pods []string
	Use
	// Held is set when the device is reserved by a hold and is not yet in use.
	Held bool
}

// Span is the numbers from First to Last, both included.
type Span struct{ First, Last int64 }

// Item is a device together with its current status and use.
type Item struct {
	*Device
	*Membership
	Status Status
	// Used is how much of the device is taken. It includes the unhealthy slots of a device that is Ready.
	Used     Use
	Holdings []Holding
	// Reserved is the units of a device plugin's device that are set aside for pods that have not started. They are not in
	// Used, because the kubelet may pick other devices.
	Reserved int64
	// MayBeUnused is set on a device that is only assumed to be in use. Without an exporter, Headroom knows how many of a
	// node's slots are used but not on which devices, so it spreads those slots over the devices.
	MayBeUnused bool
	// Leaving is set when one of the device's owners may have ended.
	Leaving bool
	// Slots and Numbers name the units that are free, where units have names.
	Slots   []string
	Numbers []Span
	// Counters is the shared counters that the device's Draws consume.
	Counters *Counters
	// MultiNode is set when several nodes can use the device.
	MultiNode bool
}

// Share returns how much of the device a use takes, in the same unit as Size.
func (d *Device) Share(u Use) int64 {
	switch d.Form {
	case Many:
		return u.Units * One
	case Amount:
		return u.Units
	case Consumable:
		var most float64
		for i, amount := range u.Capacity {
			if total := d.Capacities[i].Total; total > 0 {
				most = max(most, float64(amount)/float64(total))
			}
		}
		return min(One, int64(most*One+0.5))
	}
	ofSlots := u.Units * One / d.Units
	if u.ShareCorrection != 0 {
		return min(One, max(0, ofSlots+u.ShareCorrection))
	}
	return ofSlots
}

// Size returns how much the device counts for, in thousandths.
func (d *Device) Size() int64 {
	if d.Form == Many || d.Form == Amount {
		return d.Share(Use{Units: d.Units})
	}
	return One
}

// Fits reports whether the device has enough for the use more, in addition to used.
func (d *Device) Fits(used, more Use) bool {
	if d.Form != Consumable {
		return more.Units <= d.Units-used.Units
	}
	for i, amount := range more.Capacity {
		if used.Capacity != nil {
			amount += used.Capacity[i]
		}
		if amount > d.Capacities[i].Total {
			return false
		}
	}
	return true
}

// HasFreeUnits reports whether any of the item may still be free.
func (item *Item) HasFreeUnits() bool {
	return item.Status != Unhealthy && (item.Form == Consumable || item.Used.Units < item.Units)
}

// Take uses more of the item, and returns the names of the units taken.
func (item *Item) Take(u Use) (slots []string, numbers []Span) {
	item.Used = item.Used.Plus(u, 1)
	if n := u.Units; int64(len(item.Slots)) >= n {
		slots = item.Slots[:n]
		item.Slots = item.Slots[n:]
	}
	for n := u.Units; n > 0 && len(item.Numbers) > 0; {
		span := item.Numbers[0]
		taken := Span{span.First, min(span.Last, span.First+n-1)}
		numbers = append(numbers, taken)
		item.Numbers = item.Numbers[1:]
		n -= taken.Last - taken.First + 1
		if taken.Last < span.Last {
			item.Numbers = append([]Span{{taken.Last + 1, span.Last}}, item.Numbers...)
		}
	}
	return slots, numbers
}

// TakeNumbers is like Take, but takes the given numbers of a range.
func (item *Item) TakeNumbers(u Use, taken []Span) {
	item.Used = item.Used.Plus(u, 1)
	for _, gone := range taken {
		var left []Span
		for _, span := range item.Numbers {
			if span.First < gone.First {
				left = append(left, Span{span.First, min(span.Last, gone.First-1)})
			}
			if span.Last > gone.Last {
				left = append(left, Span{max(span.First, gone.Last+1), span.Last})
			}
		}
		item.Numbers = left
	}
}

// Plain reports whether taking from the item only reduces its free units, and affects no other item.
func (item *Item) Plain() bool {
	hasUnits := item.Form == Whole || item.Form == Many
	independent := item.Draws == nil && item.Parent == nil
	return hasUnits && independent
}
