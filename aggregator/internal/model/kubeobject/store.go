// Package kubeobject holds the cluster objects that the API server and the scheduler look up for a pod, such as
// quotas, classes and volumes. Each type has only the fields that decide whether a pod starts, and is immutable.
package kubeobject

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"
)

// Object is one of this package's types.
type Object interface {
	// Kind returns the Kubernetes kind. It can be called on a nil pointer.
	Kind() string
	meta() Meta
}

// Meta names an object. Namespace is empty for an object that has none.
type Meta struct{ Namespace, Name string }

func (m Meta) meta() Meta { return m }

// Key identifies an object.
type Key struct {
	Kind string
	Meta
}

// KeyOf returns the key of an object.
func KeyOf(object Object) Key { return Key{Kind: object.Kind(), Meta: object.meta()} }

type entry struct {
	Key
	object Object
}

func (a entry) before(b entry) bool {
	if a.Kind != b.Kind {
		return a.Kind < b.Kind
	}
	if a.Namespace != b.Namespace {
		return a.Namespace < b.Namespace
	}
	return a.Name < b.Name
}

// Coverage says how much of one kind a store has.
type Coverage int

const (
	// FromFiles means that the store has only what files gave it, if anything.
	FromFiles Coverage = iota
	// Complete means that the store has every object of the kind that the cluster has.
	Complete
	// Outdated means that the store was complete, until the kind's watch failed.
	Outdated
)

// Store is a set of objects. It is immutable, and safe for concurrent use.
type Store struct {
	entries  *btree.BTreeG[entry]
	coverage map[string]Coverage
	// copyMu is held to copy the tree, because copying a tree writes to it.
	copyMu sync.Mutex
}

// NewStore returns a store without objects.
func NewStore() *Store {
	return &Store{entries: btree.NewBTreeGOptions(entry.before, btree.Options{Degree: 16, NoLocks: true})}
}

// clone takes constant time, since the two trees share their nodes.
func (s *Store) clone() *Store {
	s.copyMu.Lock()
	defer s.copyMu.Unlock()
	return &Store{entries: s.entries.Copy(), coverage: s.coverage}
}

// With returns the store with some objects added or replaced.
func (s *Store) With(objects ...Object) *Store {
	next := s.clone()
	for _, object := range objects {
		next.entries.Set(entry{Key: KeyOf(object), object: object})
	}
	return next
}

// Without returns the store without one object.
func (s *Store) Without(key Key) *Store {
	next := s.clone()
	next.entries.Delete(entry{Key: key})
	return next
}

// WithCoverage returns the store with the coverage of one kind changed.
func (s *Store) WithCoverage(kind string, coverage Coverage) *Store {
	next := s.clone()
	next.coverage = maps.Collect(maps.All(s.coverage))
	next.coverage[kind] = coverage
	return next
}

// Coverage says how much of a kind the store has.
func (s *Store) Coverage(kind string) Coverage { return s.coverage[kind] }

// Kinds returns the kinds that are watched, or of which the store has an object, in order.
func (s *Store) Kinds() []string {
	var kinds []string
	for kind, coverage := range s.coverage {
		if coverage != FromFiles {
			kinds = append(kinds, kind)
		}
	}
	for next := s.firstKindFrom(""); next != ""; next = s.firstKindFrom(next + " ") {
		kinds = append(kinds, next)
	}
	return slices.Compact(slices.SortedFunc(slices.Values(kinds), cmp.Compare))
}

// Knows reports whether Kinds has a kind.
func (s *Store) Knows(kind string) bool {
	return s.coverage[kind] != FromFiles || s.firstKindFrom(kind) == kind
}

func (s *Store) firstKindFrom(kind string) (first string) {
	s.entries.Ascend(entry{Key: Key{Kind: kind}}, func(e entry) bool {
		first = e.Kind
		return false
	})
	return first
}

// Get returns an object, or nil.
func Get[T Object](s *Store, namespace, name string) T {
	var object T
	found, _ := s.entries.Get(entry{Key: Key{Kind: object.Kind(), Meta: Meta{Namespace: namespace, Name: name}}})
	object, _ = found.object.(T)
	return object
}

// List yields the objects of one kind in a namespace, in order of name. The empty namespace stands for all.
func List[T Object](s *Store, namespace string) iter.Seq[T] {
	var none T
	first := entry{Key: Key{Kind: none.Kind(), Meta: Meta{Namespace: namespace}}}
	return func(yield func(T) bool) {
		s.entries.Ascend(first, func(e entry) bool {
			inRange := e.Kind == first.Kind && (namespace == "" || e.Namespace == namespace)
			return inRange && yield(e.object.(T))
		})
	}
}
