// Package fragment measures how much of a node's free resources the pods that come to a fleet could not use, and how much
// one more pod adds to that.
//
// Amounts of devices are in thousandths of a device, as in package class.
package fragment

import (
	"encoding/binary"
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// NodeFree is the CPUs, memory and devices that a node has free. It is immutable.
type NodeFree struct {
	cpu, memory int64
	// largest is the largest amount that one request could get of any device group.
	largest int64
	groups  []deviceGroup
	// Key is equal for nodes with equal totals and equal free devices.
	Key unique.Handle[string]
	// Even is set when the NodeFree alone decides where a share of a device fits. That needs totals that are certain,
	// and devices that are alike, in no class, and divisible into any share.
	Even bool
}

// deviceGroup is a node's devices of one resource.
type deviceGroup struct {
	resource string
	// size is the number of devices, and unused is the number of those that are entirely free.
	size, unused int64
	// partlyUsed holds what is left of each device that is partly used, the least first.
	partlyUsed []int64
}

func (group *deviceGroup) free() int64 {
	free := group.unused * class.One
	for _, part := range group.partlyUsed {
		free += part
	}
	return free
}

func (group *deviceGroup) largest() int64 {
	if group.unused == 0 && len(group.partlyUsed) > 0 {
		return group.partlyUsed[len(group.partlyUsed)-1]
	}
	return group.unused * class.One
}

// NewNodeFree returns what a node has free. It counts a device plugin's slots as whole devices, because the kubelet
// may give out any of them.
func NewNodeFree(totals kubelet.Totals, inventory class.Inventory) *NodeFree {
	node := &NodeFree{Even: totals != nil}
	for _, total := range totals {
		free := max(0, total.Allocatable-total.Least)
		if total.Most != total.Least || total.Leaving != 0 {
			node.Even = false
		}
		switch {
		case total.Resource == amount.CPU:
			node.cpu = free
		case total.Resource == amount.Memory:
			node.memory = free
		case amount.IsExtended(total.Resource) && total.Allocatable > 0:
			node.groups = append(node.groups, deviceGroup{
				resource: total.Resource,
				size:     total.Allocatable,
				unused:   min(free, class.MaxAmount/class.One),
			})
		}
	}
	ledger := class.NewLedger(inventory)
	for i := range inventory {
		item := &inventory[i]
		node.Even = node.Even && isEven(item)
		if Counts(item) {
			usable := item.Status == class.Ready && !ledger.Blocks(item, item.Used)
			node.add(item, usable)
		}
	}
	for _, group := range node.groups {
		slices.Sort(group.partlyUsed)
		node.largest = max(node.largest, group.largest())
	}
	node.Key = unique.Make(string(node.sign(totals)))
	return node
}

func (node *NodeFree) sign(totals kubelet.Totals) (key []byte) {
	add := func(name string, numbers ...int64) {
		key = append(key, name...)
		key = append(key, 0)
		key = binary.AppendUvarint(key, uint64(len(numbers)))
		for _, n := range numbers {
			key = binary.AppendVarint(key, n)
		}
	}
	for _, total := range totals {
		add(total.Resource, total.Allocatable, total.Least)
	}
	for _, group := range node.groups {
		add(group.resource, group.size, group.unused)
		add("", group.partlyUsed...)
	}
	return key
}

// Counts reports whether an item's use is measured on the item itself. A device plugin's use is in the node's totals,
// and a scalar resource cannot be fragmented.
func Counts(item *class.Item) bool {
	return item.Origin != class.Plugin && item.Form != class.Amount && !item.MultiNode
}

// isEven reports whether an item is a ready device that can be divided into any share, with no further property.
func isEven(item *class.Item) bool {
	if !Counts(item) || item.Status != class.Ready {
		return false
	}
	if item.Form != class.Consumable || len(item.Capacities) != 1 {
		return false
	}
	capacity := item.Capacities[0]
	divisible := capacity.Total == class.One && capacity.Policy == nil
	independent := item.Draws == nil && item.Parent == nil
	undescribed := item.Spec == nil && item.MemoryBytes == 0 && item.Unmodelled == "" && !item.MayBeTainted
	return divisible && independent && undescribed && len(item.Classes) == 0
}

func (node *NodeFree) add(item *class.Item, usable bool) {
	if node.deviceGroup(item.Resource) == nil {
		node.groups = append(node.groups, deviceGroup{resource: item.Resource})
	}
	group := node.deviceGroup(item.Resource)
	left := Left(item)
	group.size += item.Size() / class.One
	if !usable {
		return
	}
	group.unused += left / class.One
	if left%class.One > 0 {
		group.partlyUsed = append(group.partlyUsed, left%class.One)
	}
}

// Left returns how much of an item is free.
func Left(item *class.Item) int64 { return max(0, item.Size()-item.Share(item.Used)) }

func (node *NodeFree) deviceGroup(resource string) *deviceGroup {
	for i := range node.groups {
		if node.groups[i].resource == resource {
			return &node.groups[i]
		}
	}
	return nil
}

// Lacks reports whether the node certainly has too little for a shape. It is quick because it does not read the device
// groups.
func (node *NodeFree) Lacks(s *Shape) bool {
	return s.Amount > node.largest || s.CPU > node.cpu || s.Memory > node.memory
}

// Holds reports whether the node has a shape's share of one device free, or its number of whole devices.
func (node *NodeFree) Holds(s *Shape) bool {
	if s.Amount == 0 {
		return true
	}
	group := node.deviceGroup(s.Resource)
	return group != nil && s.Amount <= group.largest()
}
