package cache

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// WithNodes returns an overlay on the snapshot in which some nodes are added or replaced. A nil node is removed.
func (s Snapshot) WithNodes(nodes map[string]*model.Node) Snapshot {
	overlay := s.Overlay()
	var deviceCounts class.CountChanges
	for name, node := range nodes {
		deviceCounts.Replace(devicesOf(s.Get(name)), devicesOf(node))
		if node == nil {
			overlay.Delete(name)
		} else {
			overlay.Set(node)
		}
	}
	s.Index = overlay.Done()
	s.DeviceCounts = deviceCounts.Apply(s.DeviceCounts)
	if overlay.TopologyChanged() {
		s.Topologies = newTopologies(s.Index, s.Definitions, s.Objects)
	}
	return s
}

// WithApplied returns an overlay on the snapshot in which some manifests have been applied.
func (s Snapshot) WithApplied(objects []kubeobject.Object) Snapshot {
	s.Objects = s.Objects.Applied(objects)
	isHyperNode := func(object kubeobject.Object) bool { return object.Kind() == kubeobject.HyperNodeKind }
	if slices.ContainsFunc(objects, isHyperNode) {
		s.Topologies = newTopologies(s.Index, s.Definitions, s.Objects)
	}
	return s
}

// WithoutPlaces returns an overlay on the snapshot in which some nodes lack the held places that pass a test.
func (s Snapshot) WithoutPlaces(nodes []string, test func(model.Place) bool) Snapshot {
	overlay := s.Overlay()
	isDropped := func(device model.KeptDevice) bool { return device.KeptFor(test) }
	multiNodeChanged := false
	s.multiNodeKept = maps.Clone(s.multiNodeKept)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		node := s.Get(name)
		if node != nil && slices.ContainsFunc(node.Places, test) {
			overlay.Set(node.WithoutPlaces(test))
		}
		// A place keeps its multi-node devices even after its node has been deleted.
		if slices.ContainsFunc(s.multiNodeKept[name], isDropped) {
			s.multiNodeKept[name] = slices.DeleteFunc(slices.Clone(s.multiNodeKept[name]), isDropped)
			multiNodeChanged = true
		}
	}
	s.Index = overlay.Done()
	if multiNodeChanged {
		s.takeKeptDevices()
	}
	return s
}
