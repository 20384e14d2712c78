package availability

import (
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// className identifies a class within one snapshot.
type className struct{ Kind, Name string }

func nameOf(c *class.Class) className { return className{c.Kind, c.Name} }

// classCounts is the counts of one class, on one node or on several.
type classCounts struct {
	class *class.Class
	Counts
	// namespaces uses only Exclusive and Shared. overlaps is filled only for the whole fleet.
	namespaces map[string]Counts
	overlaps   map[className]Counts
	groups     map[deviceGroup]Counts
}

// countsByClass has the counts of each class, on one node or on several.
type countsByClass map[className]*classCounts

// of returns the counts of a class, and adds empty counts if the class has none yet.
func (all countsByClass) of(c *class.Class) *classCounts {
	if all[nameOf(c)] == nil {
		all[nameOf(c)] = &classCounts{class: c, namespaces: map[string]Counts{}}
	}
	return all[nameOf(c)]
}

func addTo[K comparable](sums map[K]Counts, key K, c Counts) {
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
func (all countsByClass) groups(resource string) map[deviceGroup]Counts {
	own := all.of(class.Implicit(resource))
	if own.groups == nil {
		own.groups = map[deviceGroup]Counts{}
	}
	return own.groups
}

// findOverlaps counts, for each two classes, the devices that are in both.
func (all countsByClass) findOverlaps() {
	for _, own := range all {
		own.overlaps = map[className]Counts{}
	}
	for _, resource := range all {
		for g, c := range resource.groups {
			classes := g.classes()
			for _, one := range classes {
				for _, other := range classes {
					if one != other {
						addTo(all[nameOf(one)].overlaps, nameOf(other), c)
					}
				}
			}
		}
	}
}

// countInventory counts some devices by class. It leaves what is obtainable at zero.
func countInventory(devices class.Inventory) countsByClass {
	all := countsByClass{}
	ledger := class.NewLedger(devices)
	for i := range devices {
		item := &devices[i]
		c := countItem(item, ledger)
		g := deviceGroup{item.Membership, item.Resource}
		for _, member := range item.Classes {
			if member.Match == class.Unsure {
				all.of(member.Class).add(Counts{Total: c.Total, Unknown: c.Total})
			}
		}
		addTo(all.groups(item.Resource), g, c)
		for _, own := range g.classes() {
			sum := all.of(own)
			sum.add(c)
			for _, h := range item.Holdings {
				if h.Held {
					continue
				}
				use := Counts{Exclusive: float64(item.Share(h.Use))}
				if shareable(item) {
					use = Counts{Shared: use.Exclusive}
				}
				addTo(sum.namespaces, h.Namespace, use)
			}
		}
	}
	return all
}
