package allot

import (
	"cmp"
)

// Cost says how valuable the devices of some picks are.
type Cost struct {
	Scarcity    float64
	MemoryBytes int64
}

// Compare orders the cheaper cost first.
func (c Cost) Compare(other Cost) int {
	return cmp.Or(cmp.Compare(c.Scarcity, other.Scarcity), cmp.Compare(c.MemoryBytes, other.MemoryBytes))
}

// Cost returns the cost of some picks. A device counts once for each pick, and an opaque device once for each unit.
func (p *Problem) Cost(picks []Pick) (c Cost) {
	const precision = 1e6 // Scarcity is summed as integers, so that the order of the picks does not matter.
	var scarcity int64
	for _, pick := range picks {
		device := &p.Inventory[pick.Item]
		times := int64(1)
		if device.IsCountOnly() {
			times = pick.Units
		}
		scarcity += times * int64(p.DeviceCounts.Scarcity(device)*precision)
		c.MemoryBytes += device.MemoryBytes
	}
	c.Scarcity = float64(scarcity) / precision
	return c
}
