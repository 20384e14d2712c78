package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestTakingAReplicaOutAgainRestoresEveryVerdict(t *testing.T) {
	fleet := scenario.Fleet(inZoneA, neighbour, inZoneB)
	scenario.AddObjects(fleet, scenario.LocalClass, scenario.LocalVolume("disk", "n", "10Gi"), scenario.LocalVolume("other", "far", "10Gi"))
	scenario.AddObjects(fleet, unboundClaim("storageClassName: local"))
	const yes, no = reason.Fits, reason.NoFit
	// Each list has the verdicts on the nodes far, n and neighbour. The replica goes to n.
	for name, c := range map[string]struct {
		pod           scenario.PodBuilder
		without, with []reason.Verdict
	}{
		"anti-affinity": {pod: webPod.Avoids("app=web", "zone"), without: []reason.Verdict{yes, yes, yes}, with: []reason.Verdict{yes, no, no}},
		"affinity":      {pod: webPod.Joins("app=web", "zone"), without: []reason.Verdict{yes, yes, yes}, with: []reason.Verdict{no, yes, yes}},
		"spread":        {pod: webPod.Spreads("app=web", "zone"), without: []reason.Verdict{yes, yes, yes}, with: []reason.Verdict{yes, no, no}},
		"own volume":    {pod: webPod.Ephemeral("own", "local", 1), without: []reason.Verdict{yes, yes, no}, with: []reason.Verdict{yes, no, no}},
		"shared volume": {pod: withData, without: []reason.Verdict{yes, yes, no}, with: []reason.Verdict{no, yes, no}},
	} {
		t.Run(name, func(t *testing.T) {
			filters := PreFilter(&Cluster{Snapshot: fleet.Snapshot()}, c.pod.PodSet())
			check := func(when string, want []reason.Verdict) {
				for node, verdict := range want {
					if got := filters.CountedAt(node).Verdict; got != verdict {
						t.Errorf("%s the replica, node %d: got the verdict %v, want %v", when, node, got, verdict)
					}
				}
			}
			check("before", c.without)
			replica := filters.Place(1)
			filters.Count(replica, 1)
			check("with", c.with)
			filters.Count(replica, -1)
			check("after", c.without)
		})
	}
}

func TestOrderMattersOnlyUnderTwoRulesThatSpanNodes(t *testing.T) {
	cluster := &Cluster{Snapshot: scenario.Fleet(inZoneA.Label("rack", "1"), neighbour.Label("rack", "2"), inZoneB.Label("rack", "2")).Snapshot()}
	byZone := webPod.Spreads("app=web", "zone")
	for name, c := range map[string]struct {
		pod             scenario.PodBuilder
		wantIndependent bool
	}{
		"no rule":                         {pod: webPod, wantIndependent: true},
		"zones, and one pod on each node": {pod: byZone.Avoids("app=web", corev1.LabelHostname), wantIndependent: true},
		"zones, and one pod in each rack": {pod: byZone.Avoids("app=web", "rack")},
	} {
		if _, got := PreFilter(cluster, c.pod.PodSet()).OrderIndependent(); got != c.wantIndependent {
			t.Errorf("%s: got %t, want %t", name, got, c.wantIndependent)
		}
	}
}
