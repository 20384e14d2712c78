package class

import (
	"maps"
	"slices"
	"sync"
)

// DeviceCounts is how many devices the fleet has of each class. It is immutable.
type DeviceCounts struct {
	classes map[*Class]int64
	// Resources counts the devices of each raw resource name. WithoutPlugin counts those that no device plugin offers.
	Resources, WithoutPlugin map[string]int64
	// multiNodeClasses and multiNodeResources count the devices that several nodes can use.
	multiNodeClasses   map[*Class]int64
	multiNodeResources map[string]int64
	// scarcities keeps the result of Scarcity for each Membership of many classes.
	scarcities sync.Map
}

// CountChanges collects the inventories that come and go between two DeviceCounts. The zero value is empty.
type CountChanges struct{ byKind map[deviceKind]int64 }

// deviceKind is equal for devices that count towards the same classes and resources, by the same amount.
type deviceKind struct {
	membership *Membership
	resource   string
	fromPlugin bool
	multiNode  bool
	// devices is how many devices one item stands for.
	devices int64
}

// Replace records that one inventory has taken the place of another.
func (c *CountChanges) Replace(before, after Inventory) {
	c.count(before, -1)
	c.count(after, 1)
}

func (c *CountChanges) count(inventory Inventory, sign int64) {
	// A node has few kinds of device, so they are summed in a list before the slower map is changed.
	type kindCount struct {
		kind  deviceKind
		items int64
	}
	counts := make([]kindCount, 0, 8)
	for i := range inventory {
		kind := kindOf(&inventory[i])
		at := slices.IndexFunc(counts, func(count kindCount) bool { return count.kind == kind })
		if at < 0 {
			at = len(counts)
			counts = append(counts, kindCount{kind: kind})
		}
		counts[at].items++
	}
	for _, count := range counts {
		add(&c.byKind, count.kind, sign*count.items)
	}
}

func kindOf(item *Item) deviceKind {
	kind := deviceKind{
		membership: item.Membership,
		resource:   item.Resource,
		fromPlugin: item.Origin == Plugin,
		multiNode:  item.MultiNode,
		devices:    1,
	}
	if item.IsCountOnly() {
		kind.devices = item.Units
	}
	return kind
}

// delta returns by how much each count has changed.
func (c *CountChanges) delta() *DeviceCounts {
	d := &DeviceCounts{}
	for kind, items := range c.byKind {
		add(&d.Resources, kind.resource, items)
		if !kind.fromPlugin {
			add(&d.WithoutPlugin, kind.resource, items)
		}
		if kind.multiNode {
			add(&d.multiNodeResources, kind.resource, items)
		}
		for _, member := range kind.membership.Classes {
			if member.Match == Yes {
				add(&d.classes, member.Class, items*kind.devices)
			}
			if kind.multiNode {
				add(&d.multiNodeClasses, member.Class, items)
			}
		}
	}
	return d
}

func add[K comparable](counts *map[K]int64, key K, n int64) {
	if *counts == nil {
		*counts = map[K]int64{}
	}
	count := (*counts)[key] + n
	if count == 0 {
		delete(*counts, key)
	} else {
		(*counts)[key] = count
	}
}

// Apply returns the counts after the changes. It returns before itself if the changes cancel out.
func (c *CountChanges) Apply(before *DeviceCounts) *DeviceCounts {
	if before == nil {
		before = &DeviceCounts{}
	}
	d := c.delta()
	if len(d.classes)+len(d.Resources)+len(d.WithoutPlugin)+len(d.multiNodeClasses)+len(d.multiNodeResources) == 0 {
		return before
	}
	return &DeviceCounts{
		classes:            sum(before.classes, d.classes),
		Resources:          sum(before.Resources, d.Resources),
		WithoutPlugin:      sum(before.WithoutPlugin, d.WithoutPlugin),
		multiNodeClasses:   sum(before.multiNodeClasses, d.multiNodeClasses),
		multiNodeResources: sum(before.multiNodeResources, d.multiNodeResources),
	}
}

func sum[K comparable](a, b map[K]int64) map[K]int64 {
	total := maps.Clone(a)
	for key, n := range b {
		add(&total, key, n)
	}
	return total
}

// Scarcity adds up, over the defined classes that an item is in, the percentage of each class that the item makes up.
// An item is scarcer if it is in more classes, or in smaller ones.
func (c *DeviceCounts) Scarcity(item *Item) (percent float64) {
	const fewClasses = 4
	if len(item.Classes) <= fewClasses {
		return c.scarcityOf(item.Membership)
	}
	known, found := c.scarcities.Load(item.Membership)
	if !found {
		known = c.scarcityOf(item.Membership)
		c.scarcities.Store(item.Membership, known)
	}
	return known.(float64)
}

func (c *DeviceCounts) scarcityOf(m *Membership) (percent float64) {
	for _, member := range m.Classes {
		if member.Match == Yes {
			percent += 100 / float64(max(1, c.classes[member.Class]))
		}
	}
	return percent
}

// HasMultiNode reports whether a class has a device that several nodes can use.
func (c *DeviceCounts) HasMultiNode(class *Class) bool {
	if class.Kind == Resource {
		return c.multiNodeResources[class.Name] > 0
	}
	return c.multiNodeClasses[class] > 0
}
