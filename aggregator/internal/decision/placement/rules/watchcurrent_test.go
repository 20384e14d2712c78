package rules

import (
	"testing"
)

func TestWatchCurrent(t *testing.T) {
	checkRule(t, WatchCurrent{}, map[string]ruleCase{
		"the watch is current": {
			node: plainNode.Watched(),
			want: "passes",
		},
		"the watch is down": {
			node:    plainNode.Watched(),
			cluster: Cluster{Lost: "the watch is down"},
			want:    "doubted: the watch is down",
		},
		"the node is from a file": {
			node:    plainNode,
			cluster: Cluster{Lost: "the watch is down"},
			want:    "passes",
		},
	})
}
