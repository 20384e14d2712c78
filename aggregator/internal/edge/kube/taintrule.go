package kube

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const taintRuleKind = "DeviceTaintRule"

// taintRuleVersions are the API versions that may serve DeviceTaintRules, in order of preference.
var taintRuleVersions = append(slices.Clone(draVersionsLikeV1), schema.GroupVersion{Group: resourcev1.GroupName, Version: "v1alpha3"})

// deviceTaintRule has the fields of every version. The type in k8s.io/api
// lacks two fields of the selector that Kubernetes 1.33 and 1.34 have.
type deviceTaintRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		DeviceSelector *struct {
			resourcev1.DeviceTaintSelector `json:",inline"`
			DeviceClassName                string                      `json:"deviceClassName,omitempty"`
			Selectors                      []resourcev1.DeviceSelector `json:"selectors,omitempty"`
		} `json:"deviceSelector,omitempty"`
		Taint resourcev1.DeviceTaint `json:"taint"`
	} `json:"spec"`
}

// DeepCopyObject shares the rule's spec, which nothing changes.
func (r *deviceTaintRule) DeepCopyObject() runtime.Object {
	copied := *r
	copied.ObjectMeta = *r.DeepCopy()
	return &copied
}

type deviceTaintRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []deviceTaintRule `json:"items"`
}

// DeepCopyObject shares the rules' specs, which nothing changes.
func (l *deviceTaintRuleList) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = slices.Clone(l.Items)
	return &copied
}

// taintRule returns nil for a rule without a selector, which selects no device.
func taintRule(object *deviceTaintRule) *model.TaintRule {
	selector := object.Spec.DeviceSelector
	if selector == nil {
		return nil
	}
	return &model.TaintRule{
		Driver:              ptr.Deref(selector.Driver, ""),
		Pool:                ptr.Deref(selector.Pool, ""),
		Device:              ptr.Deref(selector.Device, ""),
		Taint:               object.Spec.Taint,
		SelectsByClassOrCEL: selector.DeviceClassName != "" || len(selector.Selectors) > 0,
	}
}
