package kube

import (
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
)

// budget converts a PodDisruptionBudget. As in the API server, a budget allows no disruption
// until its controller has observed the current generation.
func budget(object *policyv1.PodDisruptionBudget) (*whatif.Budget, error) {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("spec.selector: %w", err)
	}
	b := &whatif.Budget{Selector: selector}
	if object.Status.ObservedGeneration >= object.Generation {
		b.Allowed = int(object.Status.DisruptionsAllowed)
	}
	return b, nil
}
