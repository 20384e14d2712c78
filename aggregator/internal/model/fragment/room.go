// Package fragment measures how much of a node's free room the pods that come
// to a fleet could not use, and how much one more pod adds to that.
//
// Amounts of devices are in thousandths of one, as in package class.
package fragment

import (
	"encoding/binary"
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// NodeFree is what a node has free. It is immutable.
type NodeFree struct {
	cpu, memory int64
	// largest is the most that any bank Holds.
	largest int64
	banks   []bank
	// Key is equal for nodes with equal totals and rooms.
	Key unique.Handle[string]
	// Even is set when the room tells all that decides where a share of a device fits:
	// the totals are certain, and the devices alike, of no class and divisible at will.
	Even bool
}

// bank is a node's devices of one resource.
type bank struct {
	resource string
	// size and whole count all of them and the unused ones.
	size, whole int64
	// parts is what is left of each that is partly used, the least first.
	parts []int64
}

func (b *bank) free() int64 {
	free := b.whole * class.One
	for _, part := range b.parts {
		free += part
	}
	return free
}

func (b *bank) largest() int64 {
	if b.whole == 0 && len(b.parts) > 0 {
		return b.parts[len(b.parts)-1]
	}
	return b.whole * class.One
}

// NewNodeFree counts a device plugin's slots as whole devices, since the kubelet gives out any of them.
func NewNodeFree(totals kubelet.Totals, stock class.Inventory) *NodeFree {
	r := &NodeFree{Even: totals != nil}
	for _, total := range totals {
		free := max(0, total.Allocatable-total.Least)
		r.Even = r.Even && total.Most == total.Least && total.Leaving == 0
		switch {
		case total.Resource == amount.CPU:
			r.cpu = free
		case total.Resource == amount.Memory:
			r.memory = free
		case amount.IsExtended(total.Resource) && total.Allocatable > 0:
			r.banks = append(r.banks, bank{resource: total.Resource, size: total.Allocatable, whole: min(free, class.MaxAmount/class.One)})
		}
	}
	ledger := class.NewLedger(stock)
	for i := range stock {
		it := &stock[i]
		r.Even = r.Even && isEven(it)
		if Counts(it) {
			r.add(it, it.Status == class.Ready && !ledger.Blocks(it, it.Used))
		}
	}
	for _, b := range r.banks {
		slices.Sort(b.parts)
		r.largest = max(r.largest, b.largest())
	}
	r.Key = unique.Make(string(r.sign(totals)))
	return r
}

func (r *NodeFree) sign(totals kubelet.Totals) (key []byte) {
	add := func(name string, numbers ...int64) {
		key = binary.AppendUvarint(append(append(key, name...), 0), uint64(len(numbers)))
		for _, n := range numbers {
			key = binary.AppendVarint(key, n)
		}
	}
	for _, total := range totals {
		add(total.Resource, total.Allocatable, total.Least)
	}
	for _, b := range r.banks {
		add(b.resource, b.size, b.whole)
		add("", b.parts...)
	}
	return key
}

// Counts reports whether an item's use is measured on the item. A device
// plugin's is in the totals, and a scalar cannot lie in pieces.
func Counts(it *class.Item) bool {
	return it.Origin != class.Plugin && it.Form != class.Amount && !it.MultiNode
}

func isEven(it *class.Item) bool {
	return Counts(it) && it.Form == class.Consumable && len(it.Capacities) == 1 && it.Capacities[0].Total == class.One && it.Capacities[0].Policy == nil &&
		it.Status == class.Ready && it.Spec == nil && it.Draws == nil && it.Parent == nil && it.Unmodelled == "" && it.MemoryBytes == 0 && len(it.Classes) == 0
}

func (r *NodeFree) add(it *class.Item, usable bool) {
	if r.bank(it.Resource) == nil {
		r.banks = append(r.banks, bank{resource: it.Resource})
	}
	b := r.bank(it.Resource)
	left := Left(it)
	b.size += it.Size() / class.One
	if !usable {
		return
	}
	b.whole += left / class.One
	if left%class.One > 0 {
		b.parts = append(b.parts, left%class.One)
	}
}

// Left returns how much of an item is free.
func Left(it *class.Item) int64 { return max(0, it.Size()-it.Share(it.Used)) }

func (r *NodeFree) bank(resource string) *bank {
	for i := range r.banks {
		if r.banks[i].resource == resource {
			return &r.banks[i]
		}
	}
	return nil
}

// Lacks reports, without reading past the room itself, that it is surely too small for a shape.
func (r *NodeFree) Lacks(s *Shape) bool {
	return s.Amount > r.largest || s.CPU > r.cpu || s.Memory > r.memory
}

// Holds reports whether the room has a shape's share of one device, or its whole ones.
func (r *NodeFree) Holds(s *Shape) bool {
	b := r.bank(s.Resource)
	return s.Amount == 0 || b != nil && s.Amount <= b.largest()
}
