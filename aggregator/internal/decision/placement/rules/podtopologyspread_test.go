package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestPodTopologySpread(t *testing.T) {
	spreadWith := func(fields string) scenario.PodBuilder {
		return webPod.With(`spread {topology_key: "zone" label_selector: "app=web" ` + fields + "}")
	}
	spread := webPod.Spreads("app=web", "zone")
	oneWeb := inZoneA.Running(webPod)
	emptyZone := nodeList(inZoneB)
	taintedZone := nodeList(inZoneB.Taint("repair", corev1.TaintEffectNoSchedule))
	const onlyZoneA = `node_selector {key: "zone" value: "a"}`
	oneAhead := SkewTooLarge{TopologyKey: "zone", MaxSkew: 1, Domain: "a", Pods: 1}
	checkRule(t, PodTopologySpread{}, map[string]ruleCase{
		"the zones are even":                      {node: oneWeb, others: nodeList(inZoneB.Running(webPod)), pod: spread, want: nil},
		"the zone is one pod ahead":               {node: oneWeb, others: emptyZone, pod: spread, want: oneAhead},
		"maxSkew allows two":                      {node: oneWeb, others: emptyZone, pod: spreadWith("max_skew: 2"), want: nil},
		"a pod that is not selected adds nothing": {node: oneWeb, others: emptyZone, pod: plainPod.Spreads("app=web", "zone"), want: nil},
		"an earlier replica counts":               {node: inZoneA, others: emptyZone, pod: spread, earlier: []string{"n"}, want: oneAhead},
		"an earlier replica evens the zones out":  {node: oneWeb, others: emptyZone, pod: spread, earlier: []string{"far"}, want: nil},
		"another namespace does not count":        {node: inZoneA.Running(webPod.Namespace("team")), others: emptyZone, pod: spread, want: nil},
		"a terminating pod does not count":        {node: inZoneA.Running(webPod.Terminating()), others: emptyZone, pod: spread, want: nil},
		"the node lacks the key":                  {node: plainNode, others: emptyZone, pod: spread, want: NoTopologyKey{Key: "zone"}},
		"a node without the key is no domain":     {node: oneWeb, others: nodeList(scenario.Node("bare")), pod: spread, want: nil},
		"with fewer zones than minDomains the minimum is 0": {
			node:   oneWeb,
			others: nodeList(inZoneB.Running(webPod)),
			pod:    spreadWith("max_skew: 1 min_domains: 3"),
			want:   SkewTooLarge{TopologyKey: "zone", MaxSkew: 1, MinDomains: 3, Domain: "a", Pods: 1},
		},
		"there are as many zones as minDomains": {
			node:   oneWeb,
			others: nodeList(inZoneB.Running(webPod)),
			pod:    spreadWith("max_skew: 1 min_domains: 2"),
			want:   nil,
		},
		"a zone that the node selector excludes does not count": {node: oneWeb, others: emptyZone, pod: spread.With(onlyZoneA), want: nil},
		"nodeAffinityPolicy Ignore counts that zone": {
			node:   oneWeb,
			others: emptyZone,
			pod:    spreadWith("max_skew: 1 ignore_node_affinity: true").With(onlyZoneA),
			want:   oneAhead,
		},
		"a tainted zone counts":                {node: oneWeb, others: taintedZone, pod: spread, want: oneAhead},
		"nodeTaintsPolicy Honor leaves it out": {node: oneWeb, others: taintedZone, pod: spreadWith("max_skew: 1 honor_taints: true"), want: nil},
		"matchLabelKeys leaves out another version": {
			node:   inZoneA.Running(webPod.Label("version", "1")),
			others: emptyZone,
			pod:    spreadWith(`max_skew: 1 match_label_keys: "version"`).Label("version", "2"),
			want:   nil,
		},
		"a node needs the keys of all constraints to count": {
			node:   oneWeb.Label("rack", "1"),
			others: emptyZone,
			pod:    spread.Spreads("app=web", "rack"),
			want:   nil,
		},
		"a node whose labels are unknown may be an empty zone": {
			node:   oneWeb,
			others: nodeList(scenario.Node("unknown").OnlyReported()),
			pod:    spread,
			want:   DependsOnUncertainPod{Rule: "topology spread"},
		},
		"ScheduleAnyway refuses nothing": {node: oneWeb, others: emptyZone, pod: spreadWith("max_skew: 1 schedule_anyway: true"), want: nil},
	})
}
