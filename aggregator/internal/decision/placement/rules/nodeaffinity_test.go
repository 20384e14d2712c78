package rules

import (
	"testing"
)

func TestNodeAffinity(t *testing.T) {
	checkRule(t, NodeAffinity{}, map[string]ruleCase{
		"selected": {
			node: plainNode.Label("zone", "a"),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: nil,
		},
		"not selected": {
			node: plainNode.Label("zone", "b"),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: SelectorMismatch{},
		},
		"labels unknown": {
			node: plainNode.OnlyReported(),
			pod:  plainPod.With(`node_selector {key: "zone" value: "a"}`),
			want: LabelUnknown{Key: "zone"},
		},
		"selected by name": {
			node: plainNode,
			pod:  plainPod.With(`node_affinity {match_fields {key: "metadata.name" operator: "In" values: "n"}}`),
			want: nil,
		},
		"excluded by affinity": {
			node: plainNode.Label("zone", "a"),
			pod:  plainPod.With(`node_affinity {match_expressions {key: "zone" operator: "NotIn" values: "a"}}`),
			want: SelectorMismatch{},
		},
	})
}
