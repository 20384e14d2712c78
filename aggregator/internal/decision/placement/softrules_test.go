package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const prefersZone2 = `preferred_node_affinity {weight: 1 preference {match_expressions {key: "zone" operator: "In" values: "2"}}}`

func TestSoftRulesRankAfterTrustAndBeforeTheStrategy(t *testing.T) {
	// The strategy Pack alone would choose the node a.
	busyA := nodeA.Running(dbPod.CPUs(8))
	onC := []string{"web on c"}
	checkAdvice(t, map[string]adviceCase{
		"preferred node affinity": {nodes: nodeList(busyA, nodeC), pods: podList(webPod.With(prefersZone2)), want: reason.Fits, wantPlaces: onC},
		"PreferNoSchedule":        {nodes: nodeList(busyA.Taint("spot", corev1.TaintEffectPreferNoSchedule), nodeC), pods: podList(webPod), want: reason.Fits, wantPlaces: onC},
		"a stale node comes last although it is preferred": {
			nodes:      nodeList(busyA, nodeC.Stale()),
			pods:       podList(webPod.With(prefersZone2)),
			want:       reason.Fits,
			wantPlaces: []string{"web on a"},
		},
		"the strategy breaks a tie": {
			nodes:      nodeList(nodeA, nodeB.Running(dbPod.CPUs(8))),
			pods:       podList(webPod.With(prefersZone2)),
			want:       reason.Fits,
			wantPlaces: []string{"web on b"},
		},
		"preferred anti-affinity gives way once every node has a replica": {
			nodes:      nodeList(busyA, nodeC),
			pods:       podList(webPod.Count(3).With(`anti_affinity {label_selector: "app=web" topology_key: "zone" weight: 1}`)),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a", "web-1 on c", "web-2 on a"},
		},
	})
}

func TestSmallPodsFillUsedRacks(t *testing.T) {
	inRack := func(name, rack string) scenario.NodeBuilder {
		return scenario.Node(name).Label("block", "x").Label("rack", rack)
	}
	besideAFullNode := func(filler scenario.PodBuilder) []scenario.NodeBuilder {
		return nodeList(inRack("a", "1"), inRack("b", "2"), inRack("c", "2").Running(filler.CPUs(16)))
	}
	checkAdvice(t, map[string]adviceCase{
		"a used rack comes before an empty one": {nodes: besideAFullNode(dbPod), pods: podList(webPod), want: reason.Fits, wantPlaces: []string{"web on b"}},
		"the strategy Spread ignores racks": {
			nodes:      besideAFullNode(dbPod),
			pods:       podList(webPod),
			strategy:   placement.Spread,
			want:       reason.Fits,
			wantPlaces: []string{"web on a"},
		},
		"a DaemonSet's pod does not make a rack used": {
			nodes:      besideAFullNode(dbPod.OwnedBy("DaemonSet/db", "")),
			pods:       podList(webPod),
			want:       reason.Fits,
			wantPlaces: []string{"web on a"},
		},
		"a replica follows the first into its rack": {
			nodes:      nodeList(inRack("a", "1"), inRack("b", "2"), inRack("c", "1")),
			pods:       podList(webPod.CPUs(16).Count(2)),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a", "web-1 on c"},
		},
	})
}
