package availability

import (
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Counts says how many devices are in each state, in thousandths of a device. It uses floats, because a sum over a
// fleet's ranges can overflow 64 bits.
type Counts struct {
	// Total is the sum of the seven states that follow it.
	Total                                                      float64
	Exclusive, Shared, Held, Unhealthy, Unknown, Blocked, Free float64
	// Spare is what is left of the devices that several pods can share.
	Spare float64
	// Slots counts the slots of the devices that a device plugin offers several times. They are whole numbers, not thousandths.
	Slots, FreeSlots float64
	Obtainable
}

// Obtainable is how much of what is free pods could really get, in thousandths of a device.
type Obtainable struct {
	// Usable is how much pods could get at once, each with a companion beside its device.
	Usable float64
	// LargestOnNode and LargestOnNUMANode are the most that one container could get.
	LargestOnNode, LargestOnNUMANode float64
}

func (c *Counts) add(other Counts) {
	c.Total += other.Total
	c.Exclusive += other.Exclusive
	c.Shared += other.Shared
	c.Held += other.Held
	c.Unhealthy += other.Unhealthy
	c.Unknown += other.Unknown
	c.Blocked += other.Blocked
	c.Free += other.Free
	c.Spare += other.Spare
	c.Slots += other.Slots
	c.FreeSlots += other.FreeSlots
	c.include(other.Obtainable)
}

// include adds what is obtainable on other nodes.
func (o *Obtainable) include(other Obtainable) {
	o.Usable += other.Usable
	o.LargestOnNode = max(o.LargestOnNode, other.LargestOnNode)
	o.LargestOnNUMANode = max(o.LargestOnNUMANode, other.LargestOnNUMANode)
}

// countItem puts each thousandth of an item in one state.
func countItem(item *class.Item, ledger *class.Ledger) Counts {
	size := float64(item.Size())
	c := Counts{Total: size}
	taken := min(size, float64(item.Share(item.Used.Plus(class.Use{Units: item.Reserved}, 1))))
	allocated := item.Used
	for _, h := range item.Holdings {
		if h.Held {
			allocated = allocated.Plus(h.Use, -1)
		}
	}
	used := min(size, float64(item.Share(allocated)))
	switch {
	case item.Status == class.Unhealthy || item.Tainted(nil):
		c.Unhealthy = size
	case item.Status == class.Unknown || item.MayBeUnused:
		c.Unknown = size
	case allocated.Units > 0 && shareable(item):
		c.Shared = size
		c.Spare = size - taken
	case item.Used.Units+item.Reserved > 0 && shareable(item):
		c.Held = size
		c.Spare = size - taken
	case ledger.Blocks(item, item.Used):
		c.Exclusive = used
		c.Held = taken - used
		c.Blocked = size - taken
	default:
		c.Exclusive = used
		c.Held = taken - used
		c.Free = size - taken
	}
	if item.HasSeveralSlots() {
		c.Slots = float64(item.Units)
	}
	// A GPU whose memory or cores are used up has slots that no pod can get.
	if item.HasSeveralSlots() && item.Status == class.Ready && taken < size {
		c.FreeSlots = float64(max(0, item.Units-item.Used.Units-item.Reserved))
	}
	return c
}

// shareable reports whether several pods can use an item at once.
func shareable(item *class.Item) bool {
	return item.Form == class.Consumable || item.HasSeveralSlots()
}
