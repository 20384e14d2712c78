package rules

import (
	"testing"
)

func TestNodeName(t *testing.T) {
	checkRule(t, NodeName{}, map[string]ruleCase{
		"names this node": {
			node: plainNode,
			pod:  plainPod.With(`node_name: "n"`),
			want: "passes",
		},
		"names another node": {
			node: plainNode,
			pod:  plainPod.With(`node_name: "m"`),
			want: "refused: the pod names another node, m",
		},
	})
}
