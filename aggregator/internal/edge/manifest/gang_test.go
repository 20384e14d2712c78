package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	inGroup  = "labels: {sakkara.group.name: g}"
	ownPods  = "workers: {count: 4, containers: [{}]}"
	required = "required-topology: rack"
)

func headroomGang(fields string) string { return own("gangs: [{" + ownPods + ", " + fields + "}]") }

func sakkaraGroup(size, constraints string) string {
	return configMap("sakkara.group", "name", "g", "size", size, "constraints", constraints)
}

// memberPod has one container, whose name sets its shape.
func memberPod(name, container, metadata string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {containers: [{name: %s}]}}\n---\n", name, metadata, container)
}

func labelled(name, labels string) string {
	return memberPod(name, "app", "labels: {sakkara.group.name: g, "+strings.ReplaceAll(labels, "*", "sakkara.group.")+"}")
}

func annotated(container string, podSet ...string) string {
	var annotations string
	for _, one := range podSet {
		annotations += "kueue.x-k8s.io/podset-" + one + ", "
	}
	return "{metadata: {annotations: {" + annotations + "}}, spec: {containers: [{name: " + container + "}]}}"
}

func jobOf(pods int, podSet ...string) string {
	return object("batch/v1", "Job", fmt.Sprintf("parallelism: %d, template: %s", pods, annotated("app", podSet...)))
}

func replicatedJobOf(name string, replicas, pods int, podSet ...string) string {
	return fmt.Sprintf("{name: %s, replicas: %d, template: {spec: {parallelism: %d, template: %s}}}", name, replicas, pods, annotated("app", podSet...))
}

func jobSetOf(jobs ...string) string {
	return object("jobset.x-k8s.io/v1alpha2", "JobSet", "network: {subdomain: s}, replicatedJobs: ["+strings.Join(jobs, ", ")+"]")
}

func leaderWorkers(replicas int, template string) string {
	return object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", fmt.Sprintf("replicas: %d, leaderWorkerTemplate: {restartPolicy: None, %s}", replicas, template))
}

func TestGangs(t *testing.T) {
	pods := func(field, name string, count int, container string) string {
		return fmt.Sprintf(` %s {name: %q count: %d needs_kubelet: true containers {name: %q}} `, field, name, count, container)
	}
	gang := func(name string, count int, fields string) string {
		return `gangs {name: "` + name + `"` + pods("workers", name, count, "app") + fields + "}"
	}
	replica := func(i string) string {
		return `gangs {name: "w-` + i + `" required_level: "rack"` + pods("workers", "w", 2, "app") + pods("leader", "w", 1, "head") +
			strings.ReplaceAll(`member_names: ["w-i", "w-i-1", "w-i-2"]}`, "-i", "-"+i)
	}
	const podGroup = "labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: {kueue.x-k8s.io/pod-group-total-count: '3', kueue.x-k8s.io/podset-" + required + "}"
	for name, c := range map[string]struct {
		text, want string
		notes      []string
	}{
		"own, though nothing can meet it": {
			text: headroomGang(`leader: {containers: [{}]}, maxLatency: 1ns, minBandwidth: 9Tbps, slices: [{level: rack, size: 2}], running: [{rank: 4, node: a}],
				constraints: [{level: rack, type: spread, hard: true, partitions: 9, min: 7, factor: 3}]`),
			want: `gangs {workers {count: 4 containers {}} leader {containers {}} max_latency: "1ns" min_bandwidth: "9Tbps" slices {level: "rack" size: 2}
				running {rank: 4 node: "a"} constraints {level: "rack" type: DISTRIBUTION_SPREAD hard: true partitions: 9 min: 7 factor: 3}}`,
		},
		"Sakkara": {
			text: memberPod("g-0", "app", inGroup) + memberPod("other", "app", "") + memberPod("a-master", "app", inGroup) +
				sakkaraGroup("4", `{"rack": {"type": "spread", "partitions": 2}, "node": {"min": 1, "max": "2", "factor": 1, "hard": false}}`),
			want: pods("pods", "other", 1, "app") + gang("g", 4, `member_names: ["a-master", "g-0", "g-1", "g-2"]
				constraints [{level: "node" min: 1 max: 2 factor: 1}, {level: "rack" type: DISTRIBUTION_SPREAD partitions: 2}]`),
		},
		"Sakkara, hard": {
			text:  sakkaraGroup("1", `{"rack": {"type": "pack", "hard": true, "factor": 2}}`) + memberPod("a", "app", inGroup),
			want:  gang("g", 1, `member_names: "a" constraints {level: "rack" type: DISTRIBUTION_PACK hard: true}`),
			notes: []string{"f: document 1 (ConfigMap w): data.constraints.rack.hard: switches off partitions, min, max and factor, as it does in Sakkara"},
		},
		"Sakkara, one unlike": {
			text: sakkaraGroup("3", "") + memberPod("a", "app", inGroup) + memberPod("b", "app", inGroup) + memberPod("c", "head", inGroup),
			want: gang("g", 2, pods("leader", "c", 1, "head")+`member_names: ["c", "a", "b"]`),
		},
		"Sakkara, a master and one worker": {
			text: sakkaraGroup("3", "") + memberPod("a", "app", inGroup) + memberPod("master", "head", inGroup),
			want: gang("g", 2, pods("leader", "master", 1, "head")+`member_names: ["master", "a", "g-0"]`),
		},
		"Sakkara, a workload": {
			text: sakkaraGroup("2", "") + object("batch/v1", "Job", "parallelism: 2, template: {metadata: {"+inGroup+"}, spec: {containers: [{name: app}]}}"),
			want: gang("g", 2, `member_names: ["w-0", "w-1"]`),
		},
		"Sakkara, labels alone": {
			text: labelled("a", "") + labelled("b", "*size: '3', *constraint.type.rack: spread, *constraint.max.rack: '2'"),
			want: gang("g", 3, `member_names: ["a", "b", "g-0"] constraints {level: "rack" type: DISTRIBUTION_SPREAD max: 2}`),
		},
		"Sakkara, both forms": {
			text: sakkaraGroup("1", "") + labelled("a", "*size: '3'"), want: gang("g", 1, `member_names: "a"`),
			notes: []string{"f: document 2 (Pod a): the group's ConfigMap gives its size and constraints, so the labels that do are left out"},
		},
		"Sakkara, a name alone": {
			text: strings.Replace(jobOf(1), "name: w", "name: w, "+inGroup, 1), want: gang("g", 1, `member_names: "w-0"`),
			notes: []string{`f: document 1 (Job w): this file has no ConfigMap for group "g"; the gang is the pods given, without constraints`},
		},
		"required":          {text: jobOf(4, required), want: gang("w", 4, `required_level: "rack"`)},
		"unconstrained":     {text: jobOf(4, "unconstrained-topology: 'true'"), want: gang("w", 4, "")},
		"not unconstrained": {text: jobOf(4, "unconstrained-topology: 'false'"), want: pods("pods", "w", 4, "app")},
		"preferred, in slices": {
			text: jobOf(4, "preferred-topology: block", "slice-required-topology: rack", "slice-size: '2'"),
			want: gang("w", 4, `preferred_level: "block" slices {level: "rack" size: 2}`),
		},
		"nested slices": {
			text: jobOf(8, `slice-required-topology-constraints: '[{"topology": "block", "size": 4}, {"topology": "rack", "size": 2}]'`),
			want: gang("w", 8, `slices [{level: "block" size: 4}, {level: "rack" size: 2}]`),
		},
		"annotations without effect": {
			text: strings.Replace(jobOf(4, "require-topology: rack"), "name: w", "name: w, annotations: {kueue.x-k8s.io/podset-"+required+"}", 1),
			want: pods("pods", "w", 4, "app"),
			notes: []string{
				"f: document 1 (Job w): spec.template.metadata.annotations.kueue.x-k8s.io/podset-require-topology: unknown annotation, which the advice leaves out",
				"f: document 1 (Job w): metadata.annotations.kueue.x-k8s.io/podset-required-topology: has no effect here; it belongs in spec.template.metadata.annotations",
			},
		},
		"a pod group": {
			text: memberPod("a", "app", podGroup) + memberPod("b", "app", podGroup),
			want: gang("g", 3, `required_level: "rack" member_names: ["a", "b", "g-0"]`),
		},
		"one name in two namespaces": {
			text: jobOf(1, required) + "---\n" + strings.Replace(jobOf(1, required), "name: w", "name: w, namespace: ns", 1),
			want: gang("w", 1, `required_level: "rack"`) +
				`gangs {name: "ns/w" required_level: "rack" workers {name: "w" namespace: "ns" count: 1 needs_kubelet: true ` + appContainer + "}}",
		},
		"JobSet": {
			text:  jobSetOf(replicatedJobOf("a", 1, 2), replicatedJobOf("off", 0, 2), replicatedJobOf("b", 2, 2, "slice-required-topology: rack")),
			want:  gang("w-a", 2, `member_names: ["w-a-0-0", "w-a-0-1"]`) + gang("w-b", 4, `slices {level: "rack" size: 2} member_names: ["w-b-0-0", "w-b-0-1", "w-b-1-0", "w-b-1-1"]`),
			notes: []string{"f: document 1 (JobSet w): spec.replicatedJobs[1].replicas is 0; the advice leaves this job out"},
		},
		"JobSet with a leader": {
			text: jobSetOf(replicatedJobOf("a", 2, 2, required, "group-name: g"), replicatedJobOf("b", 1, 1, required, "group-name: g")),
			want: gang("w-a", 4, `required_level: "rack" member_names: ["w-b-0-0", "w-a-0-0", "w-a-0-1", "w-a-1-0", "w-a-1-1"]`+pods("leader", "w-b", 1, "app")),
		},
		"JobSet, exclusive and misspelt": {
			text: strings.NewReplacer("name: w", "name: w, annotations: {"+jobSetExclusive+": rack}", "replicas", "replica").Replace(jobSetOf(replicatedJobOf("a", 2, 1))),
			want: `gangs {name: "w-a-0" member_names: "w-a-0-0" workers {name: "w-a" count: 1 needs_kubelet: true ` + appContainer +
				`unevaluated_hard_rules: "the unknown field spec.replicatedJobs[0].replica"} ` +
				`exclusive {topology_key: "rack" group_label: "jobset.sigs.k8s.io/job-key" all_namespaces: true}}`,
			notes: []string{"f: document 1 (JobSet w): spec.replicatedJobs[0].replica: unknown field, which the advice leaves out"},
		},
		"LeaderWorkerSet": {
			text: leaderWorkers(2, "size: 3, leaderTemplate: "+annotated("head", required, "group-name: g")+", workerTemplate: "+annotated("app", required, "group-name: g")),
			want: replica("0") + replica("1"),
		},
		"LeaderWorkerSet, only workers annotated": {
			text: leaderWorkers(1, "size: 3, leaderTemplate: "+annotated("head")+", workerTemplate: "+annotated("app", required)), want: replica("0"),
			notes: []string{"f: document 1 (LeaderWorkerSet w): spec.leaderWorkerTemplate.leaderTemplate.metadata.annotations: the leader is placed with its workers, by their annotations"},
		},
		"LeaderWorkerSet of one shape": {
			text: leaderWorkers(1, "size: 2, workerTemplate: "+annotated("app")),
			want: `gangs {name: "w-0" member_names: ["w-0", "w-0-1"]` + pods("workers", "w", 2, "app") + "}",
		},
		"PodGroup": {
			text: object("scheduling.k8s.io/v1alpha2", "PodGroup", "schedulingPolicy: {gang: {minCount: 2}}, schedulingConstraints: {topology: [{key: rack}]}") + "---\n" +
				object("batch/v1", "Job", "parallelism: 2, template: {spec: {schedulingGroup: {podGroupName: w}, containers: [{name: app}]}}"),
			want: gang("w", 2, `required_level: "rack" member_names: ["w-0", "w-1"]`),
		},
		"PodGroup of the coscheduling plugin": {
			text: object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "minMember: 3") + "---\n" + memberPod("w", "app", "labels: {scheduling.x-k8s.io/pod-group: w}"),
			want: gang("w", 3, `member_names: ["w", "w-0", "w-1"]`),
		},
		"LeaderWorkerSet of leaders": {
			text: leaderWorkers(1, "leaderTemplate: "+annotated("head")+", workerTemplate: "+annotated("app")),
			want: `gangs {name: "w-0" member_names: "w-0"` + pods("workers", "w", 1, "head") + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, notes, err := Request([]byte(c.text), "f")
			if err != nil {
				t.Fatal(err)
			}
			wantRequest(t, got, c.want)
			if diff, err := cmp.Diff(c.notes, notes), Check(got); diff != "" || err != nil {
				t.Error(diff, err)
			}
		})
	}
}

func TestGangsRefused(t *testing.T) {
	pod := memberPod("a", "app", inGroup)
	constrained := func(settings string) string { return headroomGang("constraints: [{level: rack, " + settings + "}]") }
	rack := func(settings string) string { return sakkaraGroup("2", `{"rack": {`+settings+`}}`) + pod }
	nested := func(list string) string { return jobOf(12, "slice-required-topology-constraints: '"+list+"'") }
	grouped := func(name string, pods int, podSet ...string) string {
		return strings.Replace(jobOf(pods, append(podSet, "group-name: g")...), "name: w", "name: "+name, 1) + "---\n"
	}
	worker := "workerTemplate: " + annotated("app", required, "group-name: g")
	for name, c := range map[string]struct{ text, want string }{
		"PodGroup alone":      {object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "minMember: 3"), "does not say what its pods ask for"},
		"PodGroup of none":    {object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "minMember: 0"), "spec.minMember: must be at least 1"},
		"no workers":          {own("gangs: [{}]"), "spec.gangs[0].workers: missing"},
		"bad workers":         {own("gangs: [{workers: {}}]"), "spec.gangs[0].workers.containers: needs at least one"},
		"bad leader":          {headroomGang("leader: {containers: [{limits: {cpu: -1}}]}"), "spec.gangs[0].leader.containers[0].limits.cpu: -1 is negative"},
		"two leaders":         {headroomGang("leader: {count: 2, containers: [{}]}"), "leader.count: a gang has one leader, not 2"},
		"every node":          {own("gangs: [{workers: {everyNode: true}}]"), "workers.everyNode: a gang needs a count"},
		"too many":            {own("gangs: [{workers: {count: 100000, containers: [{}]}, leader: {containers: [{}]}}]"), "workers.count: past the limit of 100,000 pods"},
		"min above max":       {constrained("min: 3, max: 2"), "spec.gangs[0].constraints[0].min: 3 is above the max of 2"},
		"factor":              {constrained("factor: 0"), "constraints[0].factor: must be at least 1, not 0"},
		"partitions":          {constrained("partitions: -1"), "constraints[0].partitions: must be at least 1"},
		"min":                 {constrained("min: 0"), "constraints[0].min: must be at least 1"},
		"max":                 {constrained("max: 0"), "constraints[0].max: must be at least 1"},
		"no level":            {headroomGang("constraints: [{}]"), "constraints[0].level: missing"},
		"level twice":         {headroomGang("constraints: [{level: node}, {level: kubernetes.io/hostname}]"), "constraints[1].level: an earlier entry"},
		"empty slice":         {headroomGang("slices: [{level: rack}]"), "slices[0].size: must be at least 1"},
		"uneven slice":        {headroomGang("slices: [{level: rack, size: 3}]"), "slices[0].size: 3 does not divide the 4 workers"},
		"sliced twice":        {headroomGang("slices: [{level: rack, size: 2}, {level: rack, size: 1}]"), "slices[1].level: an earlier entry"},
		"latency":             {headroomGang("maxLatency: 5"), `spec.gangs[0].maxLatency: "5" is not a time`},
		"bandwidth":           {headroomGang("minBandwidth: fast"), `spec.gangs[0].minBandwidth: "fast" is not a rate`},
		"rank too high":       {headroomGang("running: [{rank: 4, node: a}]"), "running[0].rank: 4 is not between 0 and 3"},
		"rank twice":          {headroomGang("running: [{node: a}, {node: b}]"), "running[1].rank: an earlier member has rank 0"},
		"running nowhere":     {headroomGang("running: [{}]"), "running[0].node: missing"},
		"few names":           {headroomGang("memberNames: [a]"), "memberNames: has 1 names for 4 pods"},
		"member name twice":   {headroomGang("memberNames: [a, b, c, a]"), `memberNames[3]: "a" is empty or repeated`},
		"gang name twice":     {own("gangs: [{" + ownPods + "}, {" + ownPods + "}]"), `spec.gangs[1].name: "pod" names an earlier gang`},
		"name in two objects": {headroomGang("name: w") + "---\n" + jobOf(1, required), `document 2 (Job w): "w" names an earlier gang`},

		"Sakkara: type":          {rack(`"type": "Spread"`), `(ConfigMap w): data.constraints.rack.type: must be pack or spread, not "Spread"`},
		"Sakkara: setting":       {rack(`"partition": 2`), "data.constraints.rack.partition: unknown field"},
		"Sakkara: factor":        {rack(`"factor": 0, "hard": true`), "data.constraints.rack.factor: must be a whole number from 1"},
		"Sakkara: range":         {rack(`"min": 3, "max": 2`), "data.constraints.rack.min: 3 is above the max of 2"},
		"Sakkara: hard":          {rack(`"hard": "very"`), "data.constraints.rack.hard: must be true or false"},
		"Sakkara: level twice":   {rack(`}, "rack": {`), "data.constraints.rack: this key is repeated"},
		"Sakkara: no size":       {sakkaraGroup("", "") + pod, "data.size: missing"},
		"Sakkara: too large":     {sakkaraGroup("100001", "") + pod, "data.size: past the limit of 100,000 pods"},
		"Sakkara: too small":     {sakkaraGroup("1", "") + pod + memberPod("b", "app", inGroup), "data.size: is 1, but this file has 2 pods"},
		"Sakkara: no pods":       {sakkaraGroup("1", "") + memberPod("a", "app", "namespace: ns, "+inGroup), "(ConfigMap w): no pod or workload of its namespace"},
		"Sakkara: defined twice": {sakkaraGroup("1", "") + sakkaraGroup("1", ""), "document 2 (ConfigMap w): data.name: an earlier ConfigMap"},
		"Sakkara: pod twice":     {pod + pod, "document 2 (Pod a): metadata.name: an earlier pod"},
		"Sakkara: unlike":        {pod + memberPod("b", "b", inGroup) + memberPod("c", "c", inGroup), "(Pod b): its pods differ from those of a"},
		"Sakkara: labels differ": {labelled("a", "*size: '2'") + labelled("b", "*size: '3'"), `(Pod b): metadata.labels: give group "g" another size`},
		"Sakkara: label":         {pod + labelled("b", "*constraint.type.rack: wide"), "(Pod b): metadata.labels.sakkara.group.constraint.type.rack: must be pack or spread"},
		"Sakkara: no level":      {labelled("a", "*constraint.type: pack"), "constraint.type: must end in a setting and a level"},
		"Sakkara: DaemonSet":     {object("apps/v1", "DaemonSet", "template: {metadata: {"+inGroup+"}, spec: {containers: [{}]}}"), "a DaemonSet has no count"},

		"Kueue: two levels":    {jobOf(1, required, "preferred-topology: block"), "spec.template.metadata.annotations: Kueue takes only one"},
		"Kueue: empty":         {jobOf(1, "required-topology: ''"), "podset-required-topology: is empty"},
		"Kueue: unconstrained": {jobOf(1, "unconstrained-topology: maybe"), "podset-unconstrained-topology: must be true or false"},
		"Kueue: no size":       {jobOf(4, "slice-required-topology: rack"), "podset-slice-size: missing"},
		"Kueue: no level":      {jobOf(4, "slice-size: '2'"), "podset-slice-required-topology: missing"},
		"Kueue: uneven":        {jobOf(4, "slice-required-topology: rack", "slice-size: '3'"), "podset-slice-size: 3 does not divide the 4 workers"},
		"Kueue: both forms":    {jobOf(4, "slice-size: '2'", "slice-required-topology-constraints: '[]'"), "cannot stand beside"},
		"Kueue: nested":        {nested("rack=2"), "topology-constraints: must be a JSON list"},
		"Kueue: nested level":  {nested(`[{"size": 2}]`), "topology-constraints[0].topology: missing"},
		"Kueue: nested sizes":  {nested(`[{"topology": "a", "size": 6}, {"topology": "b", "size": 4}]`), "[1].size: 4 does not divide the 6 workers of the slice before it"},
		"Kueue: DaemonSet":     {object("apps/v1", "DaemonSet", "template: "+annotated("app", required)), "a DaemonSet has no count"},
		"Kueue: group levels":  {grouped("a", 1, required) + grouped("b", 2), "(Job b): spec.template.metadata.annotations: must give the same required"},
		"Kueue: group slices": {
			grouped("a", 2, "slice-required-topology: rack", "slice-size: '2'") + grouped("b", 2, "slice-required-topology: rack", "slice-size: '1'"), "must give the same slices",
		},
		"Kueue: uneven group": {grouped("a", 1) + grouped("b", 2, "slice-required-topology: rack", "slice-size: '2'"), "2 does not divide the 3 workers"},

		"JobSet: empty":     {jobSetOf(), "spec.replicatedJobs: needs at least one job"},
		"JobSet: version":   {object("v1", "JobSet", ""), "apiVersion: must be jobset.x-k8s.io/v1alpha2"},
		"JobSet: no name":   {jobSetOf("{}"), "spec.replicatedJobs[0].name: missing"},
		"JobSet: no pods":   {jobSetOf("{name: a}"), "spec.replicatedJobs[0].template.spec.template.spec.containers: needs"},
		"JobSet: negative":  {jobSetOf(replicatedJobOf("a", -1, 1)), "spec.replicatedJobs[0].replicas: -1 is negative"},
		"JobSet: too many":  {jobSetOf(replicatedJobOf("a", 65536, 65536)), "replicas: past the limit of 100,000 pods"},
		"JobSet: no leader": {jobSetOf(replicatedJobOf("a", 1, 2, "group-name: g"), replicatedJobOf("b", 1, 2, "group-name: g")), "a group is two jobs, of which one has a single pod"},
		"JobSet: levels":    {jobSetOf(replicatedJobOf("a", 1, 1, "group-name: g"), replicatedJobOf("b", 1, 2, "group-name: g", required)), "must give the same required"},

		"LeaderWorkerSet: size":     {leaderWorkers(1, "size: 0"), "spec.leaderWorkerTemplate.size: must be at least 1"},
		"LeaderWorkerSet: no pods":  {leaderWorkers(1, "size: 2"), "spec.leaderWorkerTemplate.workerTemplate.spec.containers: needs"},
		"LeaderWorkerSet: too many": {leaderWorkers(65536, "size: 65536, "+worker), "spec.replicas: past the limit of 100,000 pods"},
		"LeaderWorkerSet: levels":   {leaderWorkers(1, "size: 2, leaderTemplate: "+annotated("head", "group-name: g")+", "+worker), "leaderTemplate.metadata.annotations: must give the same"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := Request([]byte(c.text), "f")
			wantBadInput(t, err, c.want)
		})
	}
}

func TestGangsInJSONAndMessages(t *testing.T) {
	const bare = `{"gangs": [{"workers": {"containers": [{}]}, "constraints": [{"level": "rack"}]}]}`
	var got *headroomv1.PlacementRequest
	for _, body := range []string{bare, `{"apiVersion": "headroom.dev/v1", "kind": "PlacementRequest", "spec": ` + bare + "}"} {
		var err error
		got, err = RequestJSON([]byte(body))
		if err != nil {
			t.Fatal(err)
		}
		wantRequest(t, got, `gangs {workers {containers {}} constraints {level: "rack"}}`)
	}
	got.Gangs[0].Constraints[0].Type = 7
	wantBadInput(t, Check(got), "request: gangs[0].constraints[0].type: must be pack or spread, not 7")
}
