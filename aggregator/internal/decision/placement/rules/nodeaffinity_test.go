package rules

import (
	"testing"
)

func TestNodeAffinity(t *testing.T) {
	checkRule(t, NodeAffinity{}, map[string]ruleCase{
		"selected": {
			node: plainNode.Label("zone", "a"),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: "passes",
		},
		"not selected": {
			node: plainNode.Label("zone", "b"),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: "refused: the node does not match",
		},
		"labels unknown": {
			node: plainNode.OnlyReported(),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: "doubted: without its Node object, the node's label zone",
		},
		"selected by name": {
			node: plainNode,
			pod:  plainPod.With(`node_affinity {match_fields {key: "metadata.name" operator: "In" values: "n"}}`),
			want: "passes",
		},
		"excluded by affinity": {
			node: plainNode.Label("zone", "a"),
			pod:  plainPod.With(`node_affinity {match_expressions {key: "zone" operator: "NotIn" values: "a"}}`),
			want: "refused",
		},
	})
}
