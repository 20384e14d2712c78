package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
)

func TestTaintToleration(t *testing.T) {
	checkRule(t, TaintToleration{}, map[string]ruleCase{
		"not tolerated": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			want: UntoleratedTaint{Taint: "repair:NoSchedule"},
		},
		"tolerated": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {key: "repair" operator: "Exists"}`),
			want: nil,
		},
		"only preferred": {
			node: plainNode.Taint("repair", corev1.TaintEffectPreferNoSchedule),
			want: nil,
		},
		"a named node ignores NoSchedule": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`node_name: "n"`),
			want: nil,
		},
		"a named node enforces NoExecute": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoExecute),
			pod:  plainPod.With(`node_name: "n"`),
			want: UntoleratedTaint{Taint: "repair:NoExecute"},
		},
		"a runtime class may add the toleration": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`gets_tolerations: true`),
			want: RuntimeClassMayTolerate{Taint: "repair:NoSchedule"},
		},
		"the API server may tolerate a requested resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			pod:  plainPod.GPUs(1),
			want: PluginMayTolerate{Taint: "nvidia.com/gpu:NoSchedule"},
		},
		"EKS tolerates a requested resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule).Label("eks.amazonaws.com/nodegroup", "gpu"),
			pod:  plainPod.GPUs(1),
			want: nil,
		},
		"the pod does not request the resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			want: UntoleratedTaint{Taint: "nvidia.com/gpu:NoSchedule"},
		},
		"the pod has been created already": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			pod:  plainPod.GPUs(1).With(`created: true`),
			want: UntoleratedTaint{Taint: "nvidia.com/gpu:NoSchedule"},
		},
	})
}
