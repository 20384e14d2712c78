package class

import "maps"

// DeviceCounts is how many devices the fleet has of each class. It is immutable.
type DeviceCounts struct {
	classes map[*Class]int64
	// Resources counts the devices of each raw resource name. WithoutPlugin counts those that no device plugin offers.
	Resources, WithoutPlugin map[string]int64
	// multiNodeClasses and multiNodeResources count the devices that several nodes can use.
	multiNodeClasses   map[*Class]int64
	multiNodeResources map[string]int64
}

// CountChanges collects the inventories that come and go between two DeviceCounts. The zero value is empty.
type CountChanges struct{ delta DeviceCounts }

// Replace records that one inventory has taken the place of another.
func (c *CountChanges) Replace(before, after Inventory) {
	c.count(before, -1)
	c.count(after, 1)
}

func (c *CountChanges) count(inventory Inventory, sign int64) {
	for i := range inventory {
		item := &inventory[i]
		n := sign
		if item.Opaque {
			n *= item.Units
		}
		add(&c.delta.Resources, item.Resource, sign)
		if item.Origin != Plugin {
			add(&c.delta.WithoutPlugin, item.Resource, sign)
		}
		if item.MultiNode {
			add(&c.delta.multiNodeResources, item.Resource, sign)
		}
		for _, member := range item.Classes {
			if member.Match == Yes {
				add(&c.delta.classes, member.Class, n)
			}
			if item.MultiNode {
				add(&c.delta.multiNodeClasses, member.Class, sign)
			}
		}
	}
}

func add[K comparable](counts *map[K]int64, key K, n int64) {
	if *counts == nil {
		*counts = map[K]int64{}
	}
	(*counts)[key] += n
	if (*counts)[key] == 0 {
		delete(*counts, key)
	}
}

// Apply returns the counts after the changes. It returns before itself if the changes cancel out.
func (c *CountChanges) Apply(before *DeviceCounts) *DeviceCounts {
	if before == nil {
		before = &DeviceCounts{}
	}
	d := c.delta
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
	for _, member := range item.Classes {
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
