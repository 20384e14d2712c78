package rules

import (
	"testing"
)

func TestPodAntiAffinity(t *testing.T) {
	awayFromDB := plainPod.Avoids("app=db", "zone")
	byOwnTerm := AntiAffinityConflict{OwnTerm: true, TopologyKey: "zone", Domain: "a", Pod: "default/db"}
	dbThatAvoidsWeb := dbPod.Avoids("app=web", "zone")
	otherTenants := plainPod.Label("tenant", "x").With(`anti_affinity {label_selector: "tenant" topology_key: "zone" mismatch_label_keys: "tenant"}`)
	checkRule(t, PodAntiAffinity{}, map[string]ruleCase{
		"a selected pod is in the zone":          {node: inZoneA, others: nodeList(neighbour.Running(dbPod)), pod: awayFromDB, want: byOwnTerm},
		"it is in another zone":                  {node: inZoneA, others: nodeList(inZoneB.Running(dbPod)), pod: awayFromDB, want: nil},
		"it is in another namespace":             {node: inZoneA.Running(dbPod.Namespace("team")), pod: awayFromDB, want: nil},
		"a node without the key is in no domain": {node: plainNode.Running(dbPod), pod: awayFromDB, want: nil},
		"an empty namespace selector selects every namespace": {
			node: inZoneA.Running(dbPod.Namespace("team")),
			pod:  plainPod.With(`anti_affinity {label_selector: "app=db" topology_key: "zone" namespace_selector: ""}`),
			want: AntiAffinityConflict{OwnTerm: true, TopologyKey: "zone", Domain: "a", Pod: "team/db"},
		},
		"an empty selector selects every pod":    {node: inZoneA.Running(dbPod), pod: plainPod.Avoids("", "zone"), want: byOwnTerm},
		"a term without a selector selects none": {node: inZoneA.Running(dbPod), pod: plainPod.With(`anti_affinity {topology_key: "zone"}`), want: nil},
		"a preferred term refuses nothing": {
			node: inZoneA.Running(dbPod),
			pod:  plainPod.With(`anti_affinity {label_selector: "app=db" topology_key: "zone" weight: 100}`),
			want: nil,
		},
		"a running pod's term selects the new pod": {
			node:   inZoneA,
			others: nodeList(neighbour.Running(dbThatAvoidsWeb)),
			pod:    webPod,
			want:   AntiAffinityConflict{TopologyKey: "zone", Domain: "a", Pod: "default/db"},
		},
		"a running pod's term looks in that pod's namespace": {node: inZoneA.Running(dbThatAvoidsWeb.Namespace("team")), pod: webPod, want: nil},
		"a running pod's term selects a label that has yet to be generated": {
			node: inZoneA.Running(dbThatAvoidsWeb),
			pod:  plainPod.With(`unknown_labels: "app"`),
			want: DependsOnUncertainPod{Rule: "pod anti-affinity", Pod: "default/db"},
		},
		"mismatchLabelKeys repels another tenant":  {node: inZoneA.Running(dbPod.Label("tenant", "y")), pod: otherTenants, want: byOwnTerm},
		"mismatchLabelKeys allows the same tenant": {node: inZoneA.Running(dbPod.Label("tenant", "x")), pod: otherTenants, want: nil},
		"an earlier replica is in the zone": {
			node:    inZoneA,
			others:  nodeList(neighbour),
			pod:     dbPod.Avoids("app=db", "zone"),
			earlier: []string{"neighbour"},
			want:    byOwnTerm,
		},
		"the selected pod may be gone in time": {
			node: inZoneA.Running(dbPod.Terminating()),
			pod:  awayFromDB,
			want: DependsOnUncertainPod{Rule: "pod anti-affinity", Pod: "default/db", Terminating: true},
		},
		"the node's labels are unknown":     {node: plainNode.OnlyReported(), pod: awayFromDB, want: LabelUnknown{Key: "zone"}},
		"the kubelet ignores anti-affinity": {node: inZoneA.Running(dbPod), pod: awayFromDB.With(`node_name: "n"`), want: nil},
	})
}
