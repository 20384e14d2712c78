package aggregator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const kueueAPI = "kueue.x-k8s.io/v1beta2"

// cpuQueue is the LocalQueue team, with a quota of 40 CPUs. fields is added to its ClusterQueue's spec.
func cpuQueue(fields string) []string {
	return []string{
		object(kueueAPI, "ResourceFlavor", "any", "spec: {}"),
		object(kueueAPI, "LocalQueue", "team, namespace: default", "spec: {clusterQueue: main}"),
		object(kueueAPI, "ClusterQueue", "main", `spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, memory],
  flavors: [{name: any, resources: [{name: cpu, nominalQuota: 40}, {name: memory, nominalQuota: 1Ti}]}]}], `+fields+"}"),
	}
}

func cpuPodSpec(cpus int) string {
	return fmt.Sprintf("containers: [{name: c, resources: {limits: {cpu: %d, memory: 1Gi}}}]", cpus)
}

func cpuTemplate(cpus int) string { return "template: {spec: {" + cpuPodSpec(cpus) + "}}" }

// workloadOf is the Workload "wl-NAME" of an owner KIND/NAME. It was created in the given minute.
func workloadOf(owner string, minute, pods, cpus int, status string) string {
	kind, name, _ := strings.Cut(owner, "/")
	const metadata = "wl-%[2]s, namespace: default, creationTimestamp: '2026-01-01T00:%02[3]d:00Z', ownerReferences: [{kind: %[1]s, name: %[2]s}]"
	spec := fmt.Sprintf("spec: {queueName: team, podSets: [{name: main, count: %d, %s}]}, status: {%s}", pods, cpuTemplate(cpus), status)
	return object(kueueAPI, "Workload", fmt.Sprintf(metadata, kind, name, minute), spec)
}

func admissionOf(cpus int) string {
	return fmt.Sprintf("admission: {clusterQueue: main, podSetAssignments: [{name: main, flavors: {cpu: any, memory: any}, resourceUsage: {cpu: %d}}]}", cpus)
}

func podOf(owner, name string, cpus int, labels, spec string) string {
	kind, ownerName, _ := strings.Cut(owner, "/")
	const metadata = "%s, uid: %[1]s, namespace: default, labels: {%s}, ownerReferences: [{kind: %s, name: %s, controller: true}]"
	return object("v1", "Pod", fmt.Sprintf(metadata, name, labels, kind, ownerName), "spec: {"+cpuPodSpec(cpus)+", "+spec+"}")
}

func suspendedJob(metadata string, cpus int) string {
	return object("batch/v1", "Job", metadata+", namespace: default", "spec: {suspend: true, "+cpuTemplate(cpus)+"}")
}

const (
	inTeam    = "kueue.x-k8s.io/queue-name: team"
	kueueGate = "schedulingGates: [{name: kueue.x-k8s.io/admission}]"
)

// pendingFleet has one node with 30 CPUs, of which a pod can have at most 16.
func pendingFleet(t *testing.T, objects ...string) *aggregator.Aggregator {
	t.Helper()
	a := fleetWith(t, "---\n"+clusterNode("n1")+"\n"+strings.Join(objects, ""))
	if err := a.AddSnapshot(machine("n1")); err != nil {
		t.Fatal(err)
	}
	return a
}

func describePending(w *headroomv1.PendingWorkload) string {
	return fmt.Sprintf("%s x%d: %s", w.GetWorkload(), w.GetPods(), strings.TrimPrefix(w.GetCause().String(), "PENDING_CAUSE_"))
}

func TestWhyAndPendingGiveTheSameCause(t *testing.T) {
	t.Parallel()
	jobSet := object("jobset.x-k8s.io/v1alpha2", "JobSet", "x", "spec: {suspend: true, replicatedJobs: [{name: w, template: {spec: {"+cpuTemplate(1)+"}}}]}")
	tests := map[string]struct {
		queue   string
		objects []string
		// why names the first of the listed workloads, as KIND/NAME.
		why, message string
		want         []string
		// unlisted is set for work that only why explains.
		unlisted bool
	}{
		"suspended, and would start": {
			objects: []string{suspendedJob("x", 1), object(kueueAPI, "LocalQueue", "default, namespace: default", "spec: {clusterQueue: main}")},
			why:     "jobs.batch/x", want: []string{"Job/x x1: SUSPENDED"},
			message: "it is in no queue. Once it is resumed, it would start.",
		},
		"suspended, and would not start": {
			objects: []string{suspendedJob("x", 99)},
			why:     "/x", want: []string{"Job/x x1: SUSPENDED"},
			message: "Once it is resumed, no node can take it",
		},
		"a suspended JobSet and its Job are one": {
			objects: []string{jobSet, suspendedJob("x-w-0, ownerReferences: [{kind: JobSet, name: x, controller: true}]", 1)},
			why:     "JOBSET/x", want: []string{"JobSet/x x1: SUSPENDED"},
		},
		"Kubeflow's run policy": {
			objects: []string{object("kubeflow.org/v1", "PyTorchJob", "x", "spec: {runPolicy: {suspend: true}, pytorchReplicaSpecs: {Worker: {replicas: 2, "+cpuTemplate(1)+"}}}")},
			why:     "pytorchjobs/x", want: []string{"PyTorchJob/x x2: SUSPENDED"},
		},
		"a kind that a later WorkloadKind describes": {
			objects: []string{
				object("example.com/v1", "Trainer", "x", "spec: {suspend: true, "+cpuTemplate(1)+"}"),
				object("headroom.dev/v1", "WorkloadKind", "trainers.example.com", "spec: {kind: Trainer, podSets: [{template: spec.template}]}"),
			},
			why: "trainers/x", want: []string{"Trainer/x x1: SUSPENDED"},
		},
		"a queued Job and its Workload are one": {
			objects: []string{suspendedJob("x, labels: {"+inTeam+"}", 41), workloadOf("Job/x", 0, 1, 41, "")},
			why:     "job/x", want: []string{"Job/x x1: QUOTA"},
			message: "it needs 41 of cpu, and flavor any never has more than 40",
		},
		"a queued Job without its Workload": {
			objects: []string{suspendedJob("x, labels: {"+inTeam+"}", 41)},
			why:     "job/x", want: []string{"Job/x x1: QUOTA"},
		},
		"behind an earlier workload": {
			queue:   "queueingStrategy: StrictFIFO",
			objects: []string{workloadOf("RayJob/x", 2, 1, 1, ""), workloadOf("Job/head", 1, 1, 41, "")},
			why:     "rayjob/x", want: []string{"RayJob/x x1: EARLIER_WORKLOAD", "Job/head x1: QUOTA"},
			message: "Workload default/wl-head waits at its head",
		},
		"quota and no place": {
			objects: []string{workloadOf("Job/x", 0, 4, 10, admissionOf(40)), podOf("Job/x", "p", 10, "", "nodeSelector: {a: b}")},
			why:     "wl/wl-x", want: []string{"Job/x x1: NO_PLACE"},
			message: "would have quota in flavor any of ClusterQueue main, but no place",
		},
		"running pods are not counted twice": {
			objects: []string{
				workloadOf("JobSet/x", 0, 2, 10, admissionOf(20)),
				podOf("Job/x-0", "p0", 10, "jobset.sigs.k8s.io/jobset-name: x", "nodeName: n1"),
				podOf("Job/x-1", "p1", 10, "jobset.sigs.k8s.io/jobset-name: x", ""),
			},
			why: "jobset/x", want: []string{"JobSet/x x1: WOULD_START"},
		},
		"admitted to a node whose kubelet rejects it": {
			objects: []string{workloadOf("Job/x", 0, 1, 18, admissionOf(18))},
			why:     "job/x", want: []string{"Job/x x1: KUBELETS_REJECT"}, unlisted: true,
			message: "needs 18 CPUs on one NUMA node",
		},
		"kept from a node whose kubelet would reject it": {
			objects: []string{workloadOf("Job/x", 0, 1, 18, admissionOf(18)), podOf("Job/x", "p", 18, "", "")},
			why:     "job/x", want: []string{"Job/x x1: KUBELETS_REJECT"},
		},
		"inadmissible": {
			queue:   "stopPolicy: Hold",
			objects: []string{workloadOf("Job/x", 0, 1, 1, "")},
			why:     "/x", want: []string{"Job/x x1: INADMISSIBLE"},
			message: "has the stopPolicy Hold",
		},
		"an admission check": {
			objects: []string{workloadOf("Job/x", 0, 1, 1, admissionOf(1)+", admissionChecks: [{name: nodes, state: Pending}]")},
			why:     "job/x", want: []string{"Job/x x1: ADMISSION_CHECK"},
			message: "the admission check nodes has passed",
		},
		"gated pods and their Workloads are one": {
			objects: []string{
				podOf("Deployment/x", "p0", 41, inTeam, kueueGate), workloadOf("Pod/p0", 0, 1, 41, ""),
				podOf("Deployment/x", "p1", 41, inTeam, kueueGate), workloadOf("Pod/p1", 1, 1, 41, ""),
			},
			why: "deploy/x", want: []string{"Deployment/x x2: QUOTA"},
		},
		"pods that fit only one by one": {
			objects: []string{podOf("Job/x", "p0", 12, "", ""), podOf("Job/x", "p1", 12, "", ""), podOf("Job/x", "p2", 12, "", "")},
			why:     "job/x", want: []string{"Job/x x3: NO_PLACE"},
			message: "no place for 1 of its pods",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			diagnosis := pendingFleet(t, append(cpuQueue(test.queue), test.objects...)...).Diagnosis()
			kind, name, _ := strings.Cut(test.why, "/")
			why, err := diagnosis.Explain(t.Context(), &headroomv1.ExplainRequest{Kind: kind, Name: name})
			if err != nil || len(why.GetWorkloads()) != 1 {
				t.Fatalf("got %v, %v", why, err)
			}
			explained := why.GetWorkloads()[0]
			if describePending(explained) != test.want[0] || !strings.Contains(explained.GetMessage(), test.message) {
				t.Errorf("why says %s: %s", describePending(explained), explained.GetMessage())
			}
			list, err := diagnosis.ListPending(t.Context(), &headroomv1.ListPendingRequest{})
			if err != nil {
				t.Fatal(err)
			}
			var listed []string
			for _, group := range list.GetGroups() {
				for _, w := range group.GetWorkloads() {
					listed = append(listed, describePending(w))
				}
			}
			if test.unlisted {
				test.want = nil
			}
			if diff := cmp.Diff(test.want, listed, cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNothingIsKnownWithoutPods(t *testing.T) {
	t.Parallel()
	for pods, wantComplete := range map[string]bool{"": false, podOf("Job/x", "p", 1, "", "nodeName: n1"): true} {
		list, err := pendingFleet(t, pods).Diagnosis().ListPending(t.Context(), &headroomv1.ListPendingRequest{})
		saysUnknown := strings.Contains(fmt.Sprint(list.GetWarnings()), "nothing is known")
		if err != nil || len(list.GetGroups()) > 0 || list.GetComplete() != wantComplete || saysUnknown == wantComplete {
			t.Errorf("with the pods %q: got %v, %v", pods, list, err)
		}
	}
}

func TestPendingWorkOfAWatchedCluster(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, append(cpuQueue(""), host("a1"),
		suspendedJob("paused", 1),
		object("batch.volcano.sh/v1alpha1", "Job", "paused, namespace: default", "spec: {tasks: [{name: w, replicas: 3, "+cpuTemplate(1)+"}]}, status: {state: {phase: Aborted}}"),
		podOf("Deployment/web", "gated", 41, inTeam, kueueGate), workloadOf("Pod/gated", 0, 1, 41, ""),
		podOf("Job/other", "held-back", 2, "", "schedulingGates: [{name: example.com/wait}]"),
	)...)
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(
		exchange{"GET /v1/explanation?name=paused", "", 200, "Once it is resumed, it would start"},
		exchange{"GET /v1/explanation?name=paused&kind=vcjob", "", 200, `"pods":3`},
		exchange{"GET /v1/explanation?name=gated", "", 200, "Kueue gates it. In queue team, 1 pod would wait for quota"},
		exchange{"GET /v1/pending", "", 200, "the scheduling gates example.com/wait"},
		exchange{"GET /v1/pending?namespace=other", "", 200, `"complete":true`},
		exchange{"GET /v1/pending?limit=-1", "", 400, "limit: negative"},
		exchange{"GET /v1/series?pending=true&groupBy=rack", "", 400, "not one of namespace, cause"},
		exchange{"GET /v1/series?pending=true&groupBy=cause&groups=qouta", "", 400, "which have: quota"},
	)
	s.await(exchange{"GET /metrics", "", 200, `headroom_pending_demand{namespace="default",resource="cpu",unit="core"} 43`})
	s.expect(
		exchange{"GET /metrics", "", 200, `headroom_pending_workloads{cause="quota"} 1`},
		exchange{"GET /metrics", "", 200, `headroom_pending_oldest_age_seconds{cause="quota"}`},
	)
	s.await(exchange{"GET /v1/series?pending=true&resources=cpu&groupBy=cause&groups=quota", "", 200, `"pendingPeak":41`})

	// The cluster has the CRD of JobSets, and not that of RayJobs.
	cluster.edit(func() { cluster.forbidden = []string{"jobsets", "rayjobs"} })
	s.expect(
		exchange{"GET /v1/explanation?name=x", "", 404, "{apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}"},
		exchange{"GET /v1/explanation?name=paused", "", 200, "PENDING_CAUSE_SUSPENDED"},
	)
	if _, answer := s.call("GET", "/v1/explanation?name=x", ""); strings.Contains(answer, "rayjobs") {
		t.Errorf("a right is asked for on a kind that the cluster lacks: %s", answer)
	}
}

func TestMissingRightToWorkloadsIsNamed(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, host("a1"), podOf("Deployment/web", "gated", 1, inTeam, kueueGate))
	cluster.edit(func() { cluster.forbidden = []string{"workloads"} })
	const rule = "{apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}"
	serveCluster(t, cluster, pgtest.URL(t)).expect(
		exchange{"GET /v1/explanation?name=gated", "", 200, rule},
		exchange{"GET /v1/explanation?name=x&kind=workload", "", 404, rule},
		exchange{"GET /v1/pending", "", 200, rule},
	)
}
