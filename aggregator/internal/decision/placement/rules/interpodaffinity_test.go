package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var avoidsWebInZone = scenario.Pod("db").With(`anti_affinity {topology_key: "zone" label_selector: "app=web"}`)

func TestInterPodAffinity(t *testing.T) {
	checkRule(t, InterPodAffinity{}, map[string]ruleCase{
		"a pod in the same zone selects it": {
			node:   plainNode.Label("zone", "a"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   reason.AntiAffinityOf{Pod: "default/db"},
		},
		"that pod is in another zone": {
			node:   plainNode.Label("zone", "b"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   nil,
		},
		"the node is in no zone": {
			node:   plainNode,
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			pod:    plainPod.With(`labels {key: "app" value: "web"}`),
			want:   nil,
		},
		"that pod selects other pods": {
			node:   plainNode.Label("zone", "a"),
			others: []scenario.NodeBuilder{scenario.Node("m").Label("zone", "a").Running(avoidsWebInZone)},
			want:   nil,
		},
	})
}
