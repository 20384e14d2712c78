package aggregator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These tests cover the quotas, classes and volumes of a cluster, and the workloads that run in it.

const mayFail = `"verdict":"VERDICT_MAY_FAIL"`

var (
	needsClaim = deployment(1, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
	dataClaim  = object("v1", "PersistentVolumeClaim", "data, namespace: default", "spec: {volumeName: disk}")
	diskInB    = object("v1", "PersistentVolume", "disk", "spec: {claimRef: {namespace: default, name: data}, "+
		"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}")
	highPriority = object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 1000")
)

func podQuota(hard, used int) string {
	return object("v1", "ResourceQuota", "compute, namespace: default", fmt.Sprintf("spec: {hard: {pods: '%d'}}, status: {used: {pods: '%d'}}", hard, used))
}

// webPod is a pod of deployment, with more fields in its spec.
func webPod(name, spec string) string {
	metadata := "namespace: default, uid: " + name + ", " + strings.Replace(ofWeb, "labels: {", "labels: {app: web, ", 1)
	return podManifest(name, metadata, spec)
}

func inDefaultNamespace(workload string) string {
	return strings.Replace(workload, "name: web", "name: web, namespace: default", 1)
}

func withNewImage(workload string) string {
	return strings.Replace(workload, "name: c,", "name: c, image: new,", 1)
}

func serveCluster(t *testing.T, cluster *apiServer, databaseURL string) *server {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: databaseURL, Kubeconfig: cluster.kubeconfig})
	s.await(isReady)
	return s
}

func TestWatchedObjectsDecideTheVerdict(t *testing.T) {
	t.Parallel()
	wantVerdict(t, adviseOn(t, fleetWith(t, host("a1")), needsClaim), "MAY_FAIL", "PersistentVolumeClaim default/data was not given")

	cluster := startAPIServer(t, host("a1"), host("b1"))
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(
		exchange{advising, needsClaim, 200, "the cluster has no PersistentVolumeClaim default/data"},
		exchange{advising, needsClaim, 200, noFit},
		exchange{advising, needsClaim + dataClaim + diskInB, 200, fits},
		exchange{advising, deployment(1, "priorityClassName: high"), 200, "the cluster has no PriorityClass high"},
	)
	for _, kind := range objectkind.All {
		s.expect(exchange{advising, deployment(1, ""), 200, `"` + kind.Name + `"`})
	}

	cluster.send("ADDED", dataClaim, diskInB, highPriority)
	s.await(exchange{advising, needsClaim, 200, "volume disk of claim data is only at zone=b"})
	s.await(exchange{advising, deployment(1, "priorityClassName: high"), 200, `"unplaced":0`})
	cluster.send("ADDED", podQuota(2, 2))
	s.await(exchange{advising, deployment(1, ""), 200, "ResourceQuota compute has 0 of 2 left"})
	cluster.send("DELETED", podQuota(2, 2), highPriority)
	s.await(exchange{advising, deployment(1, ""), 200, `"unplaced":0`})
	s.await(exchange{advising, deployment(1, "priorityClassName: high"), 200, "the cluster has no PriorityClass high"})
}

func TestKindThatRBACForbidsIsTreatedAsInFiles(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, host("a1"), podQuota(0, 0))
	cluster.edit(func() {
		cluster.forbidden = []string{"persistentvolumeclaims", "resourcequotas", "storageclasses", "deployments"}
	})
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(
		exchange{advising, deployment(1, ""), 200, fits},
		exchange{advising, needsClaim, 200, "PersistentVolumeClaim default/data was not given"},
		exchange{"GET /v1/problems", "", 200, `{apiGroups: [\"\"], resources: [persistentvolumeclaims], verbs: [list, watch]}`},
		exchange{"GET /v1/problems", "", 200, "{apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}"},
		exchange{"GET /v1/explanation?name=web", "", 404, "{apiGroups: [apps], resources: [deployments], verbs: [get]}"},
	)
	if _, answer := s.call("POST", "/v1/advice/manifest", deployment(1, "")); strings.Contains(answer, "ResourceQuota") {
		t.Errorf("the answer claims to know the quotas: %s", answer)
	}

	cluster.edit(func() { cluster.forbidden = nil })
	s.await(exchange{advising, deployment(1, ""), 200, "ResourceQuota compute has 0 of 0 left"})
}

func TestClusterThatIsReadOnceHasItsObjects(t *testing.T) {
	cluster := startAPIServer(t, host("a1"), podQuota(3, 2), inDefaultNamespace(deployment(2, "")))
	cluster.edit(func() { cluster.forbidden = []string{"runtimeclasses"} })
	a := quiet()
	config, err := clientcmd.BuildConfigFromFlags("", cluster.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	notes, err := a.AddCluster(t.Context(), config)
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], "resources: [runtimeclasses], verbs: [list]}") {
		t.Fatal(notes, err)
	}
	wantRefused(t, adviseOn(t, a, deployment(2, "")), "ResourceQuota compute has 0 of 3 left")
	wantRefused(t, adviseOn(t, a, needsClaim), "the cluster has no PersistentVolumeClaim")
	wantVerdict(t, adviseOn(t, a, deployment(1, "runtimeClassName: kata")), "MAY_FAIL", "RuntimeClass kata was not given")
	wantFirstExplanation(t, a, "web", "ResourceQuota compute")
}

func TestAdviceAtAnEarlierTime(t *testing.T) {
	t.Parallel()
	spread := deployment(2, antiAffinity(webOnHost))
	pods := []string{webPod("web-1", "nodeName: a1, "+antiAffinity(webOnHost)), webPod("web-2", "nodeName: b1, "+antiAffinity(webOnHost))}
	mlQuota := object("v1", "ResourceQuota", "compute, namespace: ml", "spec: {hard: {pods: '5'}}, status: {used: {pods: '5'}}")
	limits := object("v1", "LimitRange", "small, namespace: shop", "spec: {limits: [{type: Pod, max: {cpu: 500m}}]}")
	cluster := startAPIServer(t, append(pods, host("a1"), host("b1"), mlQuota, limits, dataClaim, diskInB, highPriority)...)
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.await(exchange{"GET /v1/nodes/a1?at=now", "", 200, `"name":"a1"`})
	then := "POST /v1/advice/manifest?options.at=" + time.Now().UTC().Format(time.RFC3339Nano)

	cluster.send("DELETED", append(pods, mlQuota, limits, highPriority)...)
	s.await(exchange{advising + "?options.at=now", podManifest("p", "labels: {app: web}", "priorityClassName: high"), 200, "was not given"})
	s.expect(
		exchange{then, podManifest("p", "labels: {app: web}", ""), 200, "the anti-affinity of pods such as default/web-"},
		exchange{then, podManifest("p", "labels: {app: db}", "priorityClassName: high"), 200, `"doubts":[]`},
		exchange{then, podManifest("p", "namespace: shop", ""), 200, "LimitRange small has a max"},
		exchange{then, podManifest("p", "namespace: ml", ""), 200, "history does not tell how much of ResourceQuota compute was used"},
		exchange{then, podManifest("p", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"), 200, "default/data was not given"},
		exchange{then, spread, 200, "keeps 2 running pods, and needs no new pod"},
		exchange{then, withNewImage(spread), 200, "stalls at new replica 1 of 2"},
	)
}

func explanationsOf(t *testing.T, a *aggregator.Aggregator, name string) []*headroomv1.PodExplanation {
	t.Helper()
	response, err := a.Diagnosis().Explain(t.Context(), &headroomv1.ExplainRequest{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return response.GetPods()
}

func wantFirstExplanation(t *testing.T, a *aggregator.Aggregator, name, words string) {
	t.Helper()
	if got := explanationsOf(t, a, name)[0].GetSummary(); !strings.Contains(got, words) {
		t.Errorf("got %q, want %q", got, words)
	}
}

func TestWhyNamesTheRule(t *testing.T) {
	const quotaIsFull = "The workload's next pod does not exist, and would not start: needs 1 of pods, and ResourceQuota compute has 0 of"
	const admitted = "The kubelet admitted the pod"
	onePod := webPod("web-1", "nodeName: a1")
	job := object("batch/v1", "Job", "web", "spec: {parallelism: 2, template: {spec: {containers: [{name: c}]}}}")
	jobPod := podManifest("web-x", "uid: x, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: web, uid: j, controller: true}]", "nodeName: a1")
	endedJobPod := strings.Replace(jobPod, "spec:", "status: {phase: Succeeded}, spec:", 1)
	for name, c := range map[string]struct{ objects, target, want string }{
		"anti-affinity keeps a pod pending": {
			onePod + webPod("web-2", antiAffinity(webOnHost)), "web-2", "its anti-affinity keeps it from pods such as default/web-1",
		},
		"a pod waits to preempt": {
			bound("low", "a1", "Job", 8) + webPod("web-1", "priority: 1000"), "web-1", "only by preempting default/low",
		},
		"a quota refuses the first pod":       {deployment(2, "") + podQuota(0, 0), "web", quotaIsFull},
		"a quota refuses the second pod":      {deployment(2, "") + onePod + podQuota(1, 1), "web", quotaIsFull},
		"a quota refuses a rollout's surge":   {withNewImage(deployment(1, "")) + onePod + podQuota(1, 1), "web", quotaIsFull},
		"a quota refuses a Job's second pod":  {job + jobPod + podQuota(1, 1), "web", quotaIsFull},
		"a full quota and no pod is missing":  {deployment(1, "") + onePod + podQuota(1, 1), "web", admitted},
		"a full quota and a Job that has run": {job + endedJobPod + podQuota(1, 1), "web", admitted},
	} {
		t.Run(name, func(t *testing.T) {
			wantFirstExplanation(t, fleetWith(t, host("a1")+c.objects), c.target, c.want)
		})
	}
}

func TestWhyKeepsANominatedPodsRoomFromItsSiblings(t *testing.T) {
	nominated := strings.Replace(webPod("web-1", ""), "spec:", "status: {nominatedNodeName: a1}, spec:", 1)
	a := fleetWith(t, host("a1")+bound("other", "a1", "Job", 7)+nominated+webPod("web-2", ""))
	got := explanationsOf(t, a, "web")
	const isSure = headroomv1.Verdict_VERDICT_FITS
	if got[0].GetAdvice().GetVerdict() != isSure || got[1].GetAdvice().GetVerdict() == isSure {
		t.Errorf("of the room for one pod, the nominated pod is told %q and the other pod %q", got[0].GetSummary(), got[1].GetSummary())
	}
}

func TestBadObjectInARequestIsNamed(t *testing.T) {
	a := fleetWith(t, host("a1"))
	for objects, want := range map[string]string{
		"{apiVersion: v1, kind: Secret, metadata: {name: s}}":                                `objects[0]: kind: "Secret"`,
		"{apiVersion: v1, kind: ResourceQuota}":                                              "metadata.name: missing",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: x}}}": "spec.hard.cpu",
		"{}": "objects[0]",
	} {
		request := message(t, &headroomv1.PlacementRequest{}, "{pods: [{containers: [{}]}], objects: ["+objects+"]}")
		if _, err := a.Advice().Advise(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", objects, err, want)
		}
	}
}
