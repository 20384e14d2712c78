package class

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// The kinds of class. A Resource is the implicit class of a raw resource name.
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

// Catalog is the defined classes at one moment. It is immutable, and nil when there are none.
type Catalog struct {
	classes []*Class
	// age tells which classes a device has yet to be tested against.
	added map[*Class]int
	age   int
	// memberships lets devices of the same classes share one, by its key.
	memberships sync.Map
}

// With returns the catalog of another set of classes.
func (c *Catalog) With(classes []*Class) *Catalog {
	classes = slices.SortedFunc(slices.Values(classes), Compare)
	if slices.Equal(classes, c.All()) {
		return c
	}
	next := &Catalog{classes: classes, added: make(map[*Class]int, len(classes)), age: 1}
	if c != nil {
		next.age += c.age
	}
	for _, class := range classes {
		next.added[class] = next.age
		if c != nil && c.added[class] > 0 {
			next.added[class] = c.added[class]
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

// Find returns a class, or nil.
func (c *Catalog) Find(kind, name string) *Class {
	if i, found := slices.BinarySearchFunc(c.All(), &Class{Kind: kind, Name: name}, Compare); found {
		return c.classes[i]
	}
	return nil
}

// Membership is the defined classes that a device matches in any way.
type Membership struct {
	Classes []Member
	age     int
	key     string
}

// Member is how a device matches one class.
type Member struct {
	*Class
	Match Match
}

var noMembership = &Membership{}

// Classify tests a device against those classes that it has not met in an
// earlier catalog. All catalogs that see one device must descend from one.
func (c *Catalog) Classify(d *Device) *Membership {
	if c == nil {
		return noMembership
	}
	known := cmp.Or(d.membership.Load(), noMembership)
	if known.age == c.age {
		return known
	}
	m := &Membership{age: c.age}
	var key strings.Builder
	for _, class := range c.classes {
		match := known.of(class)
		if c.added[class] > known.age || known.age > c.age {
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
func (it *Item) In(class *Class) Match {
	if class.Kind != Resource {
		return it.of(class)
	}
	if class.Name == it.Resource {
		return Yes
	}
	return No
}
