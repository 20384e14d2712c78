package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodeConditions(t *testing.T) {
	checkRule(t, NodeConditions{}, map[string]ruleCase{
		"not ready": {
			node: plainNode.NotReady(),
			pod:  plainPod.With(`tolerations {operator: "Exists"}`),
			want: "doubted: the node is not ready",
		},
		"disk pressure, although tolerated": {
			node: plainNode.Taint(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {operator: "Exists"}`),
			want: "doubted: the node has the taint",
		},
		"memory pressure, tolerated": {
			node: plainNode.Taint(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {operator: "Exists"}`),
			want: "passes",
		},
		"memory pressure, not tolerated": {
			node: plainNode.Taint(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
			want: "doubted",
		},
	})
}
