package kube

import (
	"fmt"
	"maps"
	"slices"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const numaTotalsResource = "noderesourcetopologies"

// kind is a kind of object that Headroom lists and watches.
type kind struct {
	name     string
	resource string
	// objectKind is empty unless package kubeobject has the kind.
	objectKind string
	// versions are the API versions that may serve the kind, in order of preference.
	versions []schema.GroupVersion
	// optional is true when advice is sound without the kind.
	optional bool
	// isCustom is as in objectkind.Kind.
	isCustom bool
	apply    applyFunc
}

// applyFunc gives an object to the service. It returns a function that removes the object again.
// That function must not refer to the object, or the whole object stays in memory.
type applyFunc func(metav1.Object) (remove func(), _ error)

func (k kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.versions[0].Group, Resource: k.resource}
}

// applyAs makes an applyFunc from a function that takes one type of object.
func applyAs[T metav1.Object](apply func(T) (func(), error)) applyFunc {
	return func(object metav1.Object) (func(), error) {
		typed, ok := object.(T)
		if !ok {
			return nil, fmt.Errorf("the API server sent a %T", object)
		}
		return apply(typed)
	}
}

func (c *Cluster) kinds(into *cluster.Cluster) []kind {
	core := []schema.GroupVersion{corev1.SchemeGroupVersion}
	a := &applier{cluster: c, into: into, defined: map[string]map[string]bool{"DeviceClasses": {}, "Topologies": {}}}
	kinds := []kind{
		{
			name:     "Nodes",
			resource: "nodes",
			versions: core,
			apply:    applyAs(a.node),
		},
		{
			name:     "Pods",
			resource: "pods",
			versions: core,
			apply:    applyAs(a.pod),
		},
		{
			name:     "DeviceClasses",
			resource: "deviceclasses",
			versions: draVersions,
			apply:    applyAs(a.deviceClass),
		},
		{
			name:     "ResourceSlices",
			resource: "resourceslices",
			versions: draVersions,
			apply:    applyAsV1(a.slice),
		},
		{
			name:     "ResourceClaims",
			resource: "resourceclaims",
			versions: draVersions,
			apply:    applyAsV1(a.claim),
		},
		{
			name:     "ResourceClaimTemplates",
			resource: "resourceclaimtemplates",
			versions: draVersions,
			optional: true,
			apply:    applyAsV1(a.template),
		},
		{
			name:     "DeviceTaintRules",
			resource: "devicetaintrules",
			versions: taintRuleVersions,
			optional: true,
			apply:    applyAs(a.taintRule),
		},
		{
			name:     "NodeResourceTopologies",
			resource: numaTotalsResource,
			versions: []schema.GroupVersion{nrtv1.SchemeGroupVersion},
			optional: true,
			apply:    applyAs(a.numaTotals),
		},
		{
			name:     "Topologies",
			resource: "topologies",
			versions: objectkind.KueueVersions,
			optional: true,
			apply:    applyAs(a.kueueTopology),
		},
	}
	for _, of := range objectKinds {
		kinds = append(kinds, a.watchedKind(of))
	}
	for _, name := range slices.Sorted(maps.Keys(headroomResources)) {
		kinds = append(kinds, a.headroomKind(name))
	}
	return kinds
}
