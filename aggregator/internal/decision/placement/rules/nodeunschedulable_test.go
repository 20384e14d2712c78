package rules

import (
	"testing"
)

func TestNodeUnschedulable(t *testing.T) {
	checkRule(t, NodeUnschedulable{}, map[string]ruleCase{
		"cordoned": {
			node: plainNode.Cordoned(),
			want: "refused: the node is cordoned",
		},
		"not ready": {
			node: plainNode.NotReady(),
			want: "refused: the node is not ready",
		},
		"the pod tolerates the cordon": {
			node: plainNode.Cordoned(),
			pod:  plainPod.With(`tolerations {key: "node.kubernetes.io/unschedulable" operator: "Exists"}`),
			want: "passes",
		},
		"the pod names the cordoned node": {
			node: plainNode.Cordoned(),
			pod:  plainPod.With(`node_name: "n"`),
			want: "passes",
		},
	})
}
