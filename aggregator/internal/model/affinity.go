package model

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// unreadAntiAffinity is how history of database format 5 names a pod's anti-affinity,
// whether it was required or preferred. That history does not have the terms.
const unreadAntiAffinity = "pod anti-affinity"

// AffinityTerm is one term of a pod's affinity or anti-affinity, ready to be matched.
type AffinityTerm struct {
	Anti bool
	// Weight is 0 for a required term.
	Weight int32
	// TopologyKey is the node label that groups nodes. It is empty if history does not tell, and the term may then bear on any node.
	TopologyKey string
	Pods        PodSelector

	namespaces []string
	// namespaceRequirements count only if selectsNamespaces is set.
	namespaceRequirements labels.Requirements
	selectsNamespaces     bool
}

// AffinityTerms reads the affinity and the anti-affinity of a spec. An error begins with the name of the field.
func AffinityTerms(spec *PodSpec) ([]AffinityTerm, error) {
	if slices.Contains(spec.UnevaluatedRules, unreadAntiAffinity) {
		return []AffinityTerm{{Anti: true, Pods: PodSelector{atMost: Maybe}, selectsNamespaces: true}}, nil
	}
	var terms []AffinityTerm
	for i, given := range spec.Affinity {
		term, err := newAffinityTerm(given, spec)
		if err != nil {
			return nil, fmt.Errorf("affinity[%d].%w", i, err)
		}
		terms = append(terms, term)
	}
	for i, given := range spec.AntiAffinity {
		term, err := newAffinityTerm(given, spec)
		if err != nil {
			return nil, fmt.Errorf("antiAffinity[%d].%w", i, err)
		}
		term.Anti = true
		terms = append(terms, term)
	}
	return terms, nil
}

func newAffinityTerm(given PodAffinityTerm, spec *PodSpec) (AffinityTerm, error) {
	pods, err := NewPodSelector(given.LabelSelector, spec, given.MatchLabelKeys, given.MismatchLabelKeys)
	if err != nil {
		return AffinityTerm{}, fmt.Errorf("labelSelector: %w", err)
	}
	namespaceRequirements, err := labels.ParseToRequirements(ptr.Deref(given.NamespaceSelector, ""))
	if err != nil {
		return AffinityTerm{}, fmt.Errorf("namespaceSelector: %w", err)
	}
	term := AffinityTerm{
		Weight:                given.Weight,
		TopologyKey:           given.TopologyKey,
		Pods:                  pods,
		namespaces:            given.Namespaces,
		namespaceRequirements: namespaceRequirements,
		selectsNamespaces:     given.NamespaceSelector != nil,
	}
	if len(term.namespaces) == 0 && !term.selectsNamespaces {
		term.namespaces = []string{spec.NamespaceOrDefault()}
	}
	return term, nil
}

// IsRequiredAntiAffinity reports whether the term is one of required anti-affinity.
func (t *AffinityTerm) IsRequiredAntiAffinity() bool { return t.Anti && t.Weight == 0 }

// IsRequiredAffinity reports whether the term is one of required affinity.
func (t *AffinityTerm) IsRequiredAffinity() bool { return !t.Anti && t.Weight == 0 }

// Selects says whether the term selects a pod. objects has the labels of namespaces.
func (t *AffinityTerm) Selects(pod *Pod, objects *kubeobject.Store) Match {
	inNamespace := t.selectsNamespace(pod.Namespace(), objects)
	if inNamespace == No {
		return No
	}
	return min(inNamespace, t.Pods.Match(pod))
}

func (t *AffinityTerm) selectsNamespace(name string, objects *kubeobject.Store) Match {
	switch {
	case slices.Contains(t.namespaces, name):
		return Yes
	case !t.selectsNamespaces:
		return No
	}
	match := Yes
	for _, requirement := range t.namespaceRequirements {
		known := labels.Set{corev1.LabelMetadataName: name}
		if requirement.Key() != corev1.LabelMetadataName {
			namespace := kubeobject.Get[*kubeobject.Namespace](objects, "", name)
			if namespace == nil {
				match = Maybe
				continue
			}
			known = namespace.Labels
		}
		if !requirement.Matches(known) {
			return No
		}
	}
	return match
}

// SelectedLabels returns the keys of the pod labels that a spec's affinity and spread constraints look at.
// It leaves out a rule that cannot be read.
func SelectedLabels(spec *PodSpec) []string {
	var keys []string
	terms, _ := AffinityTerms(spec)
	for i := range terms {
		keys = append(keys, terms[i].Pods.Keys()...)
	}
	for _, constraint := range spec.Spread {
		selector, _ := NewPodSelector(constraint.LabelSelector, spec, constraint.MatchLabelKeys, nil)
		keys = append(keys, selector.Keys()...)
	}
	return keys
}
