package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
)

func TestTaintToleration(t *testing.T) {
	checkRule(t, TaintToleration{}, map[string]ruleCase{
		"not tolerated": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			want: "refused: the pod does not tolerate taint repair:NoSchedule",
		},
		"tolerated": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {key: "repair" operator: "Exists"}`),
			want: "passes",
		},
		"only preferred": {
			node: plainNode.Taint("repair", corev1.TaintEffectPreferNoSchedule),
			want: "passes",
		},
		"a named node ignores NoSchedule": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`node_name: "n"`),
			want: "passes",
		},
		"a named node enforces NoExecute": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoExecute),
			pod:  plainPod.With(`node_name: "n"`),
			want: "refused",
		},
		"a runtime class may add the toleration": {
			node: plainNode.Taint("repair", corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`gets_tolerations: true`),
			want: "doubted: not evaluated: whether the pod's runtime class",
		},
		"the API server may tolerate a requested resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			pod:  plainPod.GPUs(1),
			want: "doubted: not evaluated: whether the API server",
		},
		"EKS tolerates a requested resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule).Label("eks.amazonaws.com/nodegroup", "gpu"),
			pod:  plainPod.GPUs(1),
			want: "passes",
		},
		"the pod does not request the resource": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			want: "refused",
		},
		"the pod has been created already": {
			node: plainNode.Taint(sample.GPU, corev1.TaintEffectNoSchedule),
			pod:  plainPod.GPUs(1).With(`created: true`),
			want: "refused",
		},
	})
}
