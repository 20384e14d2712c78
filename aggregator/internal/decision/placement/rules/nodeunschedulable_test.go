package rules

import (
	"testing"
)

func TestNodeUnschedulable(t *testing.T) {
	checkRule(t, NodeUnschedulable{}, map[string]ruleCase{
		"cordoned": {
			node: plainNode.Cordoned(),
			want: Cordoned{},
		},
		"not ready": {
			node: plainNode.NotReady(),
			want: NotReady{},
		},
		"the pod tolerates the cordon": {
			node: plainNode.Cordoned(),
			pod:  plainPod.With(`tolerations {key: "node.kubernetes.io/unschedulable" operator: "Exists"}`),
			want: nil,
		},
		"the pod names the cordoned node": {
			node: plainNode.Cordoned(),
			pod:  plainPod.With(`node_name: "n"`),
			want: nil,
		},
	})
}
