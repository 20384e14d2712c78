package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// unreadAntiAffinity is how history of database format 5 names a pod's anti-affinity,
// whether it was required or preferred. That history does not have the terms.
const unreadAntiAffinity = "pod anti-affinity"

// AntiAffinityTerm is one term of a pod's required anti-affinity.
type AntiAffinityTerm struct {
	// TopologyKey is the node label that groups nodes. If it is empty, the term may bear on any node.
	TopologyKey string

	podRequirements labels.Requirements
	namespaces      []string
	// namespaceRequirements count only if selectsNamespaces is set.
	namespaceRequirements labels.Requirements
	selectsNamespaces     bool
}

// AntiAffinityTerms reads the required anti-affinity of a spec. An error begins with the name of the field.
func AntiAffinityTerms(spec *PodSpec) ([]AntiAffinityTerm, error) {
	if slices.Contains(spec.UnevaluatedRules, unreadAntiAffinity) {
		return []AntiAffinityTerm{{selectsNamespaces: true}}, nil
	}
	var terms []AntiAffinityTerm
	for i, given := range spec.AntiAffinity {
		podRequirements, err := labels.ParseToRequirements(given.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("antiAffinity[%d].labelSelector: %w", i, err)
		}
		namespaceRequirements, err := labels.ParseToRequirements(ptr.Deref(given.NamespaceSelector, ""))
		if err != nil {
			return nil, fmt.Errorf("antiAffinity[%d].namespaceSelector: %w", i, err)
		}
		term := AntiAffinityTerm{
			TopologyKey:           given.TopologyKey,
			podRequirements:       podRequirements,
			namespaces:            given.Namespaces,
			namespaceRequirements: namespaceRequirements,
			selectsNamespaces:     given.NamespaceSelector != nil,
		}
		if len(term.namespaces) == 0 && !term.selectsNamespaces {
			term.namespaces = []string{cmp.Or(spec.Namespace, corev1.NamespaceDefault)}
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// MaySelect reports whether the term selects a pod, or could for some values of the labels that are not known.
func (t *AntiAffinityTerm) MaySelect(pod *PodSpec) bool {
	for _, requirement := range t.podRequirements {
		if !requirement.Matches(labels.Set(pod.Labels)) && !isUnknownLabel(pod, requirement.Key()) {
			return false
		}
	}
	return t.maySelectNamespace(cmp.Or(pod.Namespace, corev1.NamespaceDefault))
}

// isUnknownLabel reports whether the value of a pod's label is unknown. An entry that ends in a slash is a prefix.
func isUnknownLabel(pod *PodSpec, key string) bool {
	return slices.ContainsFunc(pod.UnknownLabels, func(unknown string) bool {
		if strings.HasSuffix(unknown, "/") {
			return strings.HasPrefix(key, unknown)
		}
		return key == unknown
	})
}

// maySelectNamespace reports whether the term may select a namespace. Headroom knows only the label that holds a
// namespace's name, and assumes that requirements on other labels match.
func (t *AntiAffinityTerm) maySelectNamespace(name string) bool {
	if slices.Contains(t.namespaces, name) {
		return true
	}
	for _, requirement := range t.namespaceRequirements {
		if requirement.Key() == corev1.LabelMetadataName && !requirement.Matches(labels.Set{corev1.LabelMetadataName: name}) {
			return false
		}
	}
	return t.selectsNamespaces
}

// LabelKeys returns the keys of the pod labels that the term looks at.
func (t *AntiAffinityTerm) LabelKeys() []string {
	keys := make([]string, len(t.podRequirements))
	for i, requirement := range t.podRequirements {
		keys[i] = requirement.Key()
	}
	return keys
}
