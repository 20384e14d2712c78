package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func mustRead(t *testing.T, text string) *headroomv1.PlacementRequest {
	t.Helper()
	request, _, err := Request([]byte(text), "f")
	if err == nil {
		err = Check(request)
	}
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func annotatedWith(annotation, text string) string {
	return strings.Replace(text, "name: w", "name: w, annotations: {"+annotation+"}", 1)
}

func TestPodRules(t *testing.T) {
	const claimSpec = "spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ki}}}"
	const claimRequest = `template {storage_class: "fast" access_modes: "ReadWriteOnce" bytes: 1024}`
	const ephemeral = "volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {" + claimSpec + "}}}]"
	for name, c := range map[string]struct{ text, want string }{
		"an affinity term with every field": {
			text: podWith(`affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone,
				labelSelector: {matchLabels: {app: db}, matchExpressions: [{key: tier, operator: NotIn, values: [a, b]}]},
				namespaces: [ml], namespaceSelector: {}, matchLabelKeys: [shard], mismatchLabelKeys: [tenant]}]}}`),
			want: `affinity {topology_key: "zone" label_selector: "app=db,tier notin (a,b)" namespaces: "ml" namespace_selector: ""
				match_label_keys: "shard" mismatch_label_keys: "tenant"}`,
		},
		"an empty selector differs from none": {
			text: podWith(`affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
				{topologyKey: a, labelSelector: {}}, {topologyKey: b}]}}`),
			want: `anti_affinity [{topology_key: "a" label_selector: ""}, {topology_key: "b"}]`,
		},
		"spread constraints": {
			text: podWith(`topologySpreadConstraints: [
				{topologyKey: zone, maxSkew: 2, minDomains: 3, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev],
					nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor},
				{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, nodeAffinityPolicy: Honor, nodeTaintsPolicy: Ignore}]`),
			want: `spread [{topology_key: "zone" max_skew: 2 min_domains: 3 label_selector: "" match_label_keys: "rev"
				ignore_node_affinity: true honor_taints: true}, {topology_key: "rack" max_skew: 1 schedule_anyway: true}]`,
		},
		"only volumes that some nodes cannot serve": {
			text: podWith("volumes: [{name: a, configMap: {name: m}}, {name: b, csi: {driver: d}}, {name: c, persistentVolumeClaim: {claimName: data}}]"),
			want: `volumes [{name: "b" driver: "d"}, {name: "c" claim_name: "data"}]`,
		},
		"an ephemeral volume": {text: podWith(ephemeral), want: `volumes {name: "scratch" ` + claimRequest + "}"},
		"an ephemeral volume of a created pod has a claim": {
			text: strings.Replace(podWith(ephemeral), "name: w", "name: w, uid: u", 1),
			want: `created: true volumes {name: "scratch" claim_name: "w-scratch" ` + claimRequest + "}",
		},
		"a claim template replaces a volume of its name": {
			text: object("apps/v1", "StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, "+claimSpec+"}], "+
				"template: {spec: {containers: [{name: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: other}}]}}"),
			want: `volumes {name: "data" kept_by_ordinal: true ` + claimRequest + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantRequest(t, mustRead(t, c.text), `pods {name: "w" needs_kubelet: true count: 1 `+appContainer+c.want+"}")
		})
	}
}

func TestExclusiveTopologyGivesEachGroupAGang(t *testing.T) {
	type gang struct {
		Members         []string
		Key, GroupLabel string
		AllNamespaces   bool
	}
	const jobKey, groupKey = "jobset.sigs.k8s.io/job-key", "leaderworkerset.sigs.k8s.io/group-key"
	for text, want := range map[string][]gang{
		annotatedWith(jobSetExclusive+": rack", jobSetOf(replicatedJobOf("a", 2, 2))): {
			{[]string{"w-a-0-0", "w-a-0-1"}, "rack", jobKey, true},
			{[]string{"w-a-1-0", "w-a-1-1"}, "rack", jobKey, true},
		},
		annotatedWith(leaderWorkerExclusive+": rack", leaderWorkers(2, "size: 2, workerTemplate: "+annotated("app"))): {
			{[]string{"w-0", "w-0-1"}, "rack", groupKey, false},
			{[]string{"w-1", "w-1-1"}, "rack", groupKey, false},
		},
	} {
		var got []gang
		for _, g := range mustRead(t, text).Gangs {
			got = append(got, gang{g.MemberNames, g.Exclusive.GetTopologyKey(), g.Exclusive.GetGroupLabel(), g.Exclusive.GetAllNamespaces()})
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestExclusiveTopologyByNodeSelectorIsNotEvaluated(t *testing.T) {
	g := mustRead(t, annotatedWith(jobSetExclusive+": rack, "+jobSetNodeSelector+": 'true'", jobSetOf(replicatedJobOf("a", 2, 1)))).Gangs[0]
	if g.Exclusive != nil || len(g.Workers.UnevaluatedHardRules) != 1 {
		t.Errorf("got %v", g)
	}
}

func TestObjectsBesideWorkloadsGetTheDefaultNamespace(t *testing.T) {
	const priority = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000000000}"
	reading, err := Read([]File{
		{"a", []byte(object("v1", "PersistentVolumeClaim", "resources: {requests: {storage: 1Gi}}"))},
		{"b", []byte(priority)},
		{"c", []byte(own("pods: [{containers: [{}]}], objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: web}}]"))},
	}, "ml", Fleet{})
	if err != nil || len(reading.Notes) > 0 {
		t.Fatal(reading.Notes, err)
	}
	var got []kubeobject.Key
	for _, encoded := range reading.Request.Objects {
		text, _ := protojson.Marshal(encoded)
		converted, err := KubeObject(text)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, kubeobject.KeyOf(converted))
	}
	want := []kubeobject.Key{
		{Kind: "PersistentVolumeClaim", Meta: kubeobject.Meta{Namespace: "ml", Name: "w"}},
		{Kind: "PriorityClass", Meta: kubeobject.Meta{Name: "high"}},
		{Kind: "ResourceQuota", Meta: kubeobject.Meta{Namespace: "web", Name: "q"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadRulesAndObjectsAreRefused(t *testing.T) {
	headroomPod := func(fields string) string { return own("pods: [{containers: [{}], " + fields + "}]") }
	for _, c := range []struct{ text, want string }{
		{headroomGang("exclusive: {groupLabel: g}"), "spec.gangs[0].exclusive.topologyKey: missing"},
		{headroomGang("exclusive: {topologyKey: rack}"), "spec.gangs[0].exclusive.groupLabel: missing"},
		{headroomGang("exclusive: {topologyKey: rack, groupLabel: 'a,b'}"), `exclusive.groupLabel: "a,b" is not valid`},
		{annotatedWith(jobSetExclusive+": a b", jobSetOf(replicatedJobOf("a", 1, 1))), `exclusive-topology: "a b" is not valid`},
		{annotatedWith(leaderWorkerExclusive+": a b", leaderWorkers(1, "workerTemplate: "+annotated("app"))), `exclusive-topology: "a b" is not valid`},
		{headroomPod("antiAffinity: [{labelSelector: a=b}]"), "spec.pods[0].antiAffinity[0].topologyKey: missing"},
		{headroomPod("spread: [{topologyKey: zone}]"), "spec.pods[0].spread[0].maxSkew: must be at least 1"},
		{headroomPod("volumes: [{name: v}]"), `"v" names no claim and no driver`},
		{headroomPod("update: {workload: web, strategy: Recreate}"), "is not KIND/NAME"},
		{podWith("volumes: [{name: v, ephemeral: {}}]"), "spec.volumes[0].ephemeral.volumeClaimTemplate: missing"},
		{podWith("") + "---\n" + object("v1", "ResourceQuota", "hard: {cpu: lots}"), "document 2 (ResourceQuota w): spec.hard.cpu"},
		{object("v1", "ResourceQuota", ""), "its first object is of kind ResourceQuota"},
	} {
		if _, _, err := Request([]byte(c.text), "f"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
