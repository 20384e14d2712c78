package class

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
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
// That also holds for a request with a selector, if the request's test is among selectors.
func (s Inventory) Signature(byNUMANode bool, selectors ...func(*Item) Match) string {
	allPlain := true
	for i := range s {
		allPlain = allPlain && s[i].Plain()
	}
	// These sizes let the signature of most nodes be built on the stack.
	buffer := make([]byte, 0, 1024)
	type span struct{ start, end int }
	parts := make([]span, 0, 16)
	for i := range s {
		item := &s[i]
		// A device plugin's resource still exists on the node when none of it is free.
		irrelevant := !item.HasFreeUnits() && item.Origin != Plugin
		if allPlain && irrelevant {
			continue
		}
		start := len(buffer)
		buffer = appendMatches(buffer, item, selectors)
		buffer = s.appendSignature(buffer, item, byNUMANode)
		parts = append(parts, span{start, len(buffer)})
	}
	if allPlain {
		slices.SortFunc(parts, func(a, b span) int { return bytes.Compare(buffer[a.start:a.end], buffer[b.start:b.end]) })
	}
	var signature strings.Builder
	signature.Grow(len(buffer))
	for _, part := range parts {
		signature.Write(buffer[part.start:part.end])
	}
	return signature.String()
}

// appendMatches appends how an item matches each selector.
func appendMatches(b []byte, item *Item, selectors []func(*Item) Match) []byte {
	for _, selector := range selectors {
		match := selector(item)
		b = append(b, byte(match))
		if match == Failed {
			// The answer quotes the selector's error, which may differ from device to device.
			b = strconv.AppendQuote(b, item.Pool+"/"+item.ID)
		}
	}
	return b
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
	number(int64(item.Number), int64(item.Origin), int64(item.Form), int64(item.Status))
	number(item.Units, item.Used.Units, item.Used.ShareCorrection, item.Reserved, item.MemoryBytes)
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
	if item.VGPU {
		text("vgpu")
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

// HasSlotsOf reports whether a device plugin offers some device of a resource several times.
// The resource's allocatable then counts slots, and not devices.
func (s Inventory) HasSlotsOf(resource string) bool {
	for i := range s {
		item := &s[i]
		if item.Origin == Plugin && item.HasSeveralSlots() && item.Resource == resource {
			return true
		}
	}
	return false
}
