package class

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Membership lists the defined classes that a device matches or may match. Devices of the same classes share one.
type Membership struct {
	// Classes is in the order of Compare.
	Classes []Member
	// Number tells apart the memberships of one catalog.
	Number     int
	generation int
}

// Member is how a device matches one class.
type Member struct {
	*Class
	Match Match
}

var noMembership = &Membership{}

// maxScannedMembers is the longest list of members in which a scan is quicker than a binary search.
const maxScannedMembers = 32

// MatchOf returns how the devices with this membership match a defined class.
func (m *Membership) MatchOf(class *Class) Match {
	members := m.Classes
	if len(members) > maxScannedMembers {
		at, _ := slices.BinarySearchFunc(members, class, func(member Member, c *Class) int { return Compare(member.Class, c) })
		members = members[at:min(at+1, len(members))]
	}
	for _, member := range members {
		if member.Class == class {
			return member.Match
		}
	}
	return No
}

// In returns how an item matches a class.
func (item *Item) In(class *Class) Match {
	if class.Kind != Resource {
		return item.MatchOf(class)
	}
	if class.Name == item.Resource {
		return Yes
	}
	return No
}

// classGroup is the classes of a catalog that read the same attributes and capacities.
type classGroup struct {
	reads   *readSet
	classes []*Class
	// byValues has the outcome for each combination of the values that the classes read.
	byValues map[string]*outcome
	// byMatches has each outcome once.
	byMatches map[string]*outcome
}

// outcome is how some devices match the classes of one group.
type outcome struct {
	number  int
	members []Member
}

func groupByReadSet(classes []*Class) []*classGroup {
	var groups []*classGroup
	byKey := map[string]*classGroup{}
	for _, class := range classes {
		key := class.reads.key()
		if byKey[key] == nil {
			byKey[key] = &classGroup{reads: &class.reads, byValues: map[string]*outcome{}, byMatches: map[string]*outcome{}}
			groups = append(groups, byKey[key])
		}
		byKey[key].classes = append(byKey[key].classes, class)
	}
	return groups
}

// Classify returns a device's membership. It tests the device only against the classes that are new since the device
// was last classified, so all catalogs that see one device must descend from one catalog.
func (c *Catalog) Classify(d *Device) *Membership {
	if c == nil {
		return noMembership
	}
	known := cmp.Or(d.membership.Load(), noMembership)
	if known.generation == c.generation {
		return known
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := make([]byte, 0, 64)
	for _, group := range c.groups {
		key = binary.AppendUvarint(key, uint64(c.outcomeOf(group, d, known).number))
	}
	m := c.memberships[string(key)]
	if m == nil {
		m = &Membership{Number: len(c.memberships), generation: c.generation}
		for _, group := range c.groups {
			m.Classes = append(m.Classes, c.outcomeOf(group, d, known).members...)
		}
		slices.SortFunc(m.Classes, func(a, b Member) int { return Compare(a.Class, b.Class) })
		c.memberships[string(key)] = m
	}
	d.membership.Store(m)
	return m
}

// outcomeOf returns how a device matches a group's classes. known is the device's membership in another catalog.
func (c *Catalog) outcomeOf(group *classGroup, d *Device, known *Membership) *outcome {
	values := group.reads.appendValues(make([]byte, 0, valuesBytes), d)
	if found := group.byValues[string(values)]; found != nil {
		return found
	}
	var members []Member
	matches := make([]byte, len(group.classes))
	for i, class := range group.classes {
		match := known.MatchOf(class)
		if c.addedIn[class] > known.generation || known.generation > c.generation {
			match, _ = class.Match(d)
		}
		matches[i] = byte(match)
		if match != No {
			members = append(members, Member{class, match})
		}
	}
	result := group.byMatches[string(matches)]
	if result == nil {
		result = &outcome{number: len(group.byMatches), members: members}
		group.byMatches[string(matches)] = result
	}
	if len(group.byValues) < maxRememberedValues {
		group.byValues[string(values)] = result
	}
	return result
}
