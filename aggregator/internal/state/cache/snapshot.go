package cache

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Snapshot is the fleet at one moment. It is immutable, and safe for concurrent use.
type Snapshot struct {
	// Index has the nodes.
	*index.Index
	Catalog      *class.Catalog
	DeviceCounts *class.DeviceCounts
	// MultiNodeDevices is the devices that several nodes reach, including those of cluster-wide pools.
	MultiNodeDevices class.Inventory
	// MultiNodeHeld is set when holds keep some of those devices.
	MultiNodeHeld bool
	// Definitions is in order of kind and name.
	Definitions []*model.Definition
	Topologies  *Topologies
	Objects     *kubeobject.Store
	// HasSlices is set once any ResourceSlice is known.
	HasSlices bool
	// SlicesWithoutNode counts the nodes that have ResourceSlices and are not in the fleet.
	SlicesWithoutNode int

	claims      *btree.Map[string, *model.Claim]
	holds       *btree.Map[string, *model.Hold]
	generations *btree.Map[string, int64]
	waiting     *btree.Map[string, *model.Pod]
	nominated   *btree.Map[string, *model.Pod]
	// multiNodeWithoutHolds is the multi-node devices before multiNodeKept is taken from them.
	multiNodeWithoutHolds class.Inventory
	multiNodeKept         map[string][]model.KeptDevice
	tolerationPlugin      pluginEvidence
	mix                   func() *PodMix
}

// SnapshotOfNode returns a fleet that has only one node, with no classes and no holds.
func SnapshotOfNode(name string, sources model.Sources) Snapshot {
	c := New()
	c.setSources(name, sources, factsChanged)
	c.publish()
	return c.Snapshot()
}

// Items yields every device once, with the name of its node. A multi-node device comes with the empty name.
func (s Snapshot) Items() iter.Seq2[string, *class.Item] {
	return func(yield func(string, *class.Item) bool) {
		for i := range s.MultiNodeDevices {
			if !yield("", &s.MultiNodeDevices[i]) {
				return
			}
		}
		for node := range s.From("") {
			for i := range node.Devices {
				if !yield(node.Name, &node.Devices[i]) {
					return
				}
			}
		}
	}
}

// DeviceSummary returns what the fleet knows of its devices, apart from what each node has.
func (s Snapshot) DeviceSummary() model.DeviceSummary {
	return model.DeviceSummary{
		Catalog:          s.Catalog,
		DeviceCounts:     s.DeviceCounts,
		MultiNodeDevices: s.MultiNodeDevices,
		HasSlices:        s.HasSlices,
	}
}

// Class returns the class that a name stands for, or nil. It tries the kinds of class in the order given.
func (s Snapshot) Class(name string, kinds ...string) *class.Class {
	for _, kind := range kinds {
		if kind == class.Resource && s.DeviceCounts.Resources[name] > 0 {
			return class.Implicit(name)
		}
		if found := s.Catalog.Find(kind, name); found != nil {
			return found
		}
	}
	return nil
}

// Classes returns every class in order, including the implicit classes of raw resource names.
func (s Snapshot) Classes() []*class.Class {
	classes := slices.Clone(s.Catalog.All())
	for resource := range s.DeviceCounts.Resources {
		classes = append(classes, class.Implicit(resource))
	}
	slices.SortFunc(classes, class.Compare)
	return classes
}
