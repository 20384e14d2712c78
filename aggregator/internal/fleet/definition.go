package fleet

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/class"
	"github.com/headroom/headroom/aggregator/internal/network"
)

// The kinds of definition that are no class. A ResourcePool is cluster-wide.
const (
	ResourcePool = "ResourcePool"
	Topology     = "Topology"
)

// Kinds is the kinds of definition.
var Kinds = []string{class.DeviceClass, class.ResourceClass, ResourcePool, Topology}

// MaxDefinitions bounds the classes of a fleet, and its objects of each other kind.
const MaxDefinitions = 1000

// The sources of definitions. A file of the config folder is SourceFolder and its name.
const (
	SourceAPI        = "api"
	SourceFolder     = "folder:"
	SourceFile       = "file"
	SourceKubernetes = "kubernetes"
)

// Ref names a definition.
type Ref struct{ Kind, Name string }

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Compare orders by kind and then name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Name, other.Name))
}

// Definition is one revision of something that an administrator has defined. It is immutable.
type Definition struct {
	Ref
	// Revision is 0, and Created zero, unless it is stored.
	Revision int64
	Created  time.Time
	Source   string
	// Manifest is the object as JSON in one fixed form. It is nil in a revision that deletes.
	Manifest []byte

	// One of these is set.
	Class    *class.Class
	Pool     class.Stock
	Topology *network.Topology
}

// Stored returns the definition as a revision in the store.
func (d Definition) Stored(revision int64, created time.Time) *Definition {
	d.Revision, d.Created = revision, created
	if d.Class != nil {
		numbered := *d.Class
		numbered.Revision, d.Class = revision, &numbered
	}
	return &d
}

// definitions keeps those that are stored apart from those of files and the
// cluster, which hide them but must not lose them.
type definitions struct {
	stored, given map[Ref]*Definition
	changed       bool
}

// Define adds or replaces definitions together. One without a Manifest removes
// its like. Of two stored revisions the later stays, in whatever order they come.
func (f *Fleet) Define(list ...*Definition) {
	f.edit(func() {
		d := &f.definitions
		if d.changed = true; d.stored == nil {
			d.stored, d.given = map[Ref]*Definition{}, map[Ref]*Definition{}
		}
		for _, one := range list {
			switch old := d.stored[one.Ref]; {
			case one.Revision == 0 && one.Manifest == nil:
				delete(d.given, one.Ref)
			case one.Revision == 0:
				d.given[one.Ref] = one
			case old == nil || old.Revision < one.Revision:
				d.stored[one.Ref] = one
			}
		}
	})
}

// SetStoredDefinitions makes these the only stored definitions, whatever their
// revisions. A database that has lost commits gives out the same revisions again.
func (f *Fleet) SetStoredDefinitions(list []*Definition) {
	f.edit(func() {
		d := &f.definitions
		stored := make(map[Ref]*Definition, len(list))
		for _, one := range list {
			stored[one.Ref] = one
			// Keeping the old value spares matching every device against the class again.
			if old := d.stored[one.Ref]; old != nil && old.sameRevision(one) {
				stored[one.Ref] = old
			}
		}
		if d.given == nil {
			d.given = map[Ref]*Definition{}
		}
		d.stored = stored
		d.changed = true
	})
}

// StoredDefinitions returns the stored definitions that are not deleted, in no order. It includes those that a
// definition of the same name from another source hides.
func (f *Fleet) StoredDefinitions() []*Definition {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := slices.Collect(maps.Values(f.definitions.stored))
	return slices.DeleteFunc(all, func(d *Definition) bool { return d.Manifest == nil })
}

func (d *Definition) sameRevision(other *Definition) bool {
	return d.Revision == other.Revision && d.Created.Equal(other.Created) && d.Source == other.Source && bytes.Equal(d.Manifest, other.Manifest)
}

func (d *definitions) settle(v *View) (changed bool) {
	if !d.changed {
		return false
	}
	current := maps.Clone(d.stored)
	maps.Copy(current, d.given)
	maps.DeleteFunc(current, func(_ Ref, one *Definition) bool { return one.Manifest == nil })
	v.Definitions = slices.SortedFunc(maps.Values(current), func(a, b *Definition) int { return a.Compare(b.Ref) })
	var classes []*class.Class
	for _, one := range v.Definitions {
		if one.Class != nil {
			classes = append(classes, one.Class)
		}
	}
	v.Catalog, d.changed = v.Catalog.With(classes), false
	return true
}

// Definition returns a current definition, or nil.
func (v View) Definition(ref Ref) *Definition {
	if i, found := slices.BinarySearchFunc(v.Definitions, ref, func(d *Definition, ref Ref) int { return d.Compare(ref) }); found {
		return v.Definitions[i]
	}
	return nil
}

func pooledByDefinition(list []*Definition) (far class.Stock) {
	for _, d := range list {
		far = append(far, d.Pool...)
	}
	return far
}
