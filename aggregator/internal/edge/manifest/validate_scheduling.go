package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// validateScheduling refuses the scheduling fields that the API server would refuse.
func validateScheduling(spec *corev1.PodSpec, path string) *Error {
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	preemption := *cmp.Or(spec.PreemptionPolicy, new(corev1.PreemptLowerPriority))
	return cmp.Or(
		checkChoice(preemption, path+".preemptionPolicy", corev1.PreemptLowerPriority, corev1.PreemptNever),
		checkOptional(spec.NodeName, path+".nodeName", validation.IsDNS1123Subdomain),
		checkOptional(spec.PriorityClassName, path+".priorityClassName", validation.IsDNS1123Subdomain),
		checkOptional(textOf(spec.RuntimeClassName), path+".runtimeClassName", validation.IsDNS1123Subdomain),
		validateNodeSelector(spec.NodeSelector, path+".nodeSelector"),
		validateTolerations(spec.Tolerations, path+".tolerations"),
		validateNodeAffinity(affinity.NodeAffinity, path+".affinity.nodeAffinity"),
		validatePodAffinity(affinity.PodAffinity, path+".affinity.podAffinity"),
		validatePodAffinity((*corev1.PodAffinity)(affinity.PodAntiAffinity), path+".affinity.podAntiAffinity"),
		validateSpreadConstraints(spec.TopologySpreadConstraints, path+".topologySpreadConstraints"),
		validateSchedulingGates(spec, path),
		validateEphemeralVolumes(spec.Volumes, path+".volumes"),
	)
}

// checkFormat applies one of apimachinery's checks of a name or a value.
func checkFormat(text, path string, problems func(string) []string) *Error {
	found := problems(text)
	if len(found) == 0 {
		return nil
	}
	return badField(path, "%q is not valid: %s", clip(text), found[0])
}

// checkOptional is checkFormat for a field that may be empty.
func checkOptional(text, path string, problems func(string) []string) *Error {
	if text == "" {
		return nil
	}
	return checkFormat(text, path, problems)
}

func checkChoice[T ~string](value T, path string, choices ...T) *Error {
	if slices.Contains(choices, value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return badField(path, "%q is not one of %s", clip(string(value)), strings.Join(names, ", "))
}

func checkWeight(weight int32, path string) *Error {
	if weight < 1 || weight > 100 {
		return badField(path+".weight", "%d is not between 1 and 100", weight)
	}
	return nil
}

func checkLabelSelector(selector *metav1.LabelSelector, path string) *Error {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return badField(path, "%s", clip(err.Error()))
	}
	return nil
}

func checkLabelKeys(keys []string, selector *metav1.LabelSelector, path string) *Error {
	if len(keys) > 0 && selector == nil {
		return badField(path, "needs a labelSelector beside it")
	}
	for i, key := range keys {
		if bad := checkFormat(key, element(path, i), validation.IsQualifiedName); bad != nil {
			return bad
		}
	}
	return nil
}

func validateNodeSelector(selector map[string]string, path string) *Error {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		bad := cmp.Or(
			checkFormat(key, path, validation.IsQualifiedName),
			checkFormat(selector[key], member(path, key), validation.IsValidLabelValue),
		)
		if bad != nil {
			return bad
		}
	}
	return nil
}

// validateTolerations leaves the operator and the effect to workload.New, which checks them for every request.
func validateTolerations(tolerations []corev1.Toleration, path string) *Error {
	for i, t := range tolerations {
		own := element(path, i)
		exists := t.Operator == corev1.TolerationOpExists
		switch {
		case t.Key == "" && !exists:
			return badField(own+".operator", "must be Exists when the key is empty")
		case exists && t.Value != "":
			return badField(own+".value", "must be empty when the operator is Exists")
		case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
			return badField(own+".effect", "must be NoExecute when tolerationSeconds is set")
		}
		if bad := checkOptional(t.Key, own+".key", validation.IsQualifiedName); bad != nil {
			return bad
		}
		if t.Operator == corev1.TolerationOpLt || t.Operator == corev1.TolerationOpGt {
			continue // The value is a number, which may be negative.
		}
		if bad := checkFormat(t.Value, own+".value", validation.IsValidLabelValue); bad != nil {
			return bad
		}
	}
	return nil
}

const (
	requiredField  = ".requiredDuringSchedulingIgnoredDuringExecution"
	preferredField = ".preferredDuringSchedulingIgnoredDuringExecution"
)

func validateNodeAffinity(affinity *corev1.NodeAffinity, path string) *Error {
	if affinity == nil {
		return nil
	}
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		termsPath := path + requiredField + ".nodeSelectorTerms"
		if len(required.NodeSelectorTerms) == 0 {
			return badField(termsPath, "needs at least one term")
		}
		for i, term := range required.NodeSelectorTerms {
			if bad := validateNodeSelectorTerm(term, element(termsPath, i)); bad != nil {
				return bad
			}
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		own := element(path+preferredField, i)
		if bad := cmp.Or(checkWeight(term.Weight, own), validateNodeSelectorTerm(withPlainValues(term.Preference), own+".preference")); bad != nil {
			return bad
		}
	}
	return nil
}

// withPlainValues replaces each label value of a preferred term with a valid one. The API server checks only the
// number of such values, so their content must not cause an error here.
func withPlainValues(term corev1.NodeSelectorTerm) corev1.NodeSelectorTerm {
	plain := term.DeepCopy()
	for i, expression := range plain.MatchExpressions {
		plain.MatchExpressions[i].Values = slices.Repeat([]string{"1"}, len(expression.Values))
	}
	return *plain
}

func validateNodeSelectorTerm(term corev1.NodeSelectorTerm, path string) *Error {
	for i, field := range term.MatchFields {
		if bad := checkChoice(field.Key, element(path+".matchFields", i)+".key", metav1.ObjectNameField); bad != nil {
			return bad
		}
	}
	_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	if err != nil {
		return badField(path, "%s", clip(strings.ReplaceAll(err.Error(), "nodeSelectorTerms[0].", "")))
	}
	return nil
}

// validatePodAffinity validates pod affinity or anti-affinity, which have the same fields.
func validatePodAffinity(affinity *corev1.PodAffinity, path string) *Error {
	if affinity == nil {
		return nil
	}
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if bad := validatePodAffinityTerm(term, element(path+requiredField, i)); bad != nil {
			return bad
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		own := element(path+preferredField, i)
		if bad := cmp.Or(checkWeight(term.Weight, own), validatePodAffinityTerm(term.PodAffinityTerm, own+".podAffinityTerm")); bad != nil {
			return bad
		}
	}
	return nil
}

func validatePodAffinityTerm(term corev1.PodAffinityTerm, path string) *Error {
	for i, namespace := range term.Namespaces {
		if bad := checkFormat(namespace, element(path+".namespaces", i), validation.IsDNS1123Label); bad != nil {
			return bad
		}
	}
	return cmp.Or(
		checkFormat(term.TopologyKey, path+".topologyKey", validation.IsQualifiedName),
		checkLabelSelector(term.LabelSelector, path+".labelSelector"),
		checkLabelSelector(term.NamespaceSelector, path+".namespaceSelector"),
		checkLabelKeys(term.MatchLabelKeys, term.LabelSelector, path+".matchLabelKeys"),
		checkLabelKeys(term.MismatchLabelKeys, term.LabelSelector, path+".mismatchLabelKeys"),
	)
}

func validateSpreadConstraints(constraints []corev1.TopologySpreadConstraint, path string) *Error {
	seen := map[string]bool{}
	for i, c := range constraints {
		own := element(path, i)
		pair := fmt.Sprint(c.TopologyKey, " ", c.WhenUnsatisfiable)
		switch {
		case c.MaxSkew < 1:
			return badField(own+".maxSkew", "must be at least 1, not %d", c.MaxSkew)
		case c.TopologyKey == "":
			return badField(own+".topologyKey", "missing")
		case seen[pair]:
			return badField(own, "an earlier constraint has the same topologyKey and whenUnsatisfiable")
		case c.MinDomains != nil && (*c.MinDomains < 1 || c.WhenUnsatisfiable != corev1.DoNotSchedule):
			return badField(own+".minDomains", "must be at least 1, and needs whenUnsatisfiable: DoNotSchedule")
		}
		seen[pair] = true
		bad := cmp.Or(
			checkChoice(c.WhenUnsatisfiable, own+".whenUnsatisfiable", corev1.DoNotSchedule, corev1.ScheduleAnyway),
			checkInclusionPolicy(c.NodeAffinityPolicy, own+".nodeAffinityPolicy"),
			checkInclusionPolicy(c.NodeTaintsPolicy, own+".nodeTaintsPolicy"),
			checkLabelSelector(c.LabelSelector, own+".labelSelector"),
			checkLabelKeys(c.MatchLabelKeys, c.LabelSelector, own+".matchLabelKeys"),
		)
		if bad != nil {
			return bad
		}
	}
	return nil
}

func checkInclusionPolicy(policy *corev1.NodeInclusionPolicy, path string) *Error {
	if policy == nil {
		return nil
	}
	return checkChoice(*policy, path, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
}

func validateSchedulingGates(spec *corev1.PodSpec, path string) *Error {
	if len(spec.SchedulingGates) > 0 && spec.NodeName != "" {
		return badField(path+".nodeName", "cannot be set while the pod has scheduling gates")
	}
	seen := map[string]bool{}
	for i, gate := range spec.SchedulingGates {
		own := element(path+".schedulingGates", i) + ".name"
		if seen[gate.Name] {
			return badField(own, "%q names an earlier gate too", clip(gate.Name))
		}
		seen[gate.Name] = true
		if bad := checkFormat(gate.Name, own, validation.IsQualifiedName); bad != nil {
			return bad
		}
	}
	return nil
}

func validateEphemeralVolumes(volumes []corev1.Volume, path string) *Error {
	for i := range volumes {
		ephemeral := volumes[i].Ephemeral
		if ephemeral == nil {
			continue
		}
		own := element(path, i) + ".ephemeral.volumeClaimTemplate"
		if ephemeral.VolumeClaimTemplate == nil {
			return badField(own, "missing")
		}
		if bad := checkLabelSelector(ephemeral.VolumeClaimTemplate.Spec.Selector, own+".spec.selector"); bad != nil {
			return bad
		}
	}
	return nil
}
