package rules

import (
	"testing"
)

func TestNodeName(t *testing.T) {
	checkRule(t, NodeName{}, map[string]ruleCase{
		"names this node": {
			node: plainNode,
			pod:  plainPod.With(`node_name: "n"`),
			want: nil,
		},
		"names another node": {
			node: plainNode,
			pod:  plainPod.With(`node_name: "m"`),
			want: NamesOtherNode{Node: "m"},
		},
	})
}
