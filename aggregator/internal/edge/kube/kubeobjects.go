package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file brings in the kinds of package objectkind, from the watch, from files and from history.

// objectKinds has every kind that the watch and a fleet's files bring into the store of package kubeobject.
var objectKinds = append(slices.Clone(objectkind.All), kueueWorkloadKind)

// objectKindOf returns the kind of an object among objectKinds, or nil.
func objectKindOf(o manifest.Object) *objectkind.Kind {
	for _, kind := range objectKinds {
		if kind.Is(o.APIVersion, o.Kind) {
			return kind
		}
	}
	return nil
}

// watchedKind returns an object kind for the watch. Advice goes on without it, as it does with files that lack it.
func (a *applier) watchedKind(of *objectkind.Kind) kind {
	return kind{
		name:       of.Plural,
		objectKind: of.Name,
		resource:   of.Resource(),
		versions:   of.Versions,
		isCustom:   of.IsCustom,
		optional:   true,
		apply:      func(object metav1.Object) (func(), error) { return a.kubeObject(of, object.(runtime.Object)) },
	}
}

func (a *applier) kubeObject(kind *objectkind.Kind, object runtime.Object) (func(), error) {
	converted, err := kind.Convert(object)
	if err != nil {
		return nil, err
	}
	a.into.WriterFor(kind.Plural).SetKubeObject(converted)
	key := kubeobject.KeyOf(converted)
	remove := func() { a.into.WriterFor(kind.Plural).DeleteKubeObject(key) }
	if !kind.InHistory {
		return remove, nil
	}
	if quota, isQuota := object.(*corev1.ResourceQuota); isQuota {
		// The status changes with every pod.
		object = &corev1.ResourceQuota{ObjectMeta: quota.ObjectMeta, Spec: quota.Spec}
	}
	return a.record(key.Kind+" "+key.Namespace+"/"+key.Name, "", kind.Encode(object), nil, remove), nil
}

func (l *loader) kubeObject(o manifest.Object, kind *objectkind.Kind) error {
	object := kind.New()
	if latest, err := l.decode(o, object); !latest {
		return err
	}
	converted, err := kind.Convert(object)
	if err == nil {
		l.into.SetKubeObject(converted)
	}
	return objectError(o, err)
}

// readKubeObject applies an object that history stored.
func readKubeObject(body []byte, into cache.Writer) (remove func(), _ error) {
	object, err := manifest.KubeObject(body)
	if err != nil {
		return nil, err
	}
	if quota, isQuota := object.(*kubeobject.ResourceQuota); isQuota {
		quota.FromHistory = true
	}
	into.SetKubeObject(object)
	return func() { into.DeleteKubeObject(kubeobject.KeyOf(object)) }, nil
}
