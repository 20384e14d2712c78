// Package objectkind lists the kinds of Kubernetes object that package kubeobject has types for, and converts them.
// The watch, files, requests and history all read those kinds through it.
package objectkind

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// Kind is one kind of object.
type Kind struct {
	Name, Plural string
	// Versions has the API versions that are read, in order of preference. They are all of one group.
	Versions   []schema.GroupVersion
	Namespaced bool
	// IsCustom is set for a kind that a cluster has only if its CRD is installed.
	IsCustom bool
	// InHistory is set for a kind that has few objects, which seldom change.
	InHistory bool
	// Empty and EmptyList have the kind's API types. They must not be changed.
	Empty, EmptyList runtime.Object

	// resource is empty if the name in URLs is Plural in lower case.
	resource string
	convert  func(runtime.Object) (kubeobject.Object, error)
}

// All has every kind.
var All = []*Kind{
	{
		Name:      "Namespace",
		Plural:    "Namespaces",
		Versions:  []schema.GroupVersion{corev1.SchemeGroupVersion},
		InHistory: true,
		Empty:     &corev1.Namespace{},
		EmptyList: &corev1.NamespaceList{},
		convert:   convertAs(namespace),
	},
	{
		Name:       "LimitRange",
		Plural:     "LimitRanges",
		Versions:   []schema.GroupVersion{corev1.SchemeGroupVersion},
		Namespaced: true,
		InHistory:  true,
		Empty:      &corev1.LimitRange{},
		EmptyList:  &corev1.LimitRangeList{},
		convert:    convertAs(limitRange),
	},
	{
		Name:       "ResourceQuota",
		Plural:     "ResourceQuotas",
		Versions:   []schema.GroupVersion{corev1.SchemeGroupVersion},
		Namespaced: true,
		InHistory:  true,
		Empty:      &corev1.ResourceQuota{},
		EmptyList:  &corev1.ResourceQuotaList{},
		convert:    convertAs(resourceQuota),
	},
	{
		Name:      "RuntimeClass",
		Plural:    "RuntimeClasses",
		Versions:  []schema.GroupVersion{nodev1.SchemeGroupVersion},
		InHistory: true,
		Empty:     &nodev1.RuntimeClass{},
		EmptyList: &nodev1.RuntimeClassList{},
		convert:   convertAs(runtimeClass),
	},
	{
		Name:      "PriorityClass",
		Plural:    "PriorityClasses",
		Versions:  []schema.GroupVersion{schedulingv1.SchemeGroupVersion},
		InHistory: true,
		Empty:     &schedulingv1.PriorityClass{},
		EmptyList: &schedulingv1.PriorityClassList{},
		convert:   convertAs(priorityClass),
	},
	{
		Name:       "PodDisruptionBudget",
		Plural:     "PodDisruptionBudgets",
		Versions:   []schema.GroupVersion{policyv1.SchemeGroupVersion},
		Namespaced: true,
		Empty:      &policyv1.PodDisruptionBudget{},
		EmptyList:  &policyv1.PodDisruptionBudgetList{},
		convert:    convertAs(disruptionBudget),
	},
	{
		Name:       "PersistentVolumeClaim",
		Plural:     "PersistentVolumeClaims",
		Versions:   []schema.GroupVersion{corev1.SchemeGroupVersion},
		Namespaced: true,
		Empty:      &corev1.PersistentVolumeClaim{},
		EmptyList:  &corev1.PersistentVolumeClaimList{},
		convert:    convertAs(volumeClaim),
	},
	{
		Name:      "PersistentVolume",
		Plural:    "PersistentVolumes",
		Versions:  []schema.GroupVersion{corev1.SchemeGroupVersion},
		Empty:     &corev1.PersistentVolume{},
		EmptyList: &corev1.PersistentVolumeList{},
		convert:   convertAs(volume),
	},
	{
		Name:      "StorageClass",
		Plural:    "StorageClasses",
		Versions:  []schema.GroupVersion{storagev1.SchemeGroupVersion},
		Empty:     &storagev1.StorageClass{},
		EmptyList: &storagev1.StorageClassList{},
		convert:   convertAs(storageClass),
	},
	{
		Name:      "CSINode",
		Plural:    "CSINodes",
		Versions:  []schema.GroupVersion{storagev1.SchemeGroupVersion},
		Empty:     &storagev1.CSINode{},
		EmptyList: &storagev1.CSINodeList{},
		convert:   convertAs(csiNode),
	},
	{
		Name:      "CSIDriver",
		Plural:    "CSIDrivers",
		Versions:  []schema.GroupVersion{storagev1.SchemeGroupVersion},
		Empty:     &storagev1.CSIDriver{},
		EmptyList: &storagev1.CSIDriverList{},
		convert:   convertAs(csiDriver),
	},
	{
		Name:       "CSIStorageCapacity",
		Plural:     "CSIStorageCapacities",
		Versions:   []schema.GroupVersion{storagev1.SchemeGroupVersion},
		Namespaced: true,
		Empty:      &storagev1.CSIStorageCapacity{},
		EmptyList:  &storagev1.CSIStorageCapacityList{},
		convert:    convertAs(storageCapacity),
	},
	{
		Name:      "VolumeAttachment",
		Plural:    "VolumeAttachments",
		Versions:  []schema.GroupVersion{storagev1.SchemeGroupVersion},
		Empty:     &storagev1.VolumeAttachment{},
		EmptyList: &storagev1.VolumeAttachmentList{},
		convert:   convertAs(volumeAttachment),
	},
	Custom(Kind{Name: "LocalQueue", Plural: "LocalQueues", Versions: KueueVersions, Namespaced: true}, localQueue),
	Custom(Kind{Name: "ClusterQueue", Plural: "ClusterQueues", Versions: KueueVersions}, clusterQueue),
	Custom(Kind{Name: "ResourceFlavor", Plural: "ResourceFlavors", Versions: KueueVersions}, resourceFlavor),
	Custom(Kind{Name: "Cohort", Plural: "Cohorts", Versions: KueueVersions}, cohort),
	Custom(Kind{Name: "WorkloadPriorityClass", Plural: "WorkloadPriorityClasses", Versions: KueueVersions}, workloadPriorityClass),
	networkAttachmentDefinitionKind,
	hyperNodeKind,
	trainingRuntimeKind,
	clusterTrainingRuntimeKind,
	servingRuntimeKind,
	clusterServingRuntimeKind,
}

func convertAs[T runtime.Object](convert func(T) (kubeobject.Object, error)) func(runtime.Object) (kubeobject.Object, error) {
	return func(object runtime.Object) (kubeobject.Object, error) {
		typed, isOfKind := object.(T)
		if !isOfKind {
			return nil, fmt.Errorf("it is a %T", object)
		}
		return convert(typed)
	}
}

// Find returns the kind of an object, or nil. The apiVersion may be missing.
func Find(apiVersion, kind string) *Kind {
	at := slices.IndexFunc(All, func(k *Kind) bool { return k.Is(apiVersion, kind) })
	if at < 0 {
		return nil
	}
	return All[at]
}

// Is reports whether an object is of the kind. The apiVersion may be missing.
func (k *Kind) Is(apiVersion, kind string) bool {
	if k.Name != kind {
		return false
	}
	isVersion := func(version schema.GroupVersion) bool { return version.String() == apiVersion }
	return apiVersion == "" || slices.ContainsFunc(k.Versions, isVersion)
}

// Resource returns the kind's name in URLs and in RBAC rules.
func (k *Kind) Resource() string { return cmp.Or(k.resource, strings.ToLower(k.Plural)) }

// New returns an object of the kind's API type, to decode into.
func (k *Kind) New() runtime.Object { return k.Empty.DeepCopyObject() }

// Convert converts an object of the kind. It gives an object that needs a namespace the default one. Its errors begin with the field.
func (k *Kind) Convert(object runtime.Object) (kubeobject.Object, error) {
	meta := object.(metav1.Object)
	if meta.GetName() == "" {
		return nil, errors.New("metadata.name: missing")
	}
	if k.Namespaced {
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), corev1.NamespaceDefault))
	} else {
		meta.SetNamespace("")
	}
	return k.convert(object)
}

// Encode returns an object as JSON, without the metadata that no answer depends on.
func (k *Kind) Encode(object runtime.Object) []byte {
	object = object.DeepCopyObject()
	object.GetObjectKind().SetGroupVersionKind(k.Versions[0].WithKind(k.Name))
	meta := object.(metav1.Object)
	meta.SetManagedFields(nil)
	meta.SetResourceVersion("")
	annotations := meta.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !slices.Contains(annotationsRead, key) })
	text, _ := json.Marshal(object) // An object that was decoded always encodes.
	return text
}

func metaOf(meta metav1.ObjectMeta) kubeobject.Meta {
	return kubeobject.Meta{Namespace: meta.Namespace, Name: meta.Name}
}
