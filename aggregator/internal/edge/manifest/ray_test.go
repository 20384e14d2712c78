package manifest

import (
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

func rayClusterSpecOf(fields, groups string) string {
	return fields + "headGroupSpec: {rayStartParams: {}, template: " + appTemplate + "}, workerGroupSpecs: [" + groups + "]"
}

func rayClusterOf(fields, groups string) string {
	return object("ray.io/v1", "RayCluster", rayClusterSpecOf(fields, groups))
}

func TestRay(t *testing.T) {
	group := func(fields string) string { return "{groupName: g, " + fields + ", template: " + appTemplate + "}" }
	const autoscaling = "enableInTreeAutoscaling: true, "
	const waitForHead = "wait-gcs-ready cpu=200m/200m memory=256Mi/256Mi"
	const submitter = "ray-job-submitter cpu=500m/1 memory=200Mi/1Gi"
	cluster := "{" + rayClusterSpecOf("", group("replicas: 2")) + "}"
	runKindCases(t, map[string]kindCase{
		"each replica has numOfHosts pods": {
			file:       rayClusterOf("", group("replicas: 2, numOfHosts: 4")),
			want:       []string{"w-head x1", "w-g-worker x8"},
			containers: map[string][]string{"w-g-worker": {waitForHead, "app"}},
		},
		"replicas rise to the minimum": {file: rayClusterOf("", group("minReplicas: 3")), want: []string{"w-head x1", "w-g-worker x3"}},
		"replicas fall to the maximum": {file: rayClusterOf("", group("replicas: 9, maxReplicas: 2")), want: []string{"w-head x1", "w-g-worker x2"}},
		"a suspended group has no pod": {file: rayClusterOf("", group("replicas: 2, suspend: true")), want: []string{"w-head x1"}},
		"the autoscaler makes a range and a sidecar": {
			file:       rayClusterOf(autoscaling, group("replicas: 2, minReplicas: 1, maxReplicas: 5, numOfHosts: 2")),
			want:       []string{"w-head x1", "w-g-worker x4 (2 to 10 by 2)"},
			containers: map[string][]string{"w-head": {"app", "autoscaler cpu=500m/500m memory=512Mi/512Mi"}},
		},
		"a RayJob waits for all of its replicas": {
			file: object("ray.io/v1", "RayJob", "submissionMode: HTTPMode, rayClusterSpec: {"+rayClusterSpecOf(autoscaling, group("replicas: 2, maxReplicas: 5"))+"}"),
			want: []string{"gang: w-head x1 + w-g-worker x2 (2 to 5 by 1)"},
		},
		"labels ask Volcano for a tier": {
			file: withMetadata(rayClusterOf("", group("replicas: 2")),
				"labels: {volcano.sh/network-topology-mode: hard, volcano.sh/network-topology-highest-tier-allowed: '2'}"),
			want: []string{"gang: w-head x1 + w-g-worker x2 in tier-2"},
		},
		"a job has a submitter": {
			file:       object("ray.io/v1", "RayJob", "entrypoint: x, rayClusterSpec: "+cluster),
			want:       []string{"group w, min 0: w-head x1", "group w, min 0: w-submitter x1", "group w, min 0: w-g-worker x2"},
			containers: map[string][]string{"w-submitter": {submitter}},
		},
		"a submitter can be a sidecar": {
			file:       object("ray.io/v1", "RayJob", "submissionMode: SidecarMode, rayClusterSpec: "+cluster),
			want:       []string{"gang: w-head x1 + w-g-worker x2"},
			containers: map[string][]string{"w-head": {"app", submitter}},
		},
		"a job on a cluster that exists": {file: object("ray.io/v1", "RayJob", "clusterSelector: {a: b}"), want: []string{"w-submitter x1"}},
		"a service":                      {file: object("ray.io/v1", "RayService", "rayClusterConfig: "+cluster), want: []string{"w-head x1", "w-g-worker x2"}},
		"a misspelt count is a doubt": {
			file: rayClusterOf("", group("replica: 2")),
			want: []string{"w-head x1 ? the unknown field spec.workerGroupSpecs[0].replica"},
		},
		"a count as text": {
			file: rayClusterOf("", group("replicas: two")),
			err:  `f: document 1 (RayCluster w): spec.workerGroupSpecs[0].replicas: must be a whole number of 32 bits, not "two"`,
		},
		"too many hosts": {file: rayClusterOf("", group("replicas: 99999, numOfHosts: 99999")), err: "replicas: times numOfHosts is past the limit"},
		"no head":        {file: object("ray.io/v1", "RayCluster", autoscaling), err: "spec.headGroupSpec.template.spec.containers: needs at least one"},
	})
}

func TestARayServiceFindsItsRunningCluster(t *testing.T) {
	pod := func(name, cluster string) index.PodOnNode {
		return index.PodOnNode{Pod: &model.Pod{Name: name, Labels: map[string]string{rayClusterLabel: cluster}}}
	}
	pods := []index.PodOnNode{pod("default/a", "w-b7kq2"), pod("other/b", "w-zzzzz"), pod("default/c", "w-other")}
	service := object("ray.io/v1", "RayService", "rayClusterConfig: {"+rayClusterSpecOf("", "")+"}")
	reading, err := Read([]File{{"f", []byte(service)}}, "", Fleet{Pods: slices.Values(pods)})
	if err != nil {
		t.Fatal(err)
	}
	if selector := reading.Request.Pods[0].Update.Selector; !strings.HasPrefix(selector, "ray.io/cluster=w-b7kq2,") {
		t.Errorf("got the selector %q", selector)
	}
}

func TestRayClusterCanRecreateItsPods(t *testing.T) {
	request := readChecked(t, rayClusterOf("upgradeStrategy: {type: Recreate}, ", ""))
	if got := request.Pods[0].Update.Strategy; got != "Recreate" {
		t.Errorf("got the strategy %s", got)
	}
}

func TestRayGroupWithNoReplicasStopsItsRunningPods(t *testing.T) {
	worker := scenario.Pod("p")
	for key, value := range rayLabels("w", "worker", "g").known {
		worker = worker.Label(key, value)
	}
	fleet := FleetOf(scenario.Fleet(scenario.Node("n").Watched().Running(worker)).Snapshot())
	reading, err := Read([]File{{"f", []byte(rayClusterOf("", "{groupName: g, replicas: 0, template: "+appTemplate+"}"))}}, "", fleet)
	if err != nil || !reading.Request.Pods[0].Update.ScalesToZero {
		t.Errorf("got %v, %v", reading.Request, err)
	}
}
