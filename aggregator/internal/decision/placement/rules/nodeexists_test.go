package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/scenario"
)

func TestNodeExists(t *testing.T) {
	checkRule(t, NodeExists{}, map[string]ruleCase{
		"the fleet lacks the node": {
			node: scenario.Node("other"),
			want: "refused: the fleet has no node",
		},
		"only an exporter reports it, without a watch": {
			node: plainNode.OnlyReported(),
			want: "passes",
		},
		"the watched cluster lacks it": {
			node:    plainNode.OnlyReported(),
			cluster: Cluster{Watching: true},
			want:    "refused: the cluster has no Node",
		},
		"a Linux host beside a watched cluster": {
			node:    plainNode.LinuxHost(),
			cluster: Cluster{Watching: true},
			want:    "passes",
		},
	})
}
