package class

import "maps"

// DeviceCounts is how many devices the fleet has of each class. It is immutable.
type DeviceCounts struct {
	classes map[*Class]int64
	// Resources holds the raw resource names. Beyond is the part of them that
	// no device plugin offers.
	Resources, WithoutPlugin map[string]int64
	// Far is the part of classes and resources that several nodes reach.
	farClasses   map[*Class]int64
	farResources map[string]int64
}

// CountChanges collects the stocks that come and go between two censuses. The zero value is empty.
type CountChanges struct{ delta DeviceCounts }

// Replace notes that one stock has taken another's place.
func (c *CountChanges) Replace(before, after Inventory) {
	c.count(before, -1)
	c.count(after, 1)
}

func (c *CountChanges) count(s Inventory, sign int64) {
	for i := range s {
		it := &s[i]
		n := sign
		if it.Opaque {
			n *= it.Units
		}
		add(&c.delta.Resources, it.Resource, sign)
		if it.Origin != Plugin {
			add(&c.delta.WithoutPlugin, it.Resource, sign)
		}
		if it.MultiNode {
			add(&c.delta.farResources, it.Resource, sign)
		}
		for _, member := range it.Classes {
			if member.Match == Yes {
				add(&c.delta.classes, member.Class, n)
			}
			if it.MultiNode {
				add(&c.delta.farClasses, member.Class, sign)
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

// Apply returns the census after the changes, which is the same one if they cancel out.
func (c *CountChanges) Apply(before *DeviceCounts) *DeviceCounts {
	if before == nil {
		before = &DeviceCounts{}
	}
	d := c.delta
	if len(d.classes)+len(d.Resources)+len(d.WithoutPlugin)+len(d.farClasses)+len(d.farResources) == 0 {
		return before
	}
	return &DeviceCounts{
		classes:       sum(before.classes, d.classes),
		Resources:     sum(before.Resources, d.Resources),
		WithoutPlugin: sum(before.WithoutPlugin, d.WithoutPlugin),
		farClasses:    sum(before.farClasses, d.farClasses),
		farResources:  sum(before.farResources, d.farResources),
	}
}

func sum[K comparable](a, b map[K]int64) map[K]int64 {
	total := maps.Clone(a)
	for key, n := range b {
		add(&total, key, n)
	}
	return total
}

// Scarcity returns the percent of each defined class that an item is, summed.
// One that more classes want, or smaller ones, is scarcer.
func (c *DeviceCounts) Scarcity(it *Item) (percent float64) {
	for _, member := range it.Classes {
		if member.Match == Yes {
			percent += 100 / float64(max(1, c.classes[member.Class]))
		}
	}
	return percent
}

// HasMultiNode reports whether a class has a device that several nodes reach.
func (c *DeviceCounts) HasMultiNode(class *Class) bool {
	if class.Kind == Resource {
		return c.farResources[class.Name] > 0
	}
	return c.farClasses[class] > 0
}
