package objectkind

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

func namespace(object *corev1.Namespace) (kubeobject.Object, error) {
	return &kubeobject.Namespace{
		Meta:        metaOf(object.ObjectMeta),
		Labels:      labels.Merge(object.Labels, labels.Set{corev1.LabelMetadataName: object.Name}),
		Terminating: object.DeletionTimestamp != nil || object.Status.Phase == corev1.NamespaceTerminating,
	}, nil
}

// limitRange fills in the defaults as the API server does: a container's limit defaults to
// the maximum, and its request to the default limit or else to the minimum.
func limitRange(object *corev1.LimitRange) (kubeobject.Object, error) {
	converted := &kubeobject.LimitRange{Meta: metaOf(object.ObjectMeta)}
	for _, item := range object.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			item.Default = firstOfEach(item.Default, item.Max)
			item.DefaultRequest = firstOfEach(item.DefaultRequest, item.Default, item.Min)
		}
		converted.Items = append(converted.Items, item)
	}
	return converted, nil
}

// firstOfEach returns each resource's amount from the first list that has it.
func firstOfEach(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range slices.Backward(lists) {
		maps.Copy(merged, list)
	}
	return merged
}

func resourceQuota(object *corev1.ResourceQuota) (kubeobject.Object, error) {
	quota := &kubeobject.ResourceQuota{Meta: metaOf(object.ObjectMeta), Hard: object.Spec.Hard, Used: object.Status.Used}
	for _, scope := range object.Spec.Scopes {
		quota.Scopes = append(quota.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if object.Spec.ScopeSelector != nil {
		quota.Scopes = append(quota.Scopes, object.Spec.ScopeSelector.MatchExpressions...)
	}
	return quota, nil
}

func runtimeClass(object *nodev1.RuntimeClass) (kubeobject.Object, error) {
	class := &kubeobject.RuntimeClass{Meta: metaOf(object.ObjectMeta)}
	if object.Overhead != nil {
		class.Overhead = object.Overhead.PodFixed
	}
	if object.Scheduling != nil {
		class.NodeSelector = object.Scheduling.NodeSelector
		class.Tolerations = object.Scheduling.Tolerations
	}
	_, err := workload.New(&model.PodSpec{Tolerations: class.Tolerations})
	if err != nil {
		return nil, fmt.Errorf("scheduling.%w", err)
	}
	return class, nil
}

func priorityClass(object *schedulingv1.PriorityClass) (kubeobject.Object, error) {
	return &kubeobject.PriorityClass{
		Meta:             metaOf(object.ObjectMeta),
		Value:            object.Value,
		GlobalDefault:    object.GlobalDefault,
		PreemptionPolicy: ptr.Deref(object.PreemptionPolicy, ""),
	}, nil
}

// disruptionBudget allows no disruption until its controller has observed the current generation, as in the API server.
func disruptionBudget(object *policyv1.PodDisruptionBudget) (kubeobject.Object, error) {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("spec.selector: %w", err)
	}
	budget := &kubeobject.DisruptionBudget{Meta: metaOf(object.ObjectMeta), Selector: selector}
	if object.Status.ObservedGeneration >= object.Generation {
		budget.Allowed = int(object.Status.DisruptionsAllowed)
	}
	alwaysAllows := ptr.Deref(object.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	hasEnoughHealthy := object.Status.DesiredHealthy > 0 && object.Status.CurrentHealthy >= object.Status.DesiredHealthy
	budget.AllowsUnready = alwaysAllows || hasEnoughHealthy
	return budget, nil
}
