package model

import (
	"bytes"
	"cmp"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/network"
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
	Pool     class.Inventory
	Topology *network.Topology
}

// Stored returns the definition as a revision in the store.
func (d Definition) Stored(revision int64, created time.Time) *Definition {
	d.Revision = revision
	d.Created = created
	if d.Class != nil {
		numbered := *d.Class
		d.Class = &numbered
		numbered.Revision = revision
	}
	return &d
}

// SameRevision reports whether two stored definitions are the same revision of the same object.
func (d *Definition) SameRevision(other *Definition) bool {
	return d.Revision == other.Revision && d.Created.Equal(other.Created) && d.Source == other.Source && bytes.Equal(d.Manifest, other.Manifest)
}
