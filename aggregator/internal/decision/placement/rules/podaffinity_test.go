package rules

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

func TestPodAffinity(t *testing.T) {
	besideDB := plainPod.Joins("app=db", "zone")
	group := webPod.Joins("app=web", "zone")
	noDBHere := AffinityNotMet{Selector: "app=db", TopologyKey: "zone"}
	noDBAnywhere := AffinityNotMet{Selector: "app=db", TopologyKey: "zone", NoneAnywhere: true}
	noWebHere := AffinityNotMet{Selector: "app=web", TopologyKey: "zone"}
	dbOfTeam := inZoneA.Running(dbPod.Namespace("team"))
	inPaidNamespaces := plainPod.With(`affinity {label_selector: "app=db" topology_key: "zone" namespace_selector: "plan=paid"}`)
	checkRule(t, PodAffinity{}, map[string]ruleCase{
		"a selected pod is in the zone":          {node: inZoneA, others: nodeList(neighbour.Running(dbPod)), pod: besideDB, want: nil},
		"it is in another zone":                  {node: inZoneA, others: nodeList(inZoneB.Running(dbPod)), pod: besideDB, want: noDBHere},
		"there is none":                          {node: inZoneA.Running(webPod), pod: besideDB, want: noDBAnywhere},
		"a term looks only in its own namespace": {node: dbOfTeam, pod: besideDB, want: noDBAnywhere},
		"a term names the namespace": {
			node: dbOfTeam,
			pod:  plainPod.With(`affinity {label_selector: "app=db" topology_key: "zone" namespaces: "team"}`),
			want: nil,
		},
		"a term selects the namespace by its labels": {
			node:    dbOfTeam,
			objects: []string{"{kind: Namespace, metadata: {name: team, labels: {plan: paid}}}"},
			pod:     inPaidNamespaces,
			want:    nil,
		},
		"the namespace has other labels": {
			node:    dbOfTeam,
			objects: []string{"{kind: Namespace, metadata: {name: team, labels: {plan: free}}}"},
			pod:     inPaidNamespaces,
			want:    noDBAnywhere,
		},
		"the namespace's labels were not given": {
			node:      dbOfTeam,
			fromFiles: true,
			pod:       inPaidNamespaces,
			want:      DependsOnUncertainPod{Rule: "pod affinity", Pod: "team/db"},
		},
		"matchLabelKeys leaves out another version": {
			node: inZoneA.Running(dbPod.Label("version", "1")),
			pod:  plainPod.Label("version", "2").With(`affinity {label_selector: "app=db" topology_key: "zone" match_label_keys: "version"}`),
			want: AffinityNotMet{Selector: "app=db,version in (2)", TopologyKey: "zone", NoneAnywhere: true},
		},
		"one pod must match every term":            {node: inZoneA.Running(dbPod, webPod), pod: besideDB.Joins("app=web", "zone"), want: noDBAnywhere},
		"the first pod of a group may go anywhere": {node: inZoneA, pod: group, want: nil},
		"even the first pod needs the topology key": {
			node: plainNode,
			pod:  group,
			want: AffinityNotMet{Selector: "app=web", TopologyKey: "zone", NoneAnywhere: true},
		},
		"the second pod must join the first": {node: inZoneA, others: nodeList(inZoneB), pod: group, earlier: []string{"far"}, want: noWebHere},
		"the selected pod may be gone in time": {
			node: inZoneA.Running(dbPod.Terminating()),
			pod:  besideDB,
			want: DependsOnUncertainPod{Rule: "pod affinity", Pod: "default/db", Terminating: true},
		},
		"the kubelet ignores affinity": {node: inZoneA, pod: besideDB.With(`node_name: "n"`), want: nil},
	})
}

func TestFirstPodOfAGroupChoosesAmongTheDomains(t *testing.T) {
	cluster := &Cluster{Snapshot: scenario.Fleet(inZoneB, inZoneA, neighbour, scenario.Node("unlabelled")).Snapshot()}
	// The nodes are numbered by name: far, n, neighbour.
	want := []Choice{{Places: []index.Numbers{{0}, {1, 2}}, Doubt: FirstReplicaDecides{TopologyKey: "zone"}}}
	if diff := cmp.Diff(want, PreFilter(cluster, webPod.Joins("app=web", "zone").PodSet()).Choices()); diff != "" {
		t.Error(diff)
	}
}
