package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Rules says on which nodes the scheduler may put a pod, whatever resources the pod requests.
type Rules struct {
	// LabelKeys lists the keys of the node labels that the pod selects on.
	LabelKeys []string
	// Pod is the pod as the rules of other pods see it. It has no requests.
	Pod *model.Pod
	// SpreadSelectors has the selector of each of the spec's spread constraints.
	SpreadSelectors []model.PodSelector
	affinity        nodeaffinity.RequiredNodeAffinity
	tolerations     []corev1.Toleration
}

func newRules(spec *model.PodSpec) (Rules, error) {
	r := Rules{LabelKeys: slices.Sorted(maps.Keys(spec.NodeSelector)), tolerations: spec.Tolerations}
	for _, term := range spec.NodeAffinity {
		for _, expression := range term.MatchExpressions {
			r.LabelKeys = append(r.LabelKeys, expression.Key)
		}
	}
	var err error
	r.affinity, err = model.NodeSelector(spec)
	if err != nil {
		return Rules{}, err
	}
	r.Pod = &model.Pod{Name: spec.NamespaceOrDefault() + "/" + cmp.Or(spec.Name, defaultName)}
	if err := r.Pod.SetRules(spec); err != nil {
		return Rules{}, err
	}
	for i, constraint := range spec.Spread {
		selector, err := model.NewPodSelector(constraint.LabelSelector, spec, constraint.MatchLabelKeys, nil)
		if err != nil {
			return Rules{}, fmt.Errorf("spread[%d].labelSelector: %w", i, err)
		}
		r.SpreadSelectors = append(r.SpreadSelectors, selector)
	}

	for i, t := range spec.Tolerations {
		if !slices.Contains([]corev1.TolerationOperator{"", "Equal", "Exists", "Lt", "Gt"}, t.Operator) {
			return Rules{}, fmt.Errorf("tolerations[%d].operator: %q is not Equal, Exists, Lt or Gt", i, t.Operator)
		}
		if !slices.Contains([]corev1.TaintEffect{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect) {
			return Rules{}, fmt.Errorf("tolerations[%d].effect: %q is not NoSchedule, PreferNoSchedule or NoExecute", i, t.Effect)
		}
	}
	return r, nil
}

// Selects reports whether a node meets the node selector and required affinity.
func (r Rules) Selects(node *corev1.Node) bool {
	matches, _ := r.affinity.Match(node) // newRules has refused what could fail.
	return matches
}

// Tolerates reports whether the pod tolerates a taint.
func (r Rules) Tolerates(taint corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), r.tolerations, &taint, true)
}
