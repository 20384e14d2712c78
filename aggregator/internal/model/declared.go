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

// declares reports whether a stock has a declared resource of a name.
func declares(stock class.Inventory, resource string) bool {
	return slices.ContainsFunc(stock, func(it class.Item) bool {
		return it.Origin == class.Declared && it.Resource == resource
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
func DeclaredSiblings(chosen *class.Item, nodeStock, far class.Inventory) []string {
	names := []string{}
	for _, it := range nodeStock {
		if it.Origin == class.Declared && (chosen.MultiNode || it.Resource != chosen.Resource) {
			names = append(names, it.Resource)
		}
	}
	for _, it := range far {
		samePool := chosen.MultiNode && poolName(it.Pool) == poolName(chosen.Pool)
		if it.Origin == class.Declared && samePool && it.Resource != chosen.Resource {
			names = append(names, it.Resource)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DeclaredInOtherPools returns the value of HeldDevice.InOtherPools for a declared item.
func DeclaredInOtherPools(chosen *class.Item, far class.Inventory) (names []string) {
	if !chosen.MultiNode {
		return nil
	}
	for _, it := range far {
		if it.Origin == class.Declared && poolName(it.Pool) != poolName(chosen.Pool) {
			names = append(names, it.Resource)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mayHaveMoved reports whether a declared resource may have gone from a node to a pool, or from a pool to the node.
func (d HeldDevice) mayHaveMoved(nodeStock class.Inventory) bool {
	if d.Siblings == nil {
		return false
	}
	if d.Scope == "" {
		return !declares(nodeStock, d.Resource)
	}
	return declares(nodeStock, d.Resource) && !slices.Contains(d.Siblings, d.Resource)
}

// heldAmount is a held device while it is being counted against a stock.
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
	for _, it := range items {
		if h.uncounted <= 0 {
			return
		}
		if matches(it) {
			h.takeFrom(it)
		}
	}
}

func (h *heldAmount) takeFrom(it *class.Item) {
	unitSize := int64(class.One)
	if it.Form == class.Amount {
		unitSize = 1
	}
	var use class.Use
	if held := h.numbersIn(it); held != nil && it.Form == class.Many {
		// The numbers of a range are not interchangeable, so only the held numbers themselves are taken.
		numbers := commonNumbers(it.Numbers, held)
		for _, span := range numbers {
			use.Units += span.Last - span.First + 1
		}
		it.TakeNumbers(use, numbers)
	} else {
		needed := (h.uncounted + unitSize - 1) / unitSize
		use.Units = min(needed, it.Units-it.Used.Units)
		it.Take(use)
	}
	if use.Units > 0 {
		h.uncounted -= use.Units * unitSize
		it.Holdings = append(slices.Clip(it.Holdings), class.Holding{Namespace: h.namespace, Use: use, Held: true})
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

// declaredIndex points into a stock's declared items.
type declaredIndex struct {
	byResource map[string][]*class.Item
	byID       map[[2]string][]*class.Item
}

func indexDeclared(stock class.Inventory) declaredIndex {
	index := declaredIndex{byResource: map[string][]*class.Item{}, byID: map[[2]string][]*class.Item{}}
	for i := range stock {
		it := &stock[i]
		if it.Origin == class.Declared {
			id := [2]string{it.Resource, it.ID}
			index.byResource[it.Resource] = append(index.byResource[it.Resource], it)
			index.byID[id] = append(index.byID[id], it)
		}
	}
	return index
}

func isHealthy(it *class.Item) bool { return it.Status != class.Unhealthy }

// keepDeclared takes held devices out of the declared items of a stock, which it changes.
// Each step is done for all devices before the next, so that a device whose declaration
// is gone never displaces one whose declaration is still there.
func keepDeclared(stock class.Inventory, devices []KeptDevice) {
	if len(devices) == 0 {
		return
	}
	index := indexDeclared(stock)
	amounts := make([]*heldAmount, len(devices))
	for i, d := range devices {
		amounts[i] = newHeldAmount(d)
	}
	// First comes the declaration that was chosen.
	for _, h := range amounts {
		sameID := index.byID[[2]string{h.Resource, h.ID}]
		h.countAgainst(sameID, func(it *class.Item) bool {
			return it.Pool == h.Pool && (len(sameID) == 1 || h.Variant == "" || h.Variant == Variant(it.Device))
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
		index.keepUnderNewNames(h)
	}
}

// keepUnderNewNames follows a resource that was renamed or split. Any resource that has
// been declared since the hold was taken may be its new name, or a part of it.
func (index declaredIndex) keepUnderNewNames(h *heldAmount) {
	if h.Siblings == nil {
		return
	}
	inSamePlace := func(it *class.Item) bool {
		if h.Scope == "" {
			return !it.MultiNode
		}
		return it.MultiNode && poolName(it.Pool) == poolName(h.Pool)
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
	index.countAgainstEachNew(h, func(it *class.Item) bool {
		return it.MultiNode && !slices.Contains(h.InOtherPools, it.Resource)
	})
}

// countAgainstEachNew counts all of the uncounted amount against each resource
// that is new since the hold was taken. It reports whether there was such a resource.
func (index declaredIndex) countAgainstEachNew(h *heldAmount, matches func(*class.Item) bool) (found bool) {
	if h.uncounted <= 0 {
		return false
	}
	for name, items := range index.byResource {
		if name == h.Resource || slices.Contains(h.Siblings, name) || !slices.ContainsFunc(items, matches) {
			continue
		}
		found = true
		renamed := *h
		renamed.countAgainst(items, func(it *class.Item) bool { return matches(it) && (it.ID == h.ID || h.hasSameNumber(it)) })
		renamed.countAgainst(items, matches)
	}
	return found
}
