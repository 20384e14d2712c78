package class

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Inventory is the devices of one node, or the devices that several nodes can use.
type Inventory []Item

// Without returns the inventory as it would be if some pods were gone.
func (s Inventory) Without(isGone func(pod string) bool) Inventory {
	s = slices.Clone(s)
	for i := range s {
		item := &s[i]
		item.Holdings = slices.DeleteFunc(slices.Clone(item.Holdings), func(h Holding) bool {
			freed := len(h.Pods) > 0 && !slices.ContainsFunc(h.Pods, func(pod string) bool { return !isGone(pod) })
			if freed {
				item.Used = item.Used.Plus(h.Use, -1)
			}
			return freed
		})
	}
	return s
}

// Signature returns a string that is equal for two classified inventories that give the same answer to any request for
// an amount of a class. The answers may differ in the devices' names and, unless byNUMANode is set, their NUMA nodes.
func (s Inventory) Signature(byNUMANode bool) string {
	parts := make([]string, len(s))
	allPlain := !slices.ContainsFunc(s, func(item Item) bool { return !item.Plain() })
	var buffer []byte
	for i := range s {
		item := &s[i]
		// A device plugin's resource still exists on the node when none of it is free.
		irrelevant := !item.HasFreeUnits() && item.Origin != Plugin
		if allPlain && irrelevant {
			continue
		}
		buffer = s.appendSignature(buffer[:0], item, byNUMANode)
		parts[i] = string(buffer)
	}
	if allPlain {
		slices.Sort(parts)
	}
	return strings.Join(parts, "")
}

// appendSignature appends the part of the signature that describes one of the inventory's items.
func (s Inventory) appendSignature(b []byte, item *Item, byNUMANode bool) []byte {
	text := func(value string) {
		b = binary.AppendUvarint(b, uint64(len(value)))
		b = append(b, value...)
	}
	number := func(numbers ...int64) {
		for _, n := range numbers {
			b = binary.AppendVarint(b, n)
		}
	}
	text(item.Resource)
	text(item.Rules)
	text(item.Unmodelled)
	text(item.key)
	number(int64(item.Origin), int64(item.Form), int64(item.Status))
	number(item.Units, item.Used.Units, item.Reserved, item.MemoryBytes)
	number(int64(len(item.Used.Capacity)))
	number(item.Used.Capacity...)
	if byNUMANode {
		number(int64(len(item.NUMA)))
		for _, id := range item.NUMA {
			number(int64(id))
		}
	}
	if item.Opaque {
		text("opaque")
	}
	if item.Leaving {
		text("leaving")
	}
	if item.Parent != nil || item.Draws != nil {
		// The names of parents and pools differ from node to node, so the index of the first related item stands for them.
		firstRelated := slices.IndexFunc(s, func(other Item) bool {
			sharesCounters := item.Draws != nil && other.Counters == item.Counters
			return other.Device == item.Parent || sharesCounters
		})
		number(int64(firstRelated))
	}
	if item.Draws != nil && item.Counters != nil {
		text(item.Counters.Key)
	}
	return append(b, 0xff)
}
