package workload

import (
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
	// AntiAffinity is the pod's required anti-affinity.
	AntiAffinity []model.AntiAffinityTerm
	affinity     nodeaffinity.RequiredNodeAffinity
	tolerations  []corev1.Toleration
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
	r.AntiAffinity, err = model.AntiAffinityTerms(spec)
	if err != nil {
		return Rules{}, err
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
