package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestNodePorts(t *testing.T) {
	checkRule(t, NodePorts{}, map[string]ruleCase{
		"taken on one of all addresses": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")),
			pod:  plainPod.HostPort("", 80, "TCP"),
			want: HostPortTaken{Port: 80},
		},
		"another address": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")),
			pod:  plainPod.HostPort("10.0.0.2", 80, ""),
			want: nil,
		},
		"another protocol": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")),
			pod:  plainPod.HostPort("", 80, "UDP"),
			want: nil,
		},
		"another port": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")),
			pod:  plainPod.HostPort("", 81, ""),
			want: nil,
		},
		"taken by an earlier replica": {
			node:    plainNode,
			assumed: []scenario.PodBuilder{plainPod.HostPort("", 80, "")},
			pod:     plainPod.HostPort("", 80, ""),
			want:    HostPortTaken{Port: 80},
		},
		"the pod on a stale node may have ended": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")).Stale(),
			pod:  plainPod.HostPort("", 80, ""),
			want: nil,
		},
		"a watch shows the pod on a stale node": {
			node: plainNode.Running(scenario.Pod("web").HostPort("10.0.0.1", 80, "")).Stale().Watched(),
			pod:  plainPod.HostPort("", 80, ""),
			want: HostPortTaken{Port: 80},
		},
	})
}
