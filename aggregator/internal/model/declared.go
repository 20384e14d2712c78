package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// This file counts held amounts against pools and declared resources. An administrator
// can rename, move, split or shrink those at any time, so the declaration that a
// hold chose may be gone while the thing that it stood for is still in use.

// declares reports whether an inventory has a declared resource with the given name.
func declares(inventory class.Inventory, resource string) bool {
	return slices.ContainsFunc(inventory, func(item class.Item) bool {
		return item.Origin == class.Declared && item.Resource == resource
	})
}

// poolName returns the name of the ResourcePool from the Pool field of one of its devices. That field is the
// pool's name followed by the names of the device's parents, separated by slashes.
func poolName(path string) string {
	name, _, _ := strings.Cut(path, "/")
	return name
}

// Variant returns a key that tells apart the declarations of an amount that have the same name and the same
// parent. The key consists of the NUMA node and the attributes.
func Variant(d *class.Device) string {
	if d.Form != class.Amount {
		return ""
	}
	return fmt.Sprint(d.NUMA, d.Attributes)
}

// DeclaredSiblings returns the value of HeldDevice.Siblings for a declared item that a pod gets on a node.
func DeclaredSiblings(chosen *class.Item, nodeDevices, multiNode class.Inventory) []string {
	names := []string{}
	for _, item := range nodeDevices {
		if item.Origin == class.Declared && (chosen.MultiNode || item.Resource != chosen.Resource) {
			names = append(names, item.Resource)
		}
	}
	for _, item := range multiNode {
		samePool := chosen.MultiNode && poolName(item.Pool) == poolName(chosen.Pool)
		if item.Origin == class.Declared && samePool && item.Resource != chosen.Resource {
			names = append(names, item.Resource)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DeclaredInOtherPools returns the value of HeldDevice.InOtherPools for a declared item.
func DeclaredInOtherPools(chosen *class.Item, multiNode class.Inventory) (names []string) {
	if !chosen.MultiNode {
		return nil
	}
	for _, item := range multiNode {
		if item.Origin == class.Declared && poolName(item.Pool) != poolName(chosen.Pool) {
			names = append(names, item.Resource)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mayHaveMoved reports whether a declared resource may have gone from a node to a pool, or from a pool to the node.
func (d HeldDevice) mayHaveMoved(nodeDevices class.Inventory) bool {
	if d.Siblings == nil {
		return false
	}
	if d.Scope == "" {
		return !declares(nodeDevices, d.Resource)
	}
	return declares(nodeDevices, d.Resource) && !slices.Contains(d.Siblings, d.Resource)
}

// heldAmount is a held device while it is being counted against an inventory.
type heldAmount struct {
	KeptDevice
	// uncounted is the part that has yet to be counted against an item, in thousandths of a unit.
	uncounted int64
}

func newHeldAmount(d KeptDevice) *heldAmount {
	// The id of an amount or a range is its resource's name. Of those two, only an amount has its units in thousandths
	// already.
	if d.ID == d.Resource && d.Numbers == nil {
		return &heldAmount{KeptDevice: d, uncounted: d.Units}
	}
	return &heldAmount{KeptDevice: d, uncounted: d.Units * class.One}
}

// countAgainst counts as much of the held amount as it can against the items that match.
func (h *heldAmount) countAgainst(items []*class.Item, matches func(*class.Item) bool) {
	for _, item := range items {
		if h.uncounted <= 0 {
			return
		}
		if matches(item) {
			h.takeFrom(item)
		}
	}
}

func (h *heldAmount) takeFrom(item *class.Item) {
	unitSize := int64(class.One)
	if item.Form == class.Amount {
		unitSize = 1
	}
	var use class.Use
	if held := h.numbersIn(item); held != nil && item.Form == class.Many {
		// The numbers of a range are not interchangeable, so only the held numbers themselves are taken.
		numbers := commonNumbers(item.Numbers, held)
		for _, span := range numbers {
			use.Units += span.Last - span.First + 1
		}
		item.TakeNumbers(use, numbers)
	} else {
		needed := (h.uncounted + unitSize - 1) / unitSize
		use.Units = min(needed, item.Units-item.Used.Units)
		item.Take(use)
	}
	if use.Units > 0 {
		h.uncounted -= use.Units * unitSize
		item.Holdings = append(slices.Clip(item.Holdings), class.Holding{Namespace: h.namespace, Use: use, Held: true})
	}
}

func commonNumbers(first, second []class.Span) (common []class.Span) {
	for _, a := range first {
		for _, b := range second {
			overlap := class.Span{First: max(a.First, b.First), Last: min(a.Last, b.Last)}
			if overlap.First <= overlap.Last {
				common = append(common, overlap)
			}
		}
	}
	return common
}

// declaredIndex points to the declared items of an inventory.
type declaredIndex struct {
	byResource map[string][]*class.Item
	byID       map[[2]string][]*class.Item
}

func indexDeclared(inventory class.Inventory) declaredIndex {
	index := declaredIndex{byResource: map[string][]*class.Item{}, byID: map[[2]string][]*class.Item{}}
	for i := range inventory {
		item := &inventory[i]
		if item.Origin == class.Declared {
			id := [2]string{item.Resource, item.ID}
			index.byResource[item.Resource] = append(index.byResource[item.Resource], item)
			index.byID[id] = append(index.byID[id], item)
		}
	}
	return index
}

func isHealthy(item *class.Item) bool { return item.Status != class.Unhealthy }

// takeDeclared marks held devices as used in the declared items of an inventory, which it changes.
// Each step is done for all devices before the next, so that a device whose declaration
// is gone never displaces one whose declaration is still there.
func takeDeclared(inventory class.Inventory, devices []KeptDevice) {
	if len(devices) == 0 {
		return
	}
	index := indexDeclared(inventory)
	amounts := make([]*heldAmount, len(devices))
	for i, d := range devices {
		amounts[i] = newHeldAmount(d)
	}
	// First comes the declaration that was chosen.
	for _, h := range amounts {
		sameID := index.byID[[2]string{h.Resource, h.ID}]
		h.countAgainst(sameID, func(item *class.Item) bool {
			sameVariant := len(sameID) == 1 || h.Variant == "" || h.Variant == Variant(item.Device)
			return item.Pool == h.Pool && sameVariant
		})
	}
	// Then comes the same amount, member or number in another pool or under another parent.
	for _, h := range amounts {
		h.countAgainst(index.byID[[2]string{h.Resource, h.ID}], isHealthy)
	}
	// Then comes the same number, if a range has become members or members have become a range.
	for _, h := range amounts {
		h.countAgainst(index.byResource[h.Resource], h.hasSameNumber)
	}
	// Then comes anything of the same resource, since members may have been renamed.
	for _, h := range amounts {
		h.countAgainst(index.byResource[h.Resource], isHealthy)
	}
	for _, h := range amounts {
		index.countUnderNewNames(h)
	}
}

// countUnderNewNames follows a resource that was renamed or split. Any resource that has
// been declared since the hold was taken may be its new name, or a part of it.
func (index declaredIndex) countUnderNewNames(h *heldAmount) {
	if h.Siblings == nil {
		return
	}
	inSamePlace := func(item *class.Item) bool {
		if h.Scope == "" {
			return !item.MultiNode
		}
		return item.MultiNode && poolName(item.Pool) == poolName(h.Pool)
	}
	// If the name is gone from its pool or node, the whole amount may be in use under a new name there.
	amount := h
	if !slices.ContainsFunc(index.byResource[h.Resource], inSamePlace) {
		amount = newHeldAmount(h.KeptDevice)
	}
	if index.countAgainstEachNew(amount, inSamePlace) || h.Scope == "" {
		return
	}
	// The pool has no new resource, so it may have been renamed too.
	index.countAgainstEachNew(h, func(item *class.Item) bool {
		return item.MultiNode && !slices.Contains(h.InOtherPools, item.Resource)
	})
}

// countAgainstEachNew counts all of the uncounted amount against each resource
// that is new since the hold was taken. It reports whether there was such a resource.
func (index declaredIndex) countAgainstEachNew(h *heldAmount, matches func(*class.Item) bool) (found bool) {
	if h.uncounted <= 0 {
		return false
	}
	for name, items := range index.byResource {
		isNew := name != h.Resource && !slices.Contains(h.Siblings, name)
		if !isNew || !slices.ContainsFunc(items, matches) {
			continue
		}
		found = true
		renamed := *h
		renamed.countAgainst(items, func(item *class.Item) bool {
			return matches(item) && (item.ID == h.ID || h.hasSameNumber(item))
		})
		renamed.countAgainst(items, matches)
	}
	return found
}
