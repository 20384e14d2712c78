package rules

import (
	"testing"
)

func TestNeedsKubelet(t *testing.T) {
	checkRule(t, NeedsKubelet{}, map[string]ruleCase{
		"a manifest on a Linux host": {
			node: plainNode.LinuxHost(),
			pod:  plainPod.With(`needs_kubelet: true`),
			want: NotKubernetesNode{},
		},
		"a manifest on a Kubernetes node": {
			node: plainNode,
			pod:  plainPod.With(`needs_kubelet: true`),
			want: nil,
		},
		"flags on a Linux host": {
			node: plainNode.LinuxHost(),
			want: nil,
		},
	})
}
