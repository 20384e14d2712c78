package kube

import (
	"encoding/json"
	"reflect"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
)

// draVersions are the versions of the DRA API that Headroom reads, in order of preference. Kubernetes 1.32 has only v1beta1.
var draVersions = append(slices.Clone(draVersionsLikeV1), resourcev1beta1.SchemeGroupVersion)

func addDRAV1beta1(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(resourcev1beta1.SchemeGroupVersion,
		&resourcev1beta1.ResourceSlice{}, &resourcev1beta1.ResourceSliceList{},
		&resourcev1beta1.ResourceClaim{}, &resourcev1beta1.ResourceClaimList{},
		&resourcev1beta1.ResourceClaimTemplate{}, &resourcev1beta1.ResourceClaimTemplateList{},
		// A DeviceClass has the same JSON in every version.
		&resourcev1.DeviceClass{}, &resourcev1.DeviceClassList{},
	)
}

// applyAsV1 is applyAs for a type of DRA's v1. It first converts an object that came as v1beta1.
func applyAsV1[T any](apply func(*T) (func(), error)) applyFunc {
	return func(object metav1.Object) (func(), error) {
		if v1, isV1 := any(object).(*T); isV1 {
			return apply(v1)
		}
		text, _ := json.Marshal(object) // An object that was just decoded always encodes.
		converted, err := manifest.Object{
			APIVersion: resourcev1beta1.SchemeGroupVersion.String(),
			Kind:       reflect.TypeFor[T]().Name(),
			JSON:       text,
		}.WithV1DRAFields()
		if err != nil {
			return nil, err
		}
		v1 := new(T)
		if err := converted.Into(v1); err != nil {
			return nil, err
		}
		return apply(v1)
	}
}
