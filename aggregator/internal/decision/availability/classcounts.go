package availability

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// className identifies a class within one snapshot.
type className struct{ Kind, Name string }

func nameOf(c *class.Class) className { return className{c.Kind, c.Name} }

// deviceGroup stands for the devices of one resource that are in the same classes. Devices are counted
// by group, because a node has few groups however many classes there are.
type deviceGroup struct {
	membership *class.Membership
	resource   string
}

func groupOf(item *class.Item) deviceGroup { return deviceGroup{item.Membership, item.Resource} }

func (g deviceGroup) compare(other deviceGroup) int {
	return cmp.Or(cmp.Compare(g.resource, other.resource), cmp.Compare(g.membership.Number, other.membership.Number))
}

// matchOf returns how the group's devices match a class.
func (g deviceGroup) matchOf(c *class.Class) class.Match {
	switch {
	case c.Kind != class.Resource:
		return g.membership.MatchOf(c)
	case c.Name == g.resource:
		return class.Yes
	}
	return class.No
}

// members returns the classes that the group's devices match or may match, including the implicit class of their resource.
func (g deviceGroup) members() []class.Member {
	return append([]class.Member{{Class: class.Implicit(g.resource), Match: class.Yes}}, g.membership.Classes...)
}

// groupCounts is the counts of one group's devices on one node.
type groupCounts struct {
	deviceGroup
	Counts
	uses        []namespaceUse
	accelerator bool
}

// namespaceUse is what one owner has of a device, in thousandths.
type namespaceUse struct {
	namespace         string
	exclusive, shared float64
}

// countGroups counts some devices by group, in the order of the groups. It leaves what is obtainable at zero.
func countGroups(devices class.Inventory) []groupCounts {
	var groups []groupCounts
	ledger := class.NewLedger(devices)
	for i := range devices {
		item := &devices[i]
		at, found := slices.BinarySearchFunc(groups, groupOf(item), func(g groupCounts, own deviceGroup) int { return g.compare(own) })
		if !found {
			groups = slices.Insert(groups, at, groupCounts{deviceGroup: groupOf(item), accelerator: item.IsAccelerator()})
		}
		group := &groups[at]
		group.add(countItem(item, ledger))
		for _, holding := range item.Holdings {
			share := float64(item.Share(holding.Use))
			switch {
			case holding.Held:
			case shareable(item):
				group.uses = append(group.uses, namespaceUse{namespace: holding.Namespace, shared: share})
			default:
				group.uses = append(group.uses, namespaceUse{namespace: holding.Namespace, exclusive: share})
			}
		}
	}
	return groups
}

// addAs adds the counts of some devices to those of a class that they match in some way.
func (c *Counts) addAs(match class.Match, devices Counts) {
	switch match {
	case class.Yes:
		c.add(devices)
	case class.Unsure:
		c.add(Counts{Total: devices.Total, Unknown: devices.Total})
	}
}

// classSet is classes that a node cannot tell apart, since they match each of the node's groups in the same way.
type classSet struct {
	classes []*class.Class
	// matches has a class.Match for each of the node's groups.
	matches string
}

// countsIn returns what a node with some groups has of each of the set's classes, apart from what is obtainable.
func (s *classSet) countsIn(groups []groupCounts) Counts {
	var counts Counts
	for i := range groups {
		counts.addAs(class.Match(s.matches[i]), groups[i].Counts)
	}
	return counts
}

// classSets divides into sets the classes of which a node has or may have devices. Nodes with the same groups share it.
type classSets struct {
	sets []classSet
}

// matchesOf returns how each of some groups matches a class.
func matchesOf(groups []groupCounts, c *class.Class) string {
	matches := make([]byte, len(groups))
	for i := range groups {
		matches[i] = byte(groups[i].matchOf(c))
	}
	return string(matches)
}

// keyOfGroups is equal for two lists with the same groups of one catalog.
func keyOfGroups(groups []groupCounts) string {
	var key []byte
	for i := range groups {
		key = binary.AppendUvarint(key, uint64(groups[i].membership.Number))
		key = binary.AppendUvarint(key, uint64(len(groups[i].resource)))
		key = append(key, groups[i].resource...)
	}
	return string(key)
}

func newClassSets(groups []groupCounts) *classSets {
	result := &classSets{}
	seen := map[className]bool{}
	setOf := map[string]int{}
	for i := range groups {
		for _, member := range groups[i].members() {
			if member.Match < class.Unsure || seen[nameOf(member.Class)] {
				continue
			}
			seen[nameOf(member.Class)] = true
			matches := matchesOf(groups, member.Class)
			at, found := setOf[matches]
			if !found {
				at = len(result.sets)
				setOf[matches] = at
				result.sets = append(result.sets, classSet{matches: matches})
			}
			result.sets[at].classes = append(result.sets[at].classes, member.Class)
		}
	}
	return result
}

// inventoryCounts is what one node has of every class. It is immutable once it has been counted.
type inventoryCounts struct {
	groups []groupCounts
	*classSets
	// obtainable has an entry for each of the sets.
	obtainable []Obtainable
}

// setOf returns the index of a class's set, or -1 if the node has no device that may be of the class.
func (n *inventoryCounts) setOf(c *class.Class) int {
	matches := matchesOf(n.groups, c)
	isClass := func(other *class.Class) bool { return nameOf(other) == nameOf(c) }
	return slices.IndexFunc(n.sets, func(set classSet) bool { return set.matches == matches && slices.ContainsFunc(set.classes, isClass) })
}

// obtainableOf returns how much of a class pods could get on the node.
func (n *inventoryCounts) obtainableOf(c *class.Class) Obtainable {
	at := n.setOf(c)
	if at < 0 {
		return Obtainable{}
	}
	return n.obtainable[at]
}
