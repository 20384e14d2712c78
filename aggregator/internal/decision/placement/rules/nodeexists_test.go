package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestNodeExists(t *testing.T) {
	checkRule(t, NodeExists{}, map[string]ruleCase{
		"the fleet lacks the node": {
			node: scenario.Node("other"),
			want: NotInFleet{},
		},
		"only an exporter reports it, without a watch": {
			node: plainNode.OnlyReported(),
			want: nil,
		},
		"the watched cluster lacks it": {
			node:    plainNode.OnlyReported(),
			cluster: Cluster{Watching: true},
			want:    NotInCluster{},
		},
		"a Linux host beside a watched cluster": {
			node:    plainNode.LinuxHost(),
			cluster: Cluster{Watching: true},
			want:    nil,
		},
	})
}
