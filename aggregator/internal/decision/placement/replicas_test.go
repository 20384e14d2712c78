package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var threeNodes = nodeList(nodeA, nodeB, nodeC)

// zonalImmediateClass is the StorageClass "zonal", which makes each volume in either zone before a pod is scheduled.
var zonalImmediateClass = scenario.Manifest("StorageClass", "zonal",
	`provisioner: csi, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: ["1", "2"]}]}]`)

func TestEachReplicaSeesTheEarlierOnes(t *testing.T) {
	together := webPod.Joins("app=web", "zone").CPUs(10)
	withVolume := podList(webPod.Ephemeral("data", "zonal", 1))
	checkAdvice(t, map[string]adviceCase{
		"one on each node": {
			nodes:      threeNodes,
			pods:       podList(webPod.Count(3).Avoids("app=web", hostname)),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a", "web-1 on b", "web-2 on c"},
		},
		"more replicas than zones": {
			nodes:      threeNodes,
			pods:       podList(webPod.Count(3).Avoids("app=web", "zone")),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on a", "web-1 on c"},
		},
		"a spread constraint takes the zones in turn": {
			nodes:      threeNodes,
			pods:       podList(webPod.Count(4).Spreads("app=web", "zone")),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a", "web-1 on c", "web-2 on a", "web-3 on c"},
		},
		"a full zone holds the other back": {
			nodes:      nodeList(nodeA, nodeC.Running(dbPod.CPUs(16))),
			pods:       podList(webPod.Count(2).Spreads("app=web", "zone")),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on a"},
		},
		"the quota runs out": {
			nodes:      threeNodes,
			objects:    []string{scenario.Quota("pods: 1")},
			pods:       podList(webPod.Count(2)),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on a"},
			wantReason: rules.QuotaExceeded{Quota: "quota", Resource: "pods", Unit: "pods", Need: 1, Used: 1, Hard: 1},
		},
		"each takes a local volume": {
			nodes:      threeNodes,
			objects:    []string{scenario.LocalClass, scenario.LocalVolume("x", "b", "1Gi"), scenario.LocalVolume("y", "c", "1Gi")},
			pods:       podList(webPod.Count(3).Ephemeral("data", "local", 1)),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on b", "web-1 on c"},
		},
		"the first of a group may choose a zone that is too small": {
			nodes:      threeNodes,
			pods:       podList(together.Count(2)),
			want:       reason.MayFail,
			wantPlaces: []string{"web-0 on a", "web-1 on b"},
			wantReason: rules.FirstReplicaDecides{TopologyKey: "zone"},
		},
		"no zone takes the group": {nodes: threeNodes, pods: podList(together.Count(3)), want: reason.NoFit, wantPlaces: []string{"web-0 on a", "web-1 on b"}},
		"a pod waits for a later one that it must join": {
			nodes:      threeNodes,
			pods:       podList(webPod.Joins("app=db", hostname), dbPod.With(`node_selector {key: "zone" value: "2"}`)),
			want:       reason.Fits,
			wantPlaces: []string{"web on c", "db on c"},
		},
		"an earlier pod's anti-affinity repels a later one": {
			nodes:      threeNodes,
			pods:       podList(dbPod.Avoids("app=web", "zone"), webPod),
			want:       reason.Fits,
			wantPlaces: []string{"db on a", "web on c"},
		},
		"every zone that an Immediate volume may be made in has room": {
			nodes:      threeNodes,
			objects:    []string{zonalImmediateClass},
			pods:       withVolume,
			want:       reason.Fits,
			wantPlaces: []string{"web on a"},
		},
		"one zone that an Immediate volume may be made in is full": {
			nodes:      nodeList(nodeA, nodeC.Running(dbPod.CPUs(16))),
			objects:    []string{zonalImmediateClass},
			pods:       withVolume,
			want:       reason.MayFail,
			wantPlaces: []string{"web on a"},
			wantReason: rules.VolumeNotProvisionedYet{Claim: "data"},
		},
		"all Immediate volumes may be made in one zone, which the spread constraint does not allow": {
			nodes:      threeNodes,
			objects:    []string{zonalImmediateClass},
			pods:       podList(withVolume[0].Count(2).Spreads("app=web", "zone")),
			want:       reason.MayFail,
			wantPlaces: []string{"web-0 on a", "web-1 on c"},
			wantReason: rules.VolumeNotProvisionedYet{Claim: "data"},
		},
	})
}
