package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// This file reads Headroom's custom resources from the cluster. The chart installs their CRDs.

var headroomVersion = schema.GroupVersion{Group: "headroom.dev", Version: "v1"}

// headroomResources has the name of each kind's resource.
var headroomResources = map[string]string{
	class.ResourceClass: "resourceclasses",
	model.ResourcePool:  "resourcepools",
	model.PriceList:     "pricelists",
	model.Topology:      "topologies",
	model.WorkloadKind:  "workloadkinds",
}

type headroomObject = objectkind.CustomObject[json.RawMessage, headroomStatus]

// customResource is one of Headroom's custom resources, as the watch last saw it.
type customResource struct {
	ref        model.Ref
	uid        types.UID
	generation int64
	status     headroomStatus
	// definition is nil if the spec is not valid. invalid then says why.
	definition *model.Definition
	invalid    error
}

// customResources is safe for concurrent use.
type customResources struct {
	mu    sync.Mutex
	byRef map[model.Ref]customResource
}

func (all *customResources) set(resource customResource) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRef == nil {
		all.byRef = map[model.Ref]customResource{}
	}
	all.byRef[resource.ref] = resource
}

func (all *customResources) remove(ref model.Ref) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byRef, ref)
}

// list returns the resources in order of kind and name.
func (all *customResources) list() []customResource {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.SortedFunc(maps.Values(all.byRef), func(a, b customResource) int { return a.ref.Compare(b.ref) })
}

func (all *customResources) get(ref model.Ref) (customResource, bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	resource, found := all.byRef[ref]
	return resource, found
}

// headroomWatchName is the name of a kind in the log and in the states of the watch.
func headroomWatchName(kindName string) string {
	return headroomResources[kindName] + "." + headroomVersion.Group
}

func (a *applier) headroomKind(kindName string) kind {
	apply := func(object *headroomObject) (func(), error) {
		ref := model.Ref{Kind: kindName, Name: object.Name}
		resource, known := a.cluster.customResources.get(ref)
		// Most updates change only the status, and need no new definition.
		if !known || resource.uid != object.UID || resource.generation != object.Generation {
			resource = newCustomResource(ref, object)
		}
		resource.status = object.Status
		a.cluster.customResources.set(resource)
		return func() { a.cluster.customResources.remove(ref) }, nil
	}
	return kind{
		name:     headroomWatchName(kindName),
		resource: headroomResources[kindName],
		versions: []schema.GroupVersion{headroomVersion},
		optional: true,
		apply:    applyAs(apply),
	}
}

func newCustomResource(ref model.Ref, object *headroomObject) customResource {
	resource := customResource{ref: ref, uid: object.UID, generation: object.Generation}
	text, _ := json.Marshal(map[string]any{ // An object that was just decoded always encodes.
		"apiVersion": headroomVersion.String(),
		"kind":       ref.Kind,
		"metadata":   map[string]string{"name": ref.Name},
		"spec":       object.Spec,
	})
	asManifest := manifest.Object{APIVersion: headroomVersion.String(), Kind: ref.Kind, Name: ref.Name, Place: ref.String(), JSON: text}
	resource.definition, resource.invalid = asManifest.Definition()
	if resource.invalid == nil {
		resource.definition.Source = model.SourceCRD
	}
	return resource
}

// defineCustomResources puts the valid custom resources in force without storing them. Each note names one that is not valid.
func (c *Cluster) defineCustomResources(into *cluster.Cluster) (notes []string) {
	for _, resource := range c.customResources.list() {
		if resource.invalid != nil {
			notes = append(notes, "left out "+resource.invalid.Error())
			continue
		}
		into.Fleet.Define(resource.definition)
	}
	return notes
}
