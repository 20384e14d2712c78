package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const numaTotalsResource = "noderesourcetopologies"

// kind is one that is read from the API server.
type kind struct {
	name, resource string
	versions       []schema.GroupVersion
	// optional is set when advice is sound without it.
	optional bool
	// apply returns what undoes it, which must not keep the object alive.
	apply func(runtime.Object) (remove func(), _ error)
}

func (k kind) qualified() string {
	return schema.GroupResource{Group: k.versions[0].Group, Resource: k.resource}.String()
}

func applying[T runtime.Object](apply func(T) (func(), error)) func(runtime.Object) (func(), error) {
	return func(object runtime.Object) (func(), error) {
		typed, ok := object.(T)
		if !ok {
			return nil, fmt.Errorf("the API server sent a %T", object)
		}
		return apply(typed)
	}
}

func (c *Cluster) kinds(into *cluster.Cluster) []kind {
	core := []schema.GroupVersion{corev1.SchemeGroupVersion}
	w := &watched{Cluster: c, into: into, classes: map[string]bool{}}
	return []kind{
		{"Nodes", "nodes", core, false, applying(w.node)},
		{"Pods", "pods", core, false, applying(w.pod)},
		{"DeviceClasses", "deviceclasses", draVersions, false, applying(w.deviceClass)},
		{"ResourceSlices", "resourceslices", draVersions, false, applying(w.slice)},
		{"ResourceClaims", "resourceclaims", draVersions, false, applying(w.claim)},
		{"ResourceClaimTemplates", "resourceclaimtemplates", draVersions, true, applying(w.template)},
		{"DeviceTaintRules", "devicetaintrules", taintRuleVersions, true, applying(w.taintRule)},
		{"NodeResourceTopologies", numaTotalsResource, []schema.GroupVersion{nrtv1.SchemeGroupVersion}, true, applying(w.numaTotals)},
		{cluster.BudgetsFeed, "poddisruptionbudgets", []schema.GroupVersion{policyv1.SchemeGroupVersion}, true, applying(w.budget)},
	}
}

// watched applies the cluster's objects, those of each kind one at a time.
type watched struct {
	*Cluster
	into    *cluster.Cluster
	classes map[string]bool
}

func (w *watched) node(node *corev1.Node) (_ func(), err error) {
	name := node.Name
	object := nodeObject(node)
	// Most changes to a Node are of its heartbeat.
	object.Watched = true
	if !reflect.DeepEqual(object, w.into.Fleet.Sources(name).NodeObject) {
		err = w.into.SetNode(w.into.WriterFor("Nodes"), name, object)
	}
	return func() { w.into.DeleteNode(name) }, err
}

func (w *watched) pod(object *corev1.Pod) (func(), error) {
	pod := Pod(object)
	w.into.SetPod(w.into.WriterFor("Pods"), pod)
	return func() { w.into.RemovePod(w.into.WriterFor("Pods"), pod) }, nil
}

func (w *watched) deviceClass(object *resourcev1.DeviceClass) (func(), error) {
	if !w.classes[object.Name] && len(w.classes) >= model.MaxDefinitions {
		return nil, fmt.Errorf("past the limit of %d of its kind", model.MaxDefinitions)
	}
	text, _ := json.Marshal(object) // It was decoded a moment ago.
	d, err := manifest.Object{
		APIVersion: resourcev1.SchemeGroupVersion.String(),
		Kind:       class.DeviceClass,
		Name:       object.Name,
		Place:      class.DeviceClass,
		JSON:       text,
	}.Definition()
	if err != nil {
		return nil, err
	}
	d.Source = model.SourceKubernetes
	w.classes[d.Name] = true
	w.into.WriterFor("DeviceClasses").Define(d)
	return w.record(d.String(), "", d.Manifest, nil, func() {
		delete(w.classes, d.Name)
		w.into.WriterFor("DeviceClasses").Define(&model.Definition{Ref: d.Ref})
	}), nil
}

func (w *watched) slice(object *resourcev1.ResourceSlice) (func(), error) {
	name := object.Name
	s, err := slice(object)
	if err != nil {
		return nil, err
	}
	w.into.WriterFor("ResourceSlices").SetSlice(name, s)
	body := encodeRecorded("ResourceSlice", object.ObjectMeta, object.Spec, nil)
	return w.record("slice "+name, *cmp.Or(object.Spec.NodeName, new("")), body, nil, func() { w.into.WriterFor("ResourceSlices").SetSlice(name, nil) }), nil
}

func (w *watched) claim(object *resourcev1.ResourceClaim) (func(), error) {
	c, err := claim(object)
	if err != nil {
		return nil, err
	}
	key := model.ClaimKey(object.Namespace, object.Name, false)
	node, body, owner := recordedClaim(object, c)
	return w.record(key, node, body, owner, w.setClaim("ResourceClaims", key, c)), nil
}

func (w *watched) template(object *resourcev1.ResourceClaimTemplate) (func(), error) {
	key := model.ClaimKey(object.Namespace, object.Name, true)
	spec := manifest.ResourceClaim(object.ObjectMeta, object.Spec.Spec.Devices, true)
	return w.record(key, "", encodeRecorded("ResourceClaimTemplate", object.ObjectMeta, object.Spec, nil), nil, w.setClaim("ResourceClaimTemplates", key, &model.Claim{Spec: spec})), nil
}

func (w *watched) taintRule(object *deviceTaintRule) (func(), error) {
	name := object.Name
	w.into.WriterFor("DeviceTaintRules").SetTaintRule(name, taintRule(object))
	body := encodeRecorded(taintRuleKind, object.ObjectMeta, object.Spec, nil)
	return w.record("taint rule "+name, "", body, nil, func() { w.into.WriterFor("DeviceTaintRules").SetTaintRule(name, nil) }), nil
}

func (w *watched) budget(object *policyv1.PodDisruptionBudget) (func(), error) {
	namespace := object.Namespace
	name := object.Name
	b, err := budget(object)
	w.into.SetBudget(namespace, name, b)
	return func() { w.into.SetBudget(namespace, name, nil) }, err
}

func (w *watched) setClaim(kind, key string, c *model.Claim) (remove func()) {
	w.into.WriterFor(kind).SetClaim(key, c)
	return func() { w.into.WriterFor(kind).SetClaim(key, nil) }
}

func (w *watched) numaTotals(object *nrtv1.NodeResourceTopology) (_ func(), err error) {
	name := object.Name
	var totals *model.NUMATotals
	// One of our own would outlive its exporter, and pass for current.
	if object.Labels[managedByLabel] != manager {
		totals, err = numaTotals(object)
		if err != nil {
			return nil, err
		}
		totals.Watched = true
	}
	w.published.Store(name, digest(object))
	return func() {
		w.published.Delete(name)
		_ = w.into.WriterFor("NodeResourceTopologies").SetNUMATotals(name, nil) // It adds no node, so it cannot fail.
	}, w.into.WriterFor("NodeResourceTopologies").SetNUMATotals(name, totals)
}
