package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/scenario"
)

var avoidsWebInZone = scenario.Pod("db").With(`anti_affinity {topology_key: "zone" label_selector: "app=web"}`)

func TestInterPodAffinity(t *testing.T) {
	checkRule(t, InterPodAffinity{}, map[string]ruleCase{
		"a pod in the same zone selects it": {
			node:   plainNode.Label("zone", "a"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   "doubted: not evaluated: the required anti-affinity of default/db",
		},
		"that pod is in another zone": {
			node:   plainNode.Label("zone", "b"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   "passes",
		},
		"the node is in no zone": {
			node:   plainNode,
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   "passes",
		},
		"that pod selects other pods": {
			node:   plainNode.Label("zone", "a"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			want:   "passes",
		},
	})
}
