package manifest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// unrelatedQuotas are the prefixes of the quota names that count no pod and no workload.
var unrelatedQuotas = []string{"services", "secrets", "configmaps", "count/services", "count/secrets", "count/configmaps"}

// NamespaceRule names a ResourceQuota or a LimitRange as a hard rule for the new pods of its namespace.
// It returns nothing for any other object, and for a quota that bears on no pod.
func (o Object) NamespaceRule() string {
	if o.APIVersion != "v1" {
		return ""
	}
	if o.Kind == "LimitRange" || o.Kind == "ResourceQuota" && mayLimitPods(o) {
		return o.Kind + " " + clip(o.Name)
	}
	return ""
}

func mayLimitPods(o Object) bool {
	var quota corev1.ResourceQuota
	if o.Into(&quota) != nil {
		return true
	}
	for name := range quota.Spec.Hard {
		unrelated := slices.ContainsFunc(unrelatedQuotas, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
		if !unrelated {
			return true
		}
	}
	return false
}

// notePolicy records a PriorityClass, ResourceQuota or LimitRange that applies to the pods in the same files. It
// reports whether it recorded the object.
func (r *requestReader) notePolicy(o Object) bool {
	if o.Kind == "PriorityClass" && o.APIVersion == "scheduling.k8s.io/v1" {
		r.satisfiedRules[priorityClassRule(o.Name)] = true
		return true
	}
	rule := o.NamespaceRule()
	if rule != "" {
		r.namespaceRules[o.Namespace] = rule
	}
	return rule != ""
}

// applyPolicies changes the pods' hard rules by what notePolicy has kept.
// A quota without a namespace may end up in any namespace, since kubectl can be given one.
func (r *requestReader) applyPolicies() {
	pods := slices.Clone(r.request.Pods)
	for _, gang := range r.request.Gangs {
		pods = append(pods, gang.Workers, gang.Leader)
	}
	for _, pod := range pods {
		if pod == nil || pod.Created {
			continue
		}
		pod.UnevaluatedHardRules = slices.DeleteFunc(pod.UnevaluatedHardRules, func(rule string) bool { return r.satisfiedRules[rule] })
		namespace := cmp.Or(pod.Namespace, r.namespace, corev1.NamespaceDefault)
		rule := cmp.Or(r.namespaceRules[namespace], r.namespaceRules[""])
		if rule != "" && !slices.Contains(pod.UnevaluatedHardRules, rule) {
			pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, rule)
		}
	}
}
