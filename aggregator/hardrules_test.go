package aggregator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// host is a Node of 8 CPUs. Its zone is the first letter of its name.
func host(name string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, zone: %.1[1]s}},
 status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}}
`, name)
}

// podManifest is a Pod of one CPU with more fields in its metadata and its spec.
func podManifest(name, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {containers: [{name: c, resources: {requests: {cpu: '1'}}}], %s}}\n", name, metadata, spec)
}

// deployment has pods of one CPU with the label app=web.
func deployment(replicas int, spec string) string {
	return object("apps/v1", "Deployment", "web", fmt.Sprintf(
		"spec: {replicas: %d, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, resources: {requests: {cpu: '1'}}}], %s}}}", replicas, spec))
}

func antiAffinity(term string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + term + "}]}}"
}

const webOnHost = "topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}"

// wantVerdict checks the verdict, and that a doubt has some words unless they are empty.
func wantVerdict(t *testing.T, advice *headroomv1.Advice, verdict, words string) {
	t.Helper()
	var doubts []string
	for _, placement := range advice.GetPlacements() {
		for _, doubt := range placement.GetDoubts() {
			doubts = append(doubts, doubt.GetMessage())
		}
	}
	if advice.GetVerdict().String() != "VERDICT_"+verdict || !strings.Contains(strings.Join(doubts, "; "), words) {
		t.Errorf("got %v with the doubts %q, want %s with %q", advice.GetVerdict(), doubts, verdict, words)
	}
}

// wantRefused checks that the verdict is NO_FIT, and that a refusal has some words.
func wantRefused(t *testing.T, advice *headroomv1.Advice, words string) {
	t.Helper()
	var refusals []string
	for _, rejection := range advice.GetRejections() {
		refusals = append(refusals, rejection.GetMessage())
	}
	if advice.GetVerdict() != headroomv1.Verdict_VERDICT_NO_FIT || !strings.Contains(strings.Join(refusals, "; "), words) {
		t.Errorf("got %v with the refusals %q, want NO_FIT with %q", advice.GetVerdict(), refusals, words)
	}
}

func TestOnlyUnevaluatedRulesAndMissingObjectsAreDoubts(t *testing.T) {
	a := fleetWith(t, host("a1")+host("b1"))
	const spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: %s}]"
	const job = "template: {spec: {template: {spec: {containers: [{name: c}]}}}}"
	for name, c := range map[string]struct{ workload, doubt string }{
		"no rule":             {deployment(3, ""), ""},
		"anti-affinity":       {deployment(2, antiAffinity(webOnHost)), ""},
		"affinity":            {deployment(1, "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+webOnHost+"}]}}"), ""},
		"hard spread":         {deployment(1, fmt.Sprintf(spread, "DoNotSchedule")), ""},
		"soft spread":         {deployment(1, fmt.Sprintf(spread, "ScheduleAnyway")), ""},
		"a claim":             {deployment(1, "volumes: [{name: v, persistentVolumeClaim: {claimName: weights}}]"), "PersistentVolumeClaim default/weights was not given"},
		"an ephemeral one":    {deployment(1, "volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {}}}}]"), "StorageClass, and none was given"},
		"an emptyDir":         {deployment(1, "volumes: [{name: v, emptyDir: {}}]"), ""},
		"a runtime class":     {deployment(1, "runtimeClassName: kata"), "RuntimeClass kata was not given"},
		"a priority class":    {deployment(1, "priorityClassName: high"), "PriorityClass high was not given"},
		"a built-in one":      {deployment(1, "priorityClassName: system-node-critical"), ""},
		"a gate":              {deployment(1, "schedulingGates: [{name: g}]"), "scheduling gates"},
		"a scheduler":         {deployment(1, "schedulerName: other"), "scheduler other"},
		"a misspelt field":    {deployment(1, "nodeSelecter: {pool: gpu}"), "nodeSelecter"},
		"a queue":             {podManifest("p", "labels: {kueue.x-k8s.io/queue-name: team}", ""), "LocalQueue default/team"},
		"a network":           {podManifest("p", "annotations: {k8s.v1.cni.cncf.io/networks: sriov}", ""), "NetworkAttachmentDefinition default/sriov was not given"},
		"part of a GPU":       {podManifest("p", "annotations: {gpu-fraction: '0.5'}", ""), "gpu-fraction"},
		"a class in the file": {deployment(1, "priorityClassName: high") + object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 1"), ""},
		"a missing PodGroup":  {deployment(1, "schedulingGroup: {podGroupName: g}"), "PodGroup g"},
		"a wrong indent":      {strings.Replace(deployment(1, ""), "replicas: 1", "nodeSelector: {a: b}", 1), "unknown field spec.nodeSelector"},
		"a CronJob's queue":   {object("batch/v1", "CronJob", "c", "spec: {jobTemplate: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {template: {spec: {containers: [{name: c}]}}}}}"), "LocalQueue default/q"},
		"a created pod":       {podManifest("p", "uid: u", "runtimeClassName: kata, priorityClassName: high"), ""},
		"soft anti-affinity": {
			deployment(3, "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {"+webOnHost+"}}]}}"), "",
		},
		"an exclusive topology": {
			object("jobset.x-k8s.io/v1alpha2", "JobSet", "s, annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: zone}", "spec: {replicatedJobs: [{name: j, "+job+"}]}"),
			"",
		},
	} {
		t.Run(name, func(t *testing.T) {
			verdict := "MAY_FAIL"
			if c.doubt == "" {
				verdict = "FITS"
			}
			wantVerdict(t, adviseOn(t, a, c.workload), verdict, c.doubt)

			fits, err := a.Advice().CountManifestFits(t.Context(), &headroomv1.ManifestRequest{Manifest: []byte(c.workload)})
			if err != nil {
				t.Fatal(err)
			}
			room := fits.GetPods()[0]
			if room.GetPossible() == 0 || (room.GetCount() > 0) != (c.doubt == "") {
				t.Errorf("fits counts %d sure of %d possible", room.GetCount(), room.GetPossible())
			}
		})
	}
}

func TestRulesThatRefuse(t *testing.T) {
	a := fleetWith(t, host("a1")+host("b1"))
	wantRefused(t, adviseOn(t, a, deployment(3, antiAffinity(webOnHost))), "its anti-affinity keeps it from pods")
	wantRefused(t, adviseOn(t, a, deployment(1, "priority: 1000")), "sets priority without a PriorityClass")
}

func TestHardRulesHideNeitherARefusalNorItsNearestMiss(t *testing.T) {
	tooLarge := strings.Replace(deployment(1, "schedulerName: other"), "cpu: '1'", "cpu: '9'", 1)
	advice := adviseOn(t, fleetWith(t, host("a1")), tooLarge)
	wantVerdict(t, advice, "NO_FIT", "")
	if got := advice.GetNearestMiss().GetMessage(); !strings.HasSuffix(got, "with cpu at 8, not 9, in container c, if what was not evaluated allows it") {
		t.Errorf("the nearest miss is %q", got)
	}
}

func TestAntiAffinityOfOtherPods(t *testing.T) {
	const byZone = "topologyKey: zone, labelSelector: {matchLabels: {app: web}}"
	const anyOtherJob = "topologyKey: zone, labelSelector: {matchExpressions: [{key: job-name, operator: Exists}]}"
	web := deployment(1, "")
	job := object("batch/v1", "Job", "j", "spec: {template: {spec: {containers: [{name: c, resources: {requests: {cpu: '1'}}}]}}}")
	for name, c := range map[string]struct{ namespace, term, workload, sureOn string }{
		"on its host":             {"default", webOnHost, web, "a2 b1"},
		"in its zone":             {"default", byZone, web, "b1"},
		"by a label nodes lack":   {"default", "topologyKey: row, labelSelector: {}", web, "a1 a2 b1"},
		"selecting other pods":    {"default", byZone, job, "a1 a2 b1"},
		"selecting no pod":        {"default", "topologyKey: zone", web, "a1 a2 b1"},
		"in another namespace":    {"ml", byZone, web, "a1 a2 b1"},
		"naming the namespace":    {"ml", byZone + ", namespaces: [default]", web, "b1"},
		"in all namespaces":       {"ml", byZone + ", namespaceSelector: {}", web, "b1"},
		"by namespace labels":     {"ml", byZone + ", namespaceSelector: {matchLabels: {team: a}}", web, "b1"},
		"by another name":         {"ml", byZone + ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}", web, "a1 a2 b1"},
		"by a controller's label": {"default", anyOtherJob, job, "b1"},
		"of another controller":   {"default", anyOtherJob, web, "a1 a2 b1"},
		"a pod that names a node": {"default", byZone, deployment(1, "nodeName: a1"), "a1"},
	} {
		t.Run(name, func(t *testing.T) {
			a := fleetWith(t, host("a1")+host("a2")+host("b1")+podManifest("running", "namespace: "+c.namespace, "nodeName: a1, "+antiAffinity(c.term)))
			var sureOn []string
			for _, node := range []string{"a1", "a2", "b1"} {
				only := &headroomv1.PlacementOptions{Candidates: []string{node}}
				advice, err := a.Advice().AdviseManifest(t.Context(), &headroomv1.ManifestRequest{Manifest: []byte(c.workload), Options: only})
				switch {
				case err != nil:
					t.Fatal(err)
				case advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS:
					sureOn = append(sureOn, node)
				case advice.GetUnplaced() == 0:
					// Only the labels of a namespace that the files lack can leave the answer open.
					wantVerdict(t, advice, "MAY_FAIL", "depends on ml/running, and on labels of pods or namespaces that are not known")
				}
			}
			if got := strings.Join(sureOn, " "); got != c.sureOn {
				t.Errorf("the pod is sure on %q, want %q", got, c.sureOn)
			}
			wantVerdict(t, adviseOn(t, a, c.workload), "FITS", "")
		})
	}
}

func TestAntiAffinityWithinARequestOrAGang(t *testing.T) {
	advice := adviseOn(t, fleetWith(t, host("a1")), podManifest("first", "", antiAffinity(webOnHost))+deployment(1, ""))
	wantRefused(t, advice, "the anti-affinity of pods such as default/first")

	// Only the first member has the label, and one spec stands for all of the workers.
	const inGroup = "scheduling.x-k8s.io/pod-group: g"
	gang := podManifest("m0", "labels: {app: web, "+inGroup+"}", "") + podManifest("m1", "labels: {"+inGroup+"}", "")
	a := fleetWith(t, host("a1")+podManifest("running", "", "nodeName: a1, "+antiAffinity(webOnHost)))
	if got := adviseOn(t, a, gang); got.GetVerdict() == headroomv1.Verdict_VERDICT_FITS {
		t.Errorf("a gang with a member that is repelled from the only node fits: %v", got)
	}
}

func TestHardRulesInHoldsAndTheExtender(t *testing.T) {
	running := podManifest("running", "uid: running", "nodeName: n1, "+antiAffinity("topologyKey: name, labelSelector: {matchLabels: {app: web}}"))
	s, cluster := watching(t, aggregator.ServeConfig{Extender: aggregator.ExtenderConfig{Enforce: true, RefuseMayFail: true}}, running)
	withClaim := podManifest("p", "uid: p, namespace: default", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}], "+antiAffinity(webOnHost))
	for workload, verdict := range map[string]string{deployment(1, ""): noFit, podManifest("p", "", "schedulerName: other"): mayFail} {
		_, answer := s.call("POST", "/v1/holds/manifest?owner=me", workload)
		if !strings.Contains(answer, verdict) || strings.Contains(answer, "HOLD_STATE_ACTIVE") {
			t.Errorf("got %s, want %s and no hold", answer, verdict)
		}
	}
	s.expect(exchange{holding("id=other"), asks(2), 200, active})
	s.expect(exchange{filtering, offering(withClaim, "n1"), 200, `"NodeNames":["n1"]`})

	cluster.send("DELETED", running)
	s.await(exchange{advising, deployment(1, ""), 200, `"verdict":"VERDICT_FITS"`})
}

func TestHardRulesInPlans(t *testing.T) {
	owned := func(name, labels, spec string) string {
		return podManifest(name, "uid: "+name+", labels: {"+labels+"}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, uid: j, controller: true}]", spec)
	}
	repelling := podManifest("repelling", "", "nodeName: b1, "+antiAffinity(webOnHost))
	whatIf := func(objects, scenario string) *headroomv1.Outcome {
		outcome, err := fleetWith(t, objects).Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, scenario))
		if err != nil {
			t.Fatal(err)
		}
		return outcome
	}
	const drain = "remove: [{names: [a1]}]"
	nodes := host("a1") + host("b1")
	wantVerdict(t, whatIf(nodes+owned("p", "", "nodeName: a1, volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]"), drain).GetAdvice(), "MAY_FAIL", "PersistentVolumeClaim default/c was not given")
	wantVerdict(t, whatIf(nodes+repelling+owned("p", "app: db", "nodeName: a1"), drain).GetAdvice(), "FITS", "")
	both := owned("p", "app: db", "nodeName: a1") + owned("q", "app: web", "nodeName: a1")
	wantRefused(t, whatIf(nodes+repelling+both, drain).GetAdvice(), "anti-affinity of pods such as default/repelling")

	// No move helps, since the only other node repels the pod.
	a := fleetWith(t, nodes+repelling+owned("q", "app: web", "nodeName: a1"))
	plan, err := a.Planning().MakeRoom(t.Context(), message(t, &headroomv1.MakeRoomRequest{}, "request: "+wanting(1, 8)))
	if err != nil || len(plan.GetMoves()) > 0 {
		t.Errorf("got %v, %v; want no moves", plan.GetMoves(), err)
	}

	large, _, err := aggregator.ParseRequest([]byte(strings.Replace(deployment(1, "runtimeClassName: kata"), "cpu: '1'", "cpu: '8'", 1)), "large")
	if err != nil {
		t.Fatal(err)
	}
	quota := object("v1", "ResourceQuota", "compute", "spec: {hard: {pods: '100'}}")
	a = fleetWith(t, nodes+quota+owned("p", "", "nodeName: a1")+owned("q", "", "nodeName: b1"))
	plan, err = a.Planning().MakeRoom(t.Context(), &headroomv1.MakeRoomRequest{Request: large})
	if err != nil || len(plan.GetMoves()) != 1 {
		t.Errorf("got %v, %v; want one move", plan.GetMoves(), err)
	}
	wantVerdict(t, plan.GetAdvice(), "MAY_FAIL", "RuntimeClass kata was not given")
	outcome, err := a.Planning().WhatIf(t.Context(), &headroomv1.Scenario{Workload: large, Buy: true})
	if got := fmt.Sprint(outcome.GetPurchases()); err != nil || !strings.Contains(got, "VERDICT_MAY_FAIL") || !strings.Contains(got, "RuntimeClass kata was not given") {
		t.Errorf("got %s, %v; want a purchase that may fail", got, err)
	}
}

func TestSkippedWorkloadsAreDoubts(t *testing.T) {
	a := fleetWith(t, host("a1"))
	const template = "{spec: {containers: [{name: c}]}}"
	for skipped, verdict := range map[string]string{
		object("example.com/v1", "Experiment", "x", "spec: {trials: [{template: "+template+"}]}"):                            "MAY_FAIL",
		object("v1", "ReplicationController", "x", "spec: {template: "+template+"}"):                                         "MAY_FAIL",
		object("apps/v1", "Deploymnet", "x", "spec: {template: "+template+"}"):                                               "MAY_FAIL",
		object("example.com/v1", "Database", "x", "spec: {resources: {requests: {memory: 64Gi}}}"):                           "MAY_FAIL",
		object("example.com/v1", "Cache", "x", "spec: {replicas: 3}"):                                                        "MAY_FAIL",
		object("example.com/v1", "Search", "x", "spec: {nodeSets: [{count: 30}]}"):                                           "MAY_FAIL",
		object("keda.sh/v1alpha1", "ScaledObject", "x", "spec: {fallback: {replicas: 3}}"):                                   "FITS",
		object("kyverno.io/v1", "ClusterPolicy", "x", "spec: {pattern: "+template+"}"):                                       "FITS",
		object("v1", "Service", "x", "spec: {ports: [{port: 80}]}"):                                                          "FITS",
		object("v1", "ConfigMap", "x", "data: {image: nginx}"):                                                               "FITS",
		object("v1", "PodTemplate", "x", "template: "+template):                                                              "FITS",
		object("v1", "PersistentVolumeClaim", "x", "spec: {resources: {requests: {storage: 1Gi}}}"):                          "FITS",
		object("monitoring.coreos.com/v1", "ServiceMonitor", "x", "spec: {endpoints: [{port: p}]}"):                          "FITS",
		object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "x", "spec: {containers: {type: array}, replicas: 1}"): "FITS",
	} {
		t.Run(skipped, func(t *testing.T) {
			words := ""
			if verdict == "MAY_FAIL" {
				words = " x was skipped"
			}
			wantVerdict(t, adviseOn(t, a, podManifest("small", "", "")+skipped), verdict, words)
		})
	}
}

func TestQuotasAndLimitRangesApplyInTheirNamespaces(t *testing.T) {
	quota := object("v1", "ResourceQuota", "compute, namespace: ml", "spec: {hard: {pods: '0'}}")
	a := fleetWith(t, host("a1")+quota)
	wantRefused(t, adviseOn(t, a, podManifest("p", "namespace: ml", "")), "ResourceQuota compute has 0 of 0 left")
	wantVerdict(t, adviseOn(t, a, podManifest("p", "namespace: web", "")), "FITS", "")

	limits := object("v1", "LimitRange", "defaults", "spec: {limits: [{type: Container, max: {cpu: 500m}}]}")
	wantRefused(t, adviseOn(t, a, deployment(1, "")+limits), "LimitRange")
	wantVerdict(t, adviseOn(t, fleetWith(t, host("a1")), deployment(1, "")+quota), "FITS", "")
}

func TestFilesThatAreAppliedTogetherBearOnEachOther(t *testing.T) {
	reading, err := aggregator.ParseRequestFiles([]aggregator.File{
		{Name: "service.yaml", Content: []byte(object("v1", "Service", "s", "spec: {}"))},
		{Name: "quota.yaml", Content: []byte(object("v1", "ResourceQuota", "compute, namespace: ml", "spec: {hard: {pods: '0'}}"))},
		{Name: "web.yaml", Content: []byte(deployment(1, ""))},
	}, "ml")
	if err != nil {
		t.Fatal(err)
	}
	advice, err := fleetWith(t, host("a1")).Advice().Advise(t.Context(), reading.Request)
	if err != nil {
		t.Fatal(err)
	}
	wantRefused(t, advice, "ResourceQuota compute")
}

func TestNodesRankByTheirOwnDoubts(t *testing.T) {
	tainted := strings.Replace(host("a1"), "status:", "spec: {taints: [{key: control-plane, effect: NoSchedule}]}, status:", 1)
	a := fleetWith(t, tainted+host("b1"))
	gang := strings.Replace(deployment(2, "runtimeClassName: kata"), "app: web", "scheduling.x-k8s.io/pod-group: g", 1)
	daemons := strings.NewReplacer("Deployment", "DaemonSet", "replicas: 1, ", "").Replace(deployment(1, "runtimeClassName: kata"))
	for _, workload := range []string{deployment(2, "runtimeClassName: kata"), gang, daemons} {
		advice := adviseOn(t, a, workload)
		wantVerdict(t, advice, "MAY_FAIL", "RuntimeClass kata was not given")
		for _, placement := range advice.GetPlacements() {
			if placement.GetNode() != "b1" {
				t.Errorf("%s is placed on the tainted node", workload)
			}
		}
	}
}

func TestTaintIsADoubtWhereARuleMayAddTheToleration(t *testing.T) {
	a := fleetWith(t, strings.Replace(host("a1"), "status:", "spec: {taints: [{key: sandbox, effect: NoSchedule}]}, status:", 1))
	wantVerdict(t, adviseOn(t, a, deployment(1, "")), "NO_FIT", "")
	wantVerdict(t, adviseOn(t, a, deployment(1, "runtimeClassName: kata")), "MAY_FAIL", "taint sandbox")
	wantVerdict(t, adviseOn(t, a, podManifest("p", "labels: {kueue.x-k8s.io/queue-name: q}", "")), "MAY_FAIL", "taint sandbox")
	wantVerdict(t, adviseOn(t, a, podManifest("p", "uid: u", "runtimeClassName: kata")), "NO_FIT", "")
}
