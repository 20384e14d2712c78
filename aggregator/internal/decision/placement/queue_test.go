package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// queueSetup is the LocalQueue "team", whose ClusterQueue has the flavors a and b. Each flavor is the node of its name.
type queueSetup struct {
	cpusInA, cpusInB int
	topologyAware    bool
	// queueFields has more fields of the ClusterQueue's spec, and usedInA is what its status has reserved.
	queueFields string
	usedInA     int
	// nodes has two empty nodes of 16 CPUs, if it is left out.
	nodes []scenario.NodeBuilder
}

func poolNode(name string) scenario.NodeBuilder {
	return scenario.Node(name).Watched().Label("pool", name).Taint("pool", corev1.TaintEffectNoSchedule)
}

func (s queueSetup) fleet() *cache.Cache {
	if s.nodes == nil {
		s.nodes = nodeList(poolNode("a"), poolNode("b"))
	}
	fleet := scenario.Fleet(s.nodes...)
	const topology = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: pools}, spec: {levels: [{nodeLabel: pool}]}}"
	fleet.Define(must(manifest.Definitions([]byte(topology), "test"))...)
	for _, name := range []string{"a", "b"} {
		spec := "nodeLabels: {pool: " + name + "}, tolerations: [{key: pool, operator: Exists}]"
		if s.topologyAware {
			spec += ", topologyName: pools"
		}
		scenario.AddObjects(fleet, scenario.Manifest("ResourceFlavor", name, "spec: {"+spec+"}"))
	}
	const queue = `spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, memory], flavors: [
  {name: a, resources: [{name: cpu, nominalQuota: %d}, {name: memory, nominalQuota: 1Ti}]},
  {name: b, resources: [{name: cpu, nominalQuota: %d}, {name: memory, nominalQuota: 1Ti}]}]}], %s},
  status: {flavorsReservation: [{name: a, resources: [{name: cpu, total: %d}]}]}`
	scenario.AddObjects(fleet,
		scenario.Manifest("LocalQueue", "team", "spec: {clusterQueue: main}"),
		scenario.Manifest("ClusterQueue", "main", fmt.Sprintf(queue, s.cpusInA, s.cpusInB, s.queueFields, s.usedInA)),
	)
	return fleet
}

func queuedPods(count, cpus int, queueFields string) string {
	const format = `name: "p" count: %d needs_kubelet: true queue: {name: "team" workload: "Kind/p" %s}
  containers: {name: "c" limits: {key: "cpu" value: "%d"} limits: {key: "memory" value: "1Gi"}}`
	return fmt.Sprintf(format, count, queueFields, cpus)
}

func queuedJob(count, cpus int) string { return "pods {" + queuedPods(count, cpus, "") + "}" }

func queuedReplicas(count, cpus int, fields string) string {
	return "pods {" + queuedPods(count, cpus, "unit: QUEUE_UNIT_POD") + fields + "}"
}

func queuedGang(name string, count, cpus int) string {
	workers := queuedPods(count, cpus, "unit: QUEUE_UNIT_GANG wants_topology: true")
	return fmt.Sprintf(`gangs {name: %q required_level: "pool" workers {%s}}`, name, workers)
}

// describeQueues writes the verdict, each entry of the queues as STATE PODS FLAVORS, and each placement as POD@NODE.
func describeQueues(advice *headroomv1.Advice) string {
	parts := []string{strings.TrimPrefix(advice.GetVerdict().String(), "VERDICT_")}
	for _, q := range advice.GetQueues() {
		parts = append(parts, fmt.Sprint(strings.TrimPrefix(q.GetState().String(), "QUEUE_STATE_"), " ", q.GetPods(), " ", q.GetFlavors()))
	}
	for _, p := range advice.GetPlacements() {
		parts = append(parts, p.GetPod()+"@"+p.GetNode())
	}
	return strings.Join(parts, ", ")
}

func TestQueueAdvice(t *testing.T) {
	twoNUMANodes := sample.Machine{Cores: 8, MemoryGiB: 32, TopologyPolicy: "single-numa-node"}
	fullA := nodeList(poolNode("a").Running(scenario.Pod("other").CPUs(16)), poolNode("b"))
	oldPod := scenario.Pod("p-old").CPUs(4).OwnedBy("Deployment/p", model.TemplateDigest(""))
	const preempts = "preemption: {withinClusterQueue: LowerPriority}"

	for name, c := range map[string]struct {
		setup   queueSetup
		request string
		want    string
	}{
		"a job goes whole to the first flavor with quota, and tolerates its taint": {
			queueSetup{cpusInA: 4, cpusInB: 8}, queuedJob(2, 4),
			"FITS, WOULD_START 2 [b], p-0@b, p-1@b",
		},
		"a job waits for quota although nodes have room": {
			queueSetup{cpusInA: 4, cpusInB: 4}, queuedJob(2, 4),
			"NO_FIT, WAITS_FOR_QUOTA 2 []",
		},
		"a job stays in a plain flavor that has quota and no place": {
			queueSetup{cpusInA: 8, cpusInB: 8, nodes: fullA}, queuedJob(1, 4),
			"NO_FIT, NO_PLACE 1 [a]",
		},
		"a job leaves a topology-aware flavor that has no place": {
			queueSetup{cpusInA: 8, cpusInB: 8, nodes: fullA, topologyAware: true}, queuedJob(1, 4),
			"FITS, WOULD_START 1 [b], p@b",
		},
		"no topology-aware flavor has a place": {
			queueSetup{cpusInA: 99, cpusInB: 99, topologyAware: true}, queuedJob(1, 20),
			"NO_FIT, NO_PLACE 1 [a]",
		},
		"a job stays in a flavor whose totals have room and whose kubelet rejects it": {
			queueSetup{cpusInA: 99, cpusInB: 99, topologyAware: true, nodes: nodeList(poolNode("a").Exporter(twoNUMANodes), poolNode("b"))},
			queuedJob(1, 20),
			"NO_FIT, KUBELETS_REJECT 1 [a]",
		},
		"replicas spill into the next flavor, and then wait": {
			queueSetup{cpusInA: 8, cpusInB: 4}, queuedReplicas(5, 4, ""),
			"NO_FIT, WOULD_START 2 [a], WOULD_START 1 [b], WAITS_FOR_QUOTA 2 [], p-0@a, p-1@a, p-2@b",
		},
		"replicas spill once a topology-aware flavor is full": {
			queueSetup{cpusInA: 99, cpusInB: 99, topologyAware: true}, queuedReplicas(3, 8, ""),
			"FITS, WOULD_START 2 [a], WOULD_START 1 [b], p-0@a, p-1@a, p-2@b",
		},
		"each gang gets its own flavor": {
			queueSetup{cpusInA: 99, cpusInB: 99, topologyAware: true}, queuedGang("x", 1, 12) + queuedGang("y", 1, 12),
			"FITS, WOULD_START 1 [a], WOULD_START 1 [b], p@a, p@b",
		},
		"a running replica is not counted twice": {
			queueSetup{cpusInA: 8, usedInA: 4, nodes: nodeList(poolNode("a").Running(oldPod))},
			queuedReplicas(2, 4, ` update: {workload: "Deployment/p" strategy: "OnDelete"}`),
			"FITS, WOULD_START 2 [a], p-1@a",
		},
		"preemption may free both quota and room": {
			queueSetup{cpusInA: 16, usedInA: 16, queueFields: preempts, nodes: fullA}, queuedJob(1, 4),
			"MAY_FAIL, UNDECIDED 1 [a]",
		},
		"preemption does not help a pod that is larger than any node": {
			queueSetup{cpusInA: 32, usedInA: 16, queueFields: preempts, nodes: fullA}, queuedJob(1, 20),
			"NO_FIT, NO_PLACE 1 [a]",
		},
		"partial admission takes as many as the quota allows": {
			queueSetup{cpusInA: 12}, "pods {" + queuedPods(4, 4, "") + " elastic {min: 2 partial_admission: true}}",
			"FITS, WOULD_START 3 [a], p-0@a, p-1@a, p-2@a",
		},
		"partial admission does not look at the nodes": {
			queueSetup{cpusInA: 16, cpusInB: 32}, "pods {" + queuedPods(4, 8, "") + " elastic {min: 2 partial_admission: true}}",
			"NO_FIT, NO_PLACE 4 [b], p-0@b, p-1@b",
		},
		"any other range needs quota for all of its count": {
			queueSetup{cpusInA: 12}, "pods {" + queuedPods(4, 4, "") + " elastic {min: 2}}",
			"NO_FIT, WAITS_FOR_QUOTA 4 []",
		},
		"stages need their nodes at once in a topology-aware flavor": {
			queueSetup{cpusInA: 32, topologyAware: true},
			"pods {" + queuedPods(1, 12, "") + "} pods {" + strings.Replace(queuedPods(1, 12, ""), `"p"`, `"q"`, 1) + ` starts_after: "p"}`,
			"NO_FIT, NO_PLACE 2 [a], p@a",
		},
		"a Deployment without replicas needs quota for all of its pods": {
			queueSetup{cpusInA: 8, usedInA: 8, nodes: nodeList(poolNode("a").Running(scenario.Pod("p-1").CPUs(4).OwnedBy("Deployment/p", oldTemplate), scenario.Pod("p-2").CPUs(4).OwnedBy("Deployment/p", oldTemplate)))},
			queuedReplicas(1, 6, ` update {workload: "Deployment/p" strategy: "Recreate" template_digest: "new1" keeps_replicas: true}`),
			"NO_FIT, UNDECIDED 1 [a], WAITS_FOR_QUOTA 1 [], p-0@a",
		},
		"an admission check may add nodes": {
			queueSetup{cpusInA: 32, queueFields: "admissionChecks: [provision]"}, queuedJob(1, 20),
			"MAY_FAIL, UNDECIDED 1 [a]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := placement.Fleet{Snapshot: c.setup.fleet().Snapshot(), StaleBefore: scenario.StaleBefore}
			if diff := cmp.Diff(c.want, describeQueues(answer(request(t, fleet, c.request)))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRolloutNeedsQuotaForItsSurge(t *testing.T) {
	old := scenario.Pod("p-old").CPUs(4).OwnedBy("Deployment/p", oldTemplate)
	setup := queueSetup{cpusInA: 4, usedInA: 4, nodes: nodeList(poolNode("a").Running(old))}
	for maxUnavailable, want := range []string{"NO_FIT, WAITS_FOR_QUOTA 1 []", "FITS, WOULD_START 1 [a], p@a"} {
		q := query(t, queuedReplicas(1, 4, ""))
		q.Pods[0].Update = &model.Update{Workload: "Deployment/p", Strategy: model.RollingUpdate, MaxSurge: 1, MaxUnavailable: maxUnavailable, TemplateDigest: newTemplate}
		got := describeQueues(answer(must(placement.NewRequest(placement.Fleet{Snapshot: setup.fleet().Snapshot()}, q))))
		if got != want {
			t.Errorf("with a maxUnavailable of %d, got %q, want %q", maxUnavailable, got, want)
		}
	}
}

func TestDefaultLocalQueueTakesWorkloadsThatNameNone(t *testing.T) {
	fleet := queueSetup{cpusInB: 4}.fleet()
	scenario.AddObjects(fleet, scenario.Manifest("LocalQueue", "default", "spec: {clusterQueue: main}"))
	q := query(t, queuedJob(1, 4))
	q.Pods[0].Queue = nil
	got := describeQueues(answer(must(placement.NewRequest(placement.Fleet{Snapshot: fleet.Snapshot()}, q))))
	if want := "FITS, WOULD_START 1 [b], p@b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAppliedClusterQueueKeepsItsUsage(t *testing.T) {
	raised := queueSetup{cpusInA: 10}.fleet().Snapshot().Objects
	q := query(t, queuedJob(1, 4))
	q.Objects = []kubeobject.Object{kubeobject.Get[*kueue.ClusterQueue](raised, "", "main")}
	fleet := placement.Fleet{Snapshot: queueSetup{cpusInA: 8, usedInA: 8}.fleet().Snapshot()}
	shortages := answer(must(placement.NewRequest(fleet, q))).GetQueues()[0].GetShortages()
	if len(shortages) == 0 || shortages[0].GetAvailable() != "2" || shortages[0].GetMost() != "10" {
		t.Errorf("got %v, want 2 of 10 CPUs left", shortages)
	}
}

func TestFitsCountsCopiesFlavorAfterFlavor(t *testing.T) {
	for name, c := range map[string]struct {
		setup     queueSetup
		want      int32
		wantLimit string
	}{
		"quota runs out":                       {queueSetup{cpusInA: 8, cpusInB: 4}, 3, "flavor b has 0 of 4 left"},
		"a plain flavor keeps its copies":      {queueSetup{cpusInA: 99, cpusInB: 99}, 4, ""},
		"a topology-aware flavor lets them on": {queueSetup{cpusInA: 99, cpusInB: 8, topologyAware: true}, 6, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, placement.Fleet{Snapshot: c.setup.fleet().Snapshot()}, queuedReplicas(5, 4, ""))
			pods := message.Fits(must(placement.CountFits(t.Context(), r))).GetPods()
			if len(pods) != 1 || pods[0].GetCount() != c.want || pods[0].GetPossible() != c.want {
				t.Fatalf("got %v, want %d copies of one pod", pods, c.want)
			}
			if limit := pods[0].GetLimits()[0].GetMessage(); !strings.Contains(limit, c.wantLimit) {
				t.Errorf("got the limit %q, want %q", limit, c.wantLimit)
			}
		})
	}
}
