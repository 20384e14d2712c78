package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestWatchCurrent(t *testing.T) {
	checkRule(t, WatchCurrent{}, map[string]ruleCase{
		"the watch is current": {
			node: plainNode.Watched(),
			want: nil,
		},
		"the watch is down": {
			node:    plainNode.Watched(),
			cluster: Cluster{Lost: errWatchDown},
			want:    reason.WatchLost{Err: errWatchDown},
		},
		"the node is from a file": {
			node:    plainNode,
			cluster: Cluster{Lost: errWatchDown},
			want:    nil,
		},
	})
}
