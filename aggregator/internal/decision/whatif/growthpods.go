package whatif

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file makes the specs of the pods by which running work grows.

// newPodLike returns the spec of one more pod like a running one, which may go to the nodes of some instance types.
func newPodLike(running *model.PodSpec, nodeTypes []string) *model.PodSpec {
	spec := *running
	spec.NodeName = ""
	spec.VGPUs = nil
	// A new pod gets volumes of its own, which are not yet tied to a node.
	spec.Volumes = nil
	if len(nodeTypes) == 1 && nodeTypes[0] != "" {
		// The index answers a node selector much faster than node affinity.
		spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{corev1.LabelInstanceTypeStable: nodeTypes[0]})
		return &spec
	}
	spec.NodeSelector = maps.Clone(spec.NodeSelector)
	delete(spec.NodeSelector, corev1.LabelInstanceTypeStable)
	var allowed [][]corev1.NodeSelectorRequirement
	for _, nodeType := range nodeTypes {
		requirement := labelIs(corev1.LabelInstanceTypeStable, nodeType)
		if nodeType == "" {
			requirement = corev1.NodeSelectorRequirement{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpDoesNotExist}
		}
		allowed = append(allowed, []corev1.NodeSelectorRequirement{requirement})
	}
	requireOneOf(&spec, allowed)
	return &spec
}

// withoutRulesOnOtherPods returns a spec that can stand for many pods of other workloads, which its own rules say nothing about.
func withoutRulesOnOtherPods(spec *model.PodSpec) *model.PodSpec {
	plain := spec.WithContainers(func(_ int, c model.ContainerSpec) model.ContainerSpec {
		c.HostPorts = nil
		return c
	})
	plain.Affinity = nil
	plain.AntiAffinity = nil
	plain.Spread = nil
	plain.Labels = nil
	return plain
}

// withOwnClaims makes a spec ask for new devices in place of each ResourceClaim that it names, since that claim has its devices.
func withOwnClaims(spec *model.PodSpec, fleet placement.Fleet) *model.PodSpec {
	spec.Claims = slices.Clone(spec.Claims)
	for i, podClaim := range spec.Claims {
		named := fleet.Claim(model.ClaimKey(spec.Namespace, podClaim.ResourceClaimName, false))
		if named != nil {
			spec.Claims[i] = model.PodClaim{Name: podClaim.Name, Requests: named.Spec.Requests, Constraints: named.Spec.Constraints}
		}
	}
	return spec
}
