package class

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Status is whether a device could be used if it had room.
type Status uint8

// The statuses.
const (
	Ready Status = iota
	Unhealthy
	// Unknown is for a device whose use or health nothing tells.
	Unknown
)

// Use is how much of a device is taken.
type Use struct {
	// Units counts a Consumable's allocations.
	Units int64
	// Capacity is laid out like Device.Capacities, or nil for none.
	Capacity []int64
}

// Plus returns u with other added so many times.
func (u Use) Plus(other Use, times int64) Use {
	u.Units += times * other.Units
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
	// Pods is those that keep it, as NAMESPACE/NAME.
	Pods []string
	Use
	// Held is set when it is only promised.
	Held bool
}

// Span is the numbers from First to Last, both included.
type Span struct{ First, Last int64 }

// Item is a device as it stands.
type Item struct {
	*Device
	*Membership
	Status Status
	// Used includes the slots that are unhealthy on a device that is Ready.
	Used     Use
	Holdings []Holding
	// Due is units of a device plugin's that are counted as promised. They are not
	// in Used, since the kubelet may pick others.
	Due int64
	// Leaving is set when one of its owners may have ended.
	Leaving bool
	// Slots and Numbers name the units that are free, where units have names.
	Slots   []string
	Numbers []Span
	// Counters is what its Draws draw on.
	Counters *Counters
	// MultiNode is set when several nodes reach it.
	MultiNode bool
}

// Share returns how much of the device a use is, in the unit of Size.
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
	return u.Units * One / d.Units
}

// Size returns how much the device counts for, in thousandths.
func (d *Device) Size() int64 {
	if d.Form == Many || d.Form == Amount {
		return d.Share(Use{Units: d.Units})
	}
	return One
}

// Fits reports whether the device has room for a use beside another.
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

// HasRoom reports whether any more of the item might be had.
func (it *Item) HasRoom() bool {
	return it.Status != Unhealthy && (it.Form == Consumable || it.Used.Units < it.Units)
}

// Take uses more of the item, and returns the names of the units taken.
func (it *Item) Take(u Use) (slots []string, numbers []Span) {
	it.Used = it.Used.Plus(u, 1)
	if n := u.Units; int64(len(it.Slots)) >= n {
		slots = it.Slots[:n]
		it.Slots = it.Slots[n:]
	}
	for n := u.Units; n > 0 && len(it.Numbers) > 0; {
		span := it.Numbers[0]
		taken := Span{span.First, min(span.Last, span.First+n-1)}
		numbers = append(numbers, taken)
		it.Numbers = it.Numbers[1:]
		n = n - (taken.Last - taken.First + 1)
		if taken.Last < span.Last {
			it.Numbers = append([]Span{{taken.Last + 1, span.Last}}, it.Numbers...)
		}
	}
	return slots, numbers
}

// TakeNumbers is Take for some numbers of a range, which are taken out of the free ones.
func (it *Item) TakeNumbers(u Use, taken []Span) {
	it.Used = it.Used.Plus(u, 1)
	for _, gone := range taken {
		var left []Span
		for _, span := range it.Numbers {
			if span.First < gone.First {
				left = append(left, Span{span.First, min(span.Last, gone.First-1)})
			}
			if span.Last > gone.Last {
				left = append(left, Span{max(span.First, gone.Last+1), span.Last})
			}
		}
		it.Numbers = left
	}
}

// Inventory is the devices of one node, or those that several nodes reach.
type Inventory []Item

// Without returns the stock as it would be if some pods were gone.
func (s Inventory) Without(isGone func(pod string) bool) Inventory {
	s = slices.Clone(s)
	for i := range s {
		it := &s[i]
		it.Holdings = slices.DeleteFunc(slices.Clone(it.Holdings), func(h Holding) bool {
			freed := len(h.Pods) > 0 && !slices.ContainsFunc(h.Pods, func(pod string) bool { return !isGone(pod) })
			if freed {
				it.Used = it.Used.Plus(h.Use, -1)
			}
			return freed
		})
	}
	return s
}

// Plain reports whether taking the item bears on no other, and leaves only fewer units of it.
func (it *Item) Plain() bool {
	return (it.Form == Whole || it.Form == Many) && it.Draws == nil && it.Parent == nil
}

// Signature is equal for two classified stocks that answer alike to requests
// for an amount of a class, but for the names of the devices and, unless
// located, their NUMA nodes.
func (s Inventory) Signature(located bool) string {
	parts := make([]string, len(s))
	plain := !slices.ContainsFunc(s, func(it Item) bool { return !it.Plain() })
	var b []byte
	text := func(s string) { b = append(binary.AppendUvarint(b, uint64(len(s))), s...) }
	number := func(numbers ...int64) {
		for _, n := range numbers {
			b = binary.AppendVarint(b, n)
		}
	}
	for i := range s {
		it := &s[i]
		// A plugin's resource is still the node's when it has none left.
		b = b[:0]
		if plain && !it.HasRoom() && it.Origin != Plugin {
			continue
		}
		text(it.Resource)
		text(it.Rules)
		text(it.Unmodelled)
		text(it.key)
		number(int64(it.Origin), int64(it.Form), int64(it.Status), it.Units, it.Used.Units, it.Due, it.MemoryBytes, int64(len(it.Used.Capacity)))
		number(it.Used.Capacity...)
		if located {
			number(int64(len(it.NUMA)))
			for _, id := range it.NUMA {
				number(int64(id))
			}
		}
		if it.Opaque {
			text("opaque")
		}
		if it.Leaving {
			text("leaving")
		}
		if it.Parent != nil || it.Draws != nil {
			// The first item of its kin stands for their names, which differ from node to node.
			number(int64(slices.IndexFunc(s, func(other Item) bool {
				return other.Device == it.Parent || it.Draws != nil && other.Counters == it.Counters
			})))
		}
		if it.Draws != nil && it.Counters != nil {
			text(it.Counters.Key)
		}
		parts[i] = string(append(b, 0xff))
	}
	if plain {
		slices.Sort(parts)
	}
	return strings.Join(parts, "")
}
