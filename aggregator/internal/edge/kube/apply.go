package kube

import (
	"encoding/json"
	"fmt"
	"reflect"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// applier converts watched objects and gives them to the service. The objects of one kind come one at a time.
// Each of its methods for a kind follows the contract of applyFunc.
type applier struct {
	cluster *Cluster
	into    *cluster.Cluster
	// defined has the names of the definitions that are applied, by kind, so that their number can be limited.
	// Only the inner maps change, each in the goroutine of its kind.
	defined map[string]map[string]bool
}

func (a *applier) node(node *corev1.Node) (_ func(), err error) {
	name := node.Name
	object := nodeObject(node)
	object.Watched = true
	// Most updates of a Node change only its heartbeat, and need no write.
	if !reflect.DeepEqual(object, a.into.Fleet.Sources(name).NodeObject) {
		err = a.into.SetNode(a.into.WriterFor("Nodes"), name, object)
	}
	return func() { a.into.DeleteNode(name) }, err
}

func (a *applier) pod(object *corev1.Pod) (func(), error) {
	pod := Pod(object)
	a.into.SetPod(a.into.WriterFor("Pods"), pod)
	return func() { a.into.RemovePod(a.into.WriterFor("Pods"), pod) }, nil
}

func (a *applier) deviceClass(object *resourcev1.DeviceClass) (func(), error) {
	text, _ := json.Marshal(object) // An object that was just decoded always encodes.
	return a.define("DeviceClasses", manifest.Object{
		APIVersion: resourcev1.SchemeGroupVersion.String(),
		Kind:       class.DeviceClass,
		Name:       object.Name,
		Place:      class.DeviceClass,
		JSON:       text,
	})
}

// define applies an object that is a definition. kind is the name of the watched kind.
func (a *applier) define(kind string, object manifest.Object) (func(), error) {
	defined := a.defined[kind]
	if !defined[object.Name] && len(defined) >= model.MaxDefinitions {
		return nil, fmt.Errorf("past the limit of %d of its kind", model.MaxDefinitions)
	}
	d, err := object.Definition()
	if err != nil {
		return nil, err
	}
	d.Source = model.SourceKubernetes
	defined[d.Name] = true
	a.into.WriterFor(kind).Define(d)
	return a.record(d.String(), "", d.Manifest, nil, func() {
		delete(defined, d.Name)
		a.into.WriterFor(kind).Define(&model.Definition{Ref: d.Ref})
	}), nil
}

func (a *applier) slice(object *resourcev1.ResourceSlice) (func(), error) {
	name := object.Name
	s, err := slice(object)
	if err != nil {
		return nil, err
	}
	a.into.WriterFor("ResourceSlices").SetSlice(name, s)
	body := encodeRecorded("ResourceSlice", object.ObjectMeta, object.Spec, nil)
	remove := func() { a.into.WriterFor("ResourceSlices").SetSlice(name, nil) }
	return a.record("slice "+name, ptr.Deref(object.Spec.NodeName, ""), body, nil, remove), nil
}

func (a *applier) claim(object *resourcev1.ResourceClaim) (func(), error) {
	c, err := claim(object)
	if err != nil {
		return nil, err
	}
	key := model.ClaimKey(object.Namespace, object.Name, false)
	node, body, owner := recordedClaim(object, c)
	return a.record(key, node, body, owner, a.setClaim("ResourceClaims", key, c)), nil
}

func (a *applier) template(object *resourcev1.ResourceClaimTemplate) (func(), error) {
	key := model.ClaimKey(object.Namespace, object.Name, true)
	spec := manifest.ResourceClaim(object.ObjectMeta, object.Spec.Spec.Devices, true)
	body := encodeRecorded("ResourceClaimTemplate", object.ObjectMeta, object.Spec, nil)
	remove := a.setClaim("ResourceClaimTemplates", key, &model.Claim{Spec: podspec.ParseClaim(spec)})
	return a.record(key, "", body, nil, remove), nil
}

func (a *applier) taintRule(object *deviceTaintRule) (func(), error) {
	name := object.Name
	a.into.WriterFor("DeviceTaintRules").SetTaintRule(name, taintRule(object))
	body := encodeRecorded(taintRuleKind, object.ObjectMeta, object.Spec, nil)
	remove := func() { a.into.WriterFor("DeviceTaintRules").SetTaintRule(name, nil) }
	return a.record("taint rule "+name, "", body, nil, remove), nil
}

func (a *applier) setClaim(kind, key string, c *model.Claim) (remove func()) {
	a.into.WriterFor(kind).SetClaim(key, c)
	return func() { a.into.WriterFor(kind).SetClaim(key, nil) }
}

func (a *applier) numaTotals(object *nrtv1.NodeResourceTopology) (_ func(), err error) {
	name := object.Name
	var totals *model.NUMATotals
	// An object that Headroom published is not read back: it would outlive its exporter and pass for current.
	if object.Labels[managedByLabel] != manager {
		totals, err = numaTotals(object)
		if err != nil {
			return nil, err
		}
		totals.Watched = true
	}
	a.cluster.published.Store(name, digest(object))
	remove := func() {
		a.cluster.published.Delete(name)
		// Only adding a node can fail, and a removal adds none.
		_ = a.into.WriterFor("NodeResourceTopologies").SetNUMATotals(name, nil)
	}
	return remove, a.into.WriterFor("NodeResourceTopologies").SetNUMATotals(name, totals)
}
