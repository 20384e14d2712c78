package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestDaemonSetUpdate(t *testing.T) {
	const workload = "DaemonSet/agent"
	agent := scenario.Pod("agent").HostPort("", 9100, "")
	old := agent.OwnedBy(workload, oldTemplate)
	template := func(cpus int, fields string) []scenario.PodBuilder {
		return podList(updating(agent.CPUs(cpus).With("every_node: true"), workload, `strategy: "RollingUpdate" `+fields))
	}
	checkAdvice(t, map[string]adviceCase{
		"each old pod stops first": {
			nodes:      nodeList(nodeA.Running(old), nodeB.Running(old)),
			pods:       template(16, "max_unavailable: 1"),
			want:       reason.Fits,
			wantPlaces: []string{"agent on a", "agent on b"},
			wantUpdate: "0 kept, 2 replaced, 2 started, 0 waiting",
		},
		"with maxSurge the old pod still has the host port": {
			nodes:      nodeList(nodeA.Running(old)),
			pods:       template(1, "max_surge: 1"),
			want:       reason.NoFit,
			wantReason: rules.HostPortTaken{Port: 9100},
			wantUpdate: "0 kept, 1 replaced, 0 started, 1 waiting",
		},
		"a node with a current pod needs no other": {
			nodes:      nodeList(nodeA.Running(agent.OwnedBy(workload, newTemplate)), nodeB),
			pods:       template(1, "max_unavailable: 1"),
			want:       reason.Fits,
			wantPlaces: []string{"agent on b"},
			wantUpdate: "1 kept, 0 replaced, 1 started, 0 waiting",
		},
		"one node has no room for the larger pod": {
			nodes:      nodeList(nodeA.Running(old), nodeB.Running(old, webPod.CPUs(15))),
			pods:       template(2, "max_unavailable: 1"),
			want:       reason.NoFit,
			wantPlaces: []string{"agent on a"},
			wantUpdate: "0 kept, 2 replaced, 1 started, 1 waiting",
		},
	})
}
