package class

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// These are the kinds of class. Resource is the kind of the implicit class of a raw resource name.
const (
	ResourceClass = "ResourceClass"
	DeviceClass   = "DeviceClass"
	Resource      = "Resource"
)

// Class is one revision of a named selector. It is immutable.
type Class struct {
	Kind, Name string
	Revision   int64
	*Selector
	// ExtendedResource is a name under which pods can ask for a DeviceClass in their limits.
	ExtendedResource string
}

// Implicit returns the class of a raw resource name.
func Implicit(resource string) *Class {
	return &Class{Kind: Resource, Name: resource, Selector: &Selector{Resource: resource}}
}

// Compare orders classes by name and then kind.
func Compare(a, b *Class) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// Catalog holds the classes that are defined at one moment. It is immutable, and nil when there are none.
type Catalog struct {
	classes []*Class
	// addedIn gives the generation of the catalog in which each class first appeared. That tells which classes a
	// device has yet to be tested against.
	addedIn    map[*Class]int
	generation int
	// memberships holds each Membership by its key, so that devices of the same classes share one.
	memberships sync.Map
}

// With returns the next catalog, which has the given classes. It returns c itself if the classes are the same.
func (c *Catalog) With(classes []*Class) *Catalog {
	classes = slices.SortedFunc(slices.Values(classes), Compare)
	if slices.Equal(classes, c.All()) {
		return c
	}
	next := &Catalog{classes: classes, addedIn: make(map[*Class]int, len(classes)), generation: 1}
	if c != nil {
		next.generation += c.generation
	}
	for _, class := range classes {
		next.addedIn[class] = next.generation
		if c != nil && c.addedIn[class] > 0 {
			next.addedIn[class] = c.addedIn[class]
		}
	}
	return next
}

// All returns the classes in order.
func (c *Catalog) All() []*Class {
	if c == nil {
		return nil
	}
	return c.classes
}

// Find returns the class of a kind and name, or nil if there is none.
func (c *Catalog) Find(kind, name string) *Class {
	if i, found := slices.BinarySearchFunc(c.All(), &Class{Kind: kind, Name: name}, Compare); found {
		return c.classes[i]
	}
	return nil
}

// Membership lists the defined classes that a device matches or may match.
type Membership struct {
	Classes    []Member
	generation int
	key        string
}

// Member is how a device matches one class.
type Member struct {
	*Class
	Match Match
}

var noMembership = &Membership{}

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
	m := &Membership{generation: c.generation}
	var key strings.Builder
	for _, class := range c.classes {
		match := known.of(class)
		if c.addedIn[class] > known.generation || known.generation > c.generation {
			match, _ = class.Match(d)
		}
		if match != No {
			m.Classes = append(m.Classes, Member{class, match})
			fmt.Fprint(&key, class.Kind[:1], class.Name, "/", match)
		}
	}
	m.key = key.String()
	shared, _ := c.memberships.LoadOrStore(m.key, m)
	d.membership.Store(shared.(*Membership))
	return shared.(*Membership)
}

func (m *Membership) of(class *Class) Match {
	for _, member := range m.Classes {
		if member.Class == class {
			return member.Match
		}
	}
	return No
}

// In returns how an item matches a class.
func (item *Item) In(class *Class) Match {
	if class.Kind != Resource {
		return item.of(class)
	}
	if class.Name == item.Resource {
		return Yes
	}
	return No
}
