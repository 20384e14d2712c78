package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	template     = "template: {spec: {containers: [{name: app}]}}"
	appContainer = `containers {name: "app"}`
)

func object(apiVersion, kind, spec string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: w}\nspec: {" + spec + "}\n"
}

func podWith(spec string) string { return object("v1", "Pod", "containers: [{name: app}], "+spec) }

func podAsking(resources string) string {
	return object("v1", "Pod", "containers: [{name: app, resources: {"+resources+"}}]")
}

func own(spec string) string { return object("headroom.dev/v1", "PlacementRequest", spec) }

func wantRequest(t *testing.T, got *headroomv1.PlacementRequest, text string) {
	t.Helper()
	want := &headroomv1.PlacementRequest{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	// TestAntiAffinityOfOtherPods in package aggregator tests the labels, by the verdicts that they lead to.
	// TestUpdateStrategies tests the update.
	testedElsewhere := protocmp.IgnoreFields(&headroomv1.PodSpec{}, "labels", "unknown_labels", "update")
	if diff := cmp.Diff(want, got, protocmp.Transform(), testedElsewhere); diff != "" {
		t.Error(diff)
	}
}

func TestRequest(t *testing.T) {
	counted := func(count string) string {
		return `pods {name: "w" needs_kubelet: true count: ` + count + " " + appContainer + "}"
	}
	one := func(fields string) string { return `pods {name: "w" needs_kubelet: true count: 1 ` + fields + "}" }
	tolerates := func(effect string, keys ...string) (text string) {
		for _, key := range keys {
			text += `tolerations {key: "node.kubernetes.io/` + key + `" operator: "Exists" effect: "` + effect + `"}`
		}
		return text
	}
	for name, c := range map[string]struct {
		text, want string
		notes      []string
	}{
		"Deployment":         {text: object("apps/v1", "Deployment", "replicas: 3, "+template), want: counted("3")},
		"ReplicaSet":         {text: object("apps/v1", "ReplicaSet", template), want: counted("1")},
		"Job":                {text: object("batch/v1", "Job", "parallelism: 4, completions: 9, "+template), want: counted("4")},
		"Job near its end":   {text: object("batch/v1", "Job", "parallelism: 4, completions: 2, "+template), want: counted("2")},
		"Job one at a time":  {text: object("batch/v1", "Job", "completions: 9, "+template), want: counted("1")},
		"CronJob":            {text: object("batch/v1", "CronJob", "jobTemplate: {spec: {parallelism: 5, "+template+"}}"), want: counted("5")},
		"generated name":     {text: strings.Replace(podWith(""), "name: w", "generateName: w-", 1), want: counted("1")},
		"a newer pod status": {text: podWith("") + "status: {news: 1}", want: counted("1")},
		"StatefulSet": {
			text: object("apps/v1", "StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}}], "+template),
			want: one(appContainer + `volumes {name: "data" template {} kept_by_ordinal: true}`),
		},
		"DaemonSet": {
			text: object("apps/v1", "DaemonSet", "template: {spec: {hostNetwork: yes, containers: [{ports: [{containerPort: 53, protocol: UDP}]}]}}"),
			want: `pods {name: "w" needs_kubelet: true every_node: true containers {host_ports {port: 53 protocol: "UDP"}}` + tolerates("NoExecute", "not-ready", "unreachable") +
				tolerates("NoSchedule", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable", "network-unavailable") + "}",
		},
		"no replicas": {
			text: object("apps/v1", "Deployment", "replicas: 0, "+template), want: counted("1"),
			notes: []string{"f: document 1 (Deployment w): spec.replicas is 0; unless the workload has pods to stop, the advice is for one pod"},
		},
		"other kinds": {
			text: object("v1", "Service", "") + "---\n" + podWith("") + "---\n" + object("batch.example.com/v1", "Job", "") + "---\n" + podWith(""),
			want: counted("1") + counted("1") + `skipped_workloads: "Job w"`,
			notes: []string{
				"f: document 1 (Service w): skipped, since it is not a workload that Headroom reads",
				"f: document 3 (Job w): skipped, since it is not a workload that Headroom reads",
			},
		},
		"numbers": {
			text: podAsking("requests: {cpu: .5, memory: 1e9}, limits: {cpu: 2, memory: 1073741824, a.io/gpu: 2.0}"),
			want: one(`containers {name: "app" requests [{key: "cpu" value: "500m"}, {key: "memory" value: "1e9"}]
				limits [{key: "cpu" value: "2"}, {key: "memory" value: "1073741824"}, {key: "a.io/gpu" value: "2"}]}`),
		},
		"misspelt fields": {
			text: object("v1", "Pod", "containers: [{name: app, resources: {Limits: {cpu: 2}, cpu: 1}, resource: {}}]"),
			want: one(appContainer + `unevaluated_hard_rules: "the unknown field spec.containers[0].resource"`),
			notes: []string{
				"f: document 1 (Pod w): spec.containers[0].resource: unknown field, which the advice leaves out",
				"f: document 1 (Pod w): spec.containers[0].resources.Limits: unknown field, which the advice leaves out",
				"f: document 1 (Pod w): spec.containers[0].resources.cpu: unknown field, which the advice leaves out",
			},
		},
		"a class needs no limit": {
			text: podAsking("requests: {cpus: 2}"),
			want: one(`containers {name: "app" requests {key: "cpus" value: "2"}}`),
		},
		"scheduling rules": {
			text: podWith(`nodeName: n, nodeSelector: {a: b}, overhead: {cpu: 100m}, runtimeClassName: kata, resources: {limits: {cpu: 4}},
				resourceClaims: [{name: gpu, resourceClaimName: c}], tolerations: [{key: k, operator: Equal, value: v, effect: NoSchedule}],
				initContainers: [{name: i}, {name: s, restartPolicy: Always, ports: [{containerPort: 1}, {containerPort: 2, hostPort: 80, hostIP: "::1"}]}],
				volumes: [{name: tmp, emptyDir: {}}],
				affinity: {podAffinity: {}, nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
					{matchExpressions: [{key: r, operator: In, values: [x]}], matchFields: [{key: metadata.name, operator: NotIn, values: [m]}]}]}}}`),
			want: one(appContainer + `node_name: "n" node_selector {key: "a" value: "b"} overhead {key: "cpu" value: "100m"} limits {key: "cpu" value: "4"}
				claims {name: "gpu" resource_claim_name: "c"} tolerations {key: "k" operator: "Equal" value: "v" effect: "NoSchedule"}
				runtime_class: "kata"
				init_containers [{name: "i"}, {name: "s" sidecar: true host_ports {port: 80 ip: "::1"}}]
				node_affinity {match_expressions {key: "r" operator: "In" values: "x"} match_fields {key: "metadata.name" operator: "NotIn" values: "m"}}`),
		},
		"affinity that no node meets": {
			text: podWith("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}"),
			want: one(appContainer + "node_affinity {}"),
		},
		"evaluated and unevaluated rules": {
			text: podWith(`affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]},
				podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: k}}]},
				nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}},
				topologySpreadConstraints: [{maxSkew: 1, topologyKey: k, whenUnsatisfiable: DoNotSchedule}],
				volumes: [{name: v, persistentVolumeClaim: {claimName: c}}], schedulingGates: [{name: g}],
				runtimeClassName: kata, priorityClassName: high, schedulerName: yunikorn, os: {name: windows},
				securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies}, {name: net.core.somaxconn}]}`),
			want: one(appContainer + `unevaluated_hard_rules: "the rules of scheduler yunikorn"
				affinity {topology_key: "k"} anti_affinity {topology_key: "k" weight: 1} preferred_node_affinity {weight: 1 preference {}}
				spread {topology_key: "k" max_skew: 1} volumes {name: "v" claim_name: "c"} scheduling_gates: "g"
				runtime_class: "kata" priority_class: "high"
				unmodelled_features: ["the operating system windows", "sysctls that the kubelet may forbid (net.core.somaxconn)"]`),
		},
		"PlacementRequest": {
			text: own(`pods: [{count: 2, node_selector: {v: 1.10, gpu: true}, containers: [{limits: {cpu: 1.5}}]}],
				options: {strategy: least-numa, alignment: [ALIGNMENT_PCIE_ROOT, Single_Numa], maxAlternatives: 0}`),
			want: `pods {count: 2 node_selector [{key: "v" value: "1.10"}, {key: "gpu" value: "true"}] containers {limits {key: "cpu" value: "1.5"}}}
				options {strategy: STRATEGY_LEAST_NUMA alignment: [ALIGNMENT_PCIE_ROOT, ALIGNMENT_SINGLE_NUMA] max_alternatives: 0}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, notes, err := Request([]byte(c.text), "f")
			if err != nil {
				t.Fatal(err)
			}
			wantRequest(t, got, c.want)
			if diff := cmp.Diff(c.notes, notes); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRequestRefuses(t *testing.T) {
	const container = "f: document 1 (Pod w): spec.containers[0].resources."
	withOptions := own("pods: [{containers: [{}]}], options: {}")
	for name, c := range map[string]struct{ text, want string }{
		"unparsable":         {podAsking("limits: {memory: 4GB}"), container + `limits.memory: "4GB" is not a quantity`},
		"part of a page":     {podAsking("limits: {hugepages-2Mi: 3Mi}"), container + "limits.hugepages-2Mi: 3Mi is not a whole number of such pages"},
		"pod slots":          {podAsking("limits: {pods: 1}"), container + `limits: "pods" is no resource`},
		"a name twice":       {podWith("initContainers: [{name: app}]"), `f: document 1 (Pod w): spec.containers[0].name: "app" names an earlier`},
		"no such port":       {podWith("initContainers: [{ports: [{hostPort: 70000}]}]"), "f: document 1 (Pod w): spec.initContainers[0]: host port 70000"},
		"a unit alone":       {podAsking("limits: {memory: Gi}"), container + `limits.memory: "Gi" is not a quantity`},
		"no amount":          {podAsking("limits: {memory: }"), container + "limits.memory: has no amount"},
		"infinite":           {podAsking("limits: {cpu: .inf}"), container + `limits.cpu: ".inf" is not a quantity`},
		"negative":           {podAsking("requests: {cpu: -1}"), container + "requests.cpu: -1 is negative"},
		"above the limit":    {podAsking("requests: {cpu: 3}, limits: {cpu: 2}"), container + "requests.cpu: 3 is above its limit of 2"},
		"half a device":      {podAsking("limits: {a.io/gpu: 0.5}"), container + "limits.a.io/gpu: 500m is not a whole number"},
		"absurd exponent":    {podAsking("limits: {cpu: 1e-999999999}"), container + "limits.cpu: 1e-999999999 is out of range"},
		"overflow":           {podAsking("limits: {memory: 1000E}"), container + "limits.memory: 1000E is out of range"},
		"overflow of CPU":    {podAsking("limits: {cpu: 1E}"), container + "limits.cpu: 1E is out of range"},
		"exponent elsewhere": {podWith("volumes: [{emptyDir: {sizeLimit: 1e-999999999}}]"), "spec.volumes[0].emptyDir.sizeLimit"},
		"overhead":           {podWith("overhead: {cpu: -1}"), "spec.overhead.cpu: -1 is negative"},
		"pod-level":          {podWith("resources: {limits: {cpu: -1}}"), "spec.resources.limits.cpu: -1 is negative"},
		"deep in a CronJob": {
			object("batch/v1", "CronJob", "jobTemplate: {spec: {template: {spec: {containers: [{}], initContainers: [{}, {resources: {limits: {cpu: -1}}}]}}}}"),
			"(CronJob w): spec.jobTemplate.spec.template.spec.initContainers[1].resources.limits.cpu",
		},
		"negative replicas":   {object("apps/v1", "Deployment", "replicas: -1, "+template), "spec.replicas: -1 is negative"},
		"too many replicas":   {object("apps/v1", "Deployment", "replicas: 100001, "+template), "limit of 100,000 pods"},
		"replicas in words":   {object("apps/v1", "Deployment", "replicas: two, "+template), "spec.replicas: must be a whole number"},
		"no containers":       {object("v1", "Pod", "container: []"), "spec.containers: needs at least one container (spec.container is not a known field)"},
		"too many containers": {podWith("initContainers: [" + strings.Repeat("{},", 128) + "]"), "129 containers are past the limit of 128"},
		"endless containers":  {`{"kind":"Pod","spec":{"containers":[` + strings.Repeat("{},", maxListItems) + "{}]}}", "spec.containers: past the limit of 100,000 list items"},
		"mistaken version":    {object("v1", "Deployment", template), `apiVersion: must be apps/v1, not "v1"`},
		"empty":               {"# nothing\n", "f: holds no Pod, Deployment"},
		"no workload":         {object("v1", "Service", ""), `its first object is of kind Service in apiVersion "v1"`},
		"too large":           {podWith("") + strings.Repeat("\n", MaxRequestBytes), "limit of 8 MiB"},
		"own: unknown field":  {own("pods: [{containers: [{limit: {}}]}]"), "spec.pods[0].containers[0].limit: unknown field; the fields here are name, requests, limits"},
		"own: outside spec":   {withOptions + "options: {}", "(PlacementRequest w): options: unknown field"},
		"own: in metadata":    {strings.Replace(withOptions, "name:", "nam:", 1), "metadata.nam: unknown field"},
		"own: no spec":        {"apiVersion: headroom.dev/v1\nkind: PlacementRequest", "spec: missing"},
		"own: version":        {object("headroom.dev/v2", "PlacementRequest", ""), "apiVersion: must be headroom.dev/v1"},
		"own: enum":           {own("options: {strategy: tight}"), `spec.options.strategy: must be one of pack, spread, least-numa, least-fragmentation, not "tight"`},
		"own: count":          {own("pods: [{count: 1.5}]"), "spec.pods[0].count: must be a whole number"},
		"own: not a list":     {own("pods: {}"), "spec.pods: must be a list"},
		"own: both spellings": {own("pods: [{nodeName: a, node_name: b}]"), "spec.pods[0].node_name: repeats nodeName"},
		"own: no pods":        {own(""), "spec.pods: needs at least one pod"},
		"own: quantity":       {own("pods: [{containers: [{limits: {cpu: 1e999999999}}]}]"), "spec.pods[0].containers[0].limits.cpu: 1e999999999 is out of range"},
		"own: options twice":  {withOptions + "---\n" + withOptions, "document 2 (PlacementRequest w): spec.options: an earlier"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := Request([]byte(c.text), "f")
			wantBadInput(t, err, c.want)
		})
	}
}

func TestNotesAreBounded(t *testing.T) {
	_, notes, err := Request([]byte(strings.Repeat("kind: Service\n---\n", 60)+podWith("")), "f")
	if err != nil || len(notes) != maxNotes+1 || notes[maxNotes] != "f: and 10 more notes" {
		t.Errorf("got %q, %v", notes, err)
	}
}

func TestRequestJSON(t *testing.T) {
	const bare = `{"pods": [{"containers": [{"limits": {"cpu": 2}}]}], "options": {"strategy": "spread"}}`
	for _, body := range []string{bare, "\uFEFF" + bare, `{"apiVersion": "headroom.dev/v1", "kind": "PlacementRequest", "spec": ` + bare + "}"} {
		got, err := RequestJSON([]byte(body))
		if err != nil {
			t.Fatal(err)
		}
		wantRequest(t, got, `pods {containers {limits {key: "cpu" value: "2"}}} options {strategy: STRATEGY_SPREAD}`)
	}
	for body, want := range map[string]string{
		"":              "request body: empty",
		"[]":            "request body: must be a mapping, not a list",
		`{"pod": []}`:   "request body: pod: unknown field",
		`{"kind": {}}`:  "kind: must be PlacementRequest",
		podWith(""):     "with /manifest added",
		bare + bare:     "more than one document",
		`{"pods": [{}]`: "never closed",
		`{"pods": [{"containers": [{"requests": {"cpu": "-1"}}]}]}`: "request body: pods[0].containers[0].requests.cpu: -1 is negative",
	} {
		_, err := RequestJSON([]byte(body))
		wantBadInput(t, err, want)
	}
}
