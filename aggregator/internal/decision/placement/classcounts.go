package placement

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// className identifies a class within one snapshot.
type className struct{ Kind, Name string }

func nameOf(c *class.Class) className { return className{c.Kind, c.Name} }

// counts is a headroomv1.Availability in thousandths of a device. It uses floats, because a sum over a fleet's ranges can overflow 64 bits.
type counts struct {
	total, exclusive, shared, held, unhealthy, unknown, blocked, free, spare float64
	obtainable
}

// obtainable is how much of what is free pods could really get: in all, on one node, and on one NUMA node.
type obtainable struct{ usable, onNode, onNUMANode float64 }

func (c *counts) add(o counts) {
	c.total += o.total
	c.exclusive += o.exclusive
	c.shared += o.shared
	c.unhealthy += o.unhealthy
	c.unknown += o.unknown
	c.blocked += o.blocked
	c.free += o.free
	c.spare += o.spare
	c.held += o.held
	c.usable += o.usable
	c.onNode = max(c.onNode, o.onNode)
	c.onNUMANode = max(c.onNUMANode, o.onNUMANode)
}

func (c *counts) message() *headroomv1.Availability {
	const one = class.One
	return &headroomv1.Availability{
		Total:             c.total / one,
		Exclusive:         c.exclusive / one,
		Shared:            c.shared / one,
		Unhealthy:         c.unhealthy / one,
		Unknown:           c.unknown / one,
		Held:              c.held / one,
		Blocked:           c.blocked / one,
		Free:              c.free / one,
		Spare:             c.spare / one,
		Usable:            c.usable / one,
		LargestOnNode:     c.onNode / one,
		LargestOnNumaNode: c.onNUMANode / one,
	}
}

// countItem puts each thousandth of an item in one state.
func countItem(item *class.Item, ledger *class.Ledger) counts {
	size := float64(item.Size())
	c := counts{total: size}
	taken := min(size, float64(item.Share(item.Used.Plus(class.Use{Units: item.Due}, 1))))
	allocated := item.Used
	for _, h := range item.Holdings {
		if h.Held {
			allocated = allocated.Plus(h.Use, -1)
		}
	}
	used := min(size, float64(item.Share(allocated)))
	switch {
	case item.Status == class.Unhealthy || item.Tainted(nil):
		c.unhealthy = size
	case item.Status == class.Unknown:
		c.unknown = size
	case allocated.Units > 0 && shareable(item):
		c.shared = size
		c.spare = size - taken
	case item.Used.Units+item.Due > 0 && shareable(item):
		c.held = size
		c.spare = size - taken
	case ledger.Blocks(item, item.Used):
		c.exclusive = used
		c.held = taken - used
		c.blocked = size - taken
	default:
		c.exclusive = used
		c.held = taken - used
		c.free = size - taken
	}
	return c
}

func shareable(item *class.Item) bool {
	return item.Form == class.Consumable || item.Form == class.Whole && item.Units > 1
}

// classCounts is the counts of one class, on one node or on several.
type classCounts struct {
	class *class.Class
	counts
	// namespaces uses only exclusive and shared. overlaps is filled only for the whole fleet.
	namespaces map[string]counts
	overlaps   map[className]counts
	groups     map[deviceGroup]counts
}

type countsByClass map[className]*classCounts

func (t countsByClass) of(c *class.Class) *classCounts {
	if t[nameOf(c)] == nil {
		t[nameOf(c)] = &classCounts{class: c, namespaces: map[string]counts{}}
	}
	return t[nameOf(c)]
}

func addTo[K comparable](sums map[K]counts, key K, c counts) {
	sum := sums[key]
	sum.add(c)
	sums[key] = sum
}

// deviceGroup stands for the devices of one resource that are in the same classes. Overlaps between classes are worked
// out once for each group, because keeping each pair of classes for each node would take too much memory.
type deviceGroup struct {
	membership *class.Membership
	resource   string
}

func (g deviceGroup) classes() []*class.Class {
	classes := []*class.Class{class.Implicit(g.resource)}
	for _, member := range g.membership.Classes {
		if member.Match == class.Yes {
			classes = append(classes, member.Class)
		}
	}
	return classes
}

// groups returns the device groups of a resource. The resource's implicit class keeps them.
func (t countsByClass) groups(resource string) map[deviceGroup]counts {
	own := t.of(class.Implicit(resource))
	if own.groups == nil {
		own.groups = map[deviceGroup]counts{}
	}
	return own.groups
}

func (t countsByClass) findOverlaps() {
	for _, own := range t {
		own.overlaps = map[className]counts{}
	}
	for _, resource := range t {
		for g, c := range resource.groups {
			classes := g.classes()
			for _, one := range classes {
				for _, other := range classes {
					if one != other {
						addTo(t[nameOf(one)].overlaps, nameOf(other), c)
					}
				}
			}
		}
	}
}

func countInventory(devices class.Inventory) countsByClass {
	t := countsByClass{}
	ledger := class.NewLedger(devices)
	for i := range devices {
		item := &devices[i]
		c := countItem(item, ledger)
		g := deviceGroup{item.Membership, item.Resource}
		for _, member := range item.Classes {
			if member.Match == class.Unsure {
				t.of(member.Class).add(counts{total: c.total, unknown: c.total})
			}
		}
		addTo(t.groups(item.Resource), g, c)
		for _, own := range g.classes() {
			sum := t.of(own)
			sum.add(c)
			for _, h := range item.Holdings {
				if h.Held {
					continue
				}
				use := counts{exclusive: float64(item.Share(h.Use))}
				if shareable(item) {
					use = counts{shared: use.exclusive}
				}
				addTo(sum.namespaces, h.Namespace, use)
			}
		}
	}
	return t
}

func (t *classCounts) message(all countsByClass) *headroomv1.Class {
	m := &headroomv1.Class{
		Kind:         t.class.Kind,
		Name:         t.class.Name,
		Revision:     t.class.Revision,
		Availability: t.counts.message(),
	}
	for namespace, use := range t.namespaces {
		m.Namespaces = append(m.Namespaces, &headroomv1.NamespaceUse{Namespace: namespace, Exclusive: use.exclusive / class.One, Shared: use.shared / class.One})
	}
	slices.SortFunc(m.Namespaces, func(a, b *headroomv1.NamespaceUse) int {
		return cmp.Or(cmp.Compare(b.GetExclusive()+b.GetShared(), a.GetExclusive()+a.GetShared()), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	for name, common := range t.overlaps {
		m.Overlaps = append(m.Overlaps, &headroomv1.ClassOverlap{Class: classRef(all[name].class), Total: common.total / class.One, Free: common.free / class.One})
	}
	slices.SortFunc(m.Overlaps, func(a, b *headroomv1.ClassOverlap) int {
		return cmp.Or(cmp.Compare(a.GetClass().GetName(), b.GetClass().GetName()), cmp.Compare(a.GetClass().GetKind(), b.GetClass().GetKind()))
	})
	return m
}
