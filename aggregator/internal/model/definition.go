package model

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// These are the kinds of definition that are not classes. A ResourcePool is cluster-wide.
const (
	ResourcePool = "ResourcePool"
	Topology     = "Topology"
	WorkloadKind = "WorkloadKind"
	PriceList    = "PriceList"
)

// Kinds lists every kind of definition.
var Kinds = []string{class.DeviceClass, class.ResourceClass, PriceList, ResourcePool, Topology, WorkloadKind}

// MaxDefinitions is the most classes that a fleet may have, and the most definitions of each other kind.
const MaxDefinitions = 1000

// These are the sources of definitions. The source of a file in the config folder is SourceFolder followed by the file's name.
const (
	SourceAPI        = "api"
	SourceCRD        = "crd"
	SourceFolder     = "folder:"
	SourceFile       = "file"
	SourceKubernetes = "kubernetes"
)

// OwnerOf returns who may change a stored definition with this source: SourceAPI, SourceCRD or SourceFolder.
func OwnerOf(source string) string {
	if strings.HasPrefix(source, SourceFolder) {
		return SourceFolder
	}
	return source
}

// DefinitionClash is a definition that is not in force, because its name has another owner.
type DefinitionClash struct {
	Ref
	// Source is that of the definition which is left out, and StoredSource that of the one which stays.
	Source, StoredSource string
}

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
	// Revision and Created are zero unless the definition is stored.
	Revision int64
	Created  time.Time
	Source   string
	// Manifest is the object as canonical JSON. It is nil in a revision that deletes the object.
	Manifest []byte

	// Exactly one of Class, Pool, Topology, Prices and Describes is set, according to the kind.
	Class    *class.Class
	Pool     class.Inventory
	Topology *network.Topology
	Prices   *Prices
	// Describes is the custom kind that a WorkloadKind is about, as KIND.GROUP.
	Describes string
}

// Stored returns the definition as a revision in the store.
func (d Definition) Stored(revision int64, created time.Time) *Definition {
	d.Revision = revision
	d.Created = created
	if d.Class != nil {
		numbered := *d.Class
		numbered.Revision = revision
		d.Class = &numbered
	}
	return &d
}

// SameRevision reports whether two stored definitions are the same revision of the same object.
func (d *Definition) SameRevision(other *Definition) bool {
	return d.Revision == other.Revision &&
		d.Created.Equal(other.Created) &&
		d.Source == other.Source &&
		bytes.Equal(d.Manifest, other.Manifest)
}
