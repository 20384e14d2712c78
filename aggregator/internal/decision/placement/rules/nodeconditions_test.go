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
			want: ToleratedNotReady{},
		},
		"disk pressure, although tolerated": {
			node: plainNode.Taint(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {operator: "Exists"}`),
			want: UnderPressure{Taint: corev1.TaintNodeDiskPressure},
		},
		"memory pressure, tolerated": {
			node: plainNode.Taint(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
			pod:  plainPod.With(`tolerations {operator: "Exists"}`),
			want: nil,
		},
		"memory pressure, not tolerated": {
			node: plainNode.Taint(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
			want: UnderPressure{Taint: corev1.TaintNodeMemoryPressure},
		},
	})
}
