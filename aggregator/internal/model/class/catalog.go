package class

import (
	"cmp"
	"slices"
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

	// mu guards the outcomes that the groups remember, and memberships.
	mu     sync.Mutex
	groups []*classGroup
	// memberships has each Membership by its outcome in each group.
	memberships map[string]*Membership
}

// With returns the next catalog, which has the given classes. It returns c itself if the classes are the same.
func (c *Catalog) With(classes []*Class) *Catalog {
	classes = slices.SortedFunc(slices.Values(classes), Compare)
	if slices.Equal(classes, c.All()) {
		return c
	}
	next := &Catalog{
		classes:     classes,
		addedIn:     make(map[*Class]int, len(classes)),
		generation:  1,
		groups:      groupByReadSet(classes),
		memberships: map[string]*Membership{},
	}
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
