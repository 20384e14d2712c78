package queueing_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// gpuQuota returns one flavor of a resource group that covers GPUs. limits has more fields of the quota.
func gpuQuota(flavor string, nominal int, limits string) string {
	return fmt.Sprintf("{name: %s, resources: [{name: %s, nominalQuota: %d, %s}]}", flavor, sample.GPU, nominal, limits)
}

func gpuGroup(flavors ...string) string {
	return fmt.Sprintf("resourceGroups: [{coveredResources: [%s], flavors: [%s]}]", sample.GPU, strings.Join(flavors, ", "))
}

func clusterQueue(name, fields string, flavors ...string) string {
	return scenario.Manifest("ClusterQueue", name, fmt.Sprintf("spec: {namespaceSelector: {}, %s, %s}", gpuGroup(flavors...), fields))
}

// holder returns an admitted Workload that uses GPUs of the flavor a.
func holder(clusterQueue string, gpus int64, priority int32) *kueue.Workload {
	usage := kueue.Amounts{{Flavor: "a", Resource: sample.GPU}: gpus}
	return &kueue.Workload{
		Meta:      kubeobject.Meta{Namespace: "default", Name: clusterQueue + "-a"},
		Priority:  priority,
		Admission: &kueue.Admission{ClusterQueue: clusterQueue, Usage: usage},
	}
}

func waiter(priority int32) *kueue.Workload {
	return &kueue.Workload{Meta: kubeobject.Meta{Namespace: "default", Name: "early"}, Queue: "team", Priority: priority, Created: time.Unix(1, 0)}
}

// ledgerOf has the LocalQueue "team" of ClusterQueue "main", and the flavors a, b and tainted.
func ledgerOf(objects []string, workloads ...*kueue.Workload) *queueing.Ledger {
	fleet := scenario.Fleet()
	scenario.AddObjects(fleet,
		scenario.Manifest("LocalQueue", "team", "spec: {clusterQueue: main}"),
		scenario.Manifest("ResourceFlavor", "a", "spec: {nodeLabels: {pool: a}}"),
		scenario.Manifest("ResourceFlavor", "b", "spec: {nodeLabels: {pool: b}}"),
		scenario.Manifest("ResourceFlavor", "tainted", "spec: {nodeTaints: [{key: spot, effect: NoSchedule}]}"),
	)
	scenario.AddObjects(fleet, objects...)
	for _, w := range workloads {
		fleet.SetKubeObject(w)
	}
	return queueing.NewLedger(fleet.Snapshot().Objects, nil)
}

// gpuPod requests only GPUs, and has the priority 5.
func gpuPod(gpus int64) *model.PodSpec {
	limits := corev1.ResourceList{sample.GPU: amount.Quantity(sample.GPU, gpus)}
	return &model.PodSpec{Priority: new(int32(5)), Containers: []model.ContainerSpec{{Limits: limits}}}
}

func workloadOf(t *testing.T, specs ...*model.PodSpec) *queueing.Workload {
	w := &queueing.Workload{Namespace: "default", Queue: "team"}
	for _, spec := range specs {
		pod, err := workload.New(spec)
		if err != nil {
			t.Fatal(err)
		}
		w.PodSets = append(w.PodSets, queueing.PodSet{Pod: pod, Count: 1})
	}
	return w
}

// describe writes a decision as its flavors or its refusal, followed by its doubts.
func describe(d queueing.Decision) string {
	typeName := func(value any) string { return strings.Split(fmt.Sprintf("%T", value), ".")[1] }
	words := d.Flavors()
	if d.Borrows {
		words = append(words, "borrows")
	}
	if d.Refusal != nil {
		words = append(words, typeName(d.Refusal))
	}
	short, _ := d.Refusal.(queueing.QuotaShort)
	for _, s := range short.Shortages.Items() {
		words = append(words, fmt.Sprintf("%s:%d/%d", s.Flavor, s.Available, s.Most))
	}
	for _, doubt := range d.Doubts {
		words = append(words, typeName(doubt)+"?")
	}
	return strings.Join(words, " ")
}

func TestDecisions(t *testing.T) {
	fourGPUs := gpuPod(4)
	selectsB := gpuPod(4)
	selectsB.NodeSelector = map[string]string{"pool": "b"}
	alsoCPUs := scenario.Pod("p").GPUs(4).Spec()
	a := func(nominal int) string { return gpuQuota("a", nominal, "") }
	b := func(nominal int) string { return gpuQuota("b", nominal, "") }
	lender := clusterQueue("other", "cohortName: all", a(8))
	const preempts = "preemption: {withinClusterQueue: LowerPriority}"
	const strict = "queueingStrategy: StrictFIFO"
	withStatus := func(queue, status string) string {
		return strings.TrimSuffix(queue, "}") + ", status: {" + status + "}}"
	}
	reservesSix := "flavorsReservation: [{name: a, resources: [{name: nvidia.com/gpu, total: 6}]}]"
	withCPUs := holder("main", 1, 0)
	withCPUs.PodSets = []kueue.PodSet{{Name: "main", Count: 1, Spec: model.EncodeSpec(*alsoCPUs)}}
	withCPUs.Admission.Flavors = map[string]map[string]string{"main": {sample.GPU: "a"}}

	for name, c := range map[string]struct {
		objects   []string
		workloads []*kueue.Workload
		// pods is one pod with four GPUs, if it is left out.
		pods []*model.PodSpec
		want string
	}{
		"takes the first flavor with quota": {objects: []string{clusterQueue("main", "", a(2), b(4))}, want: "b"},
		"counts admitted workloads": {
			objects:   []string{clusterQueue("main", "", a(8), b(2))},
			workloads: []*kueue.Workload{holder("main", 6, 0)},
			want:      "QuotaShort a:2/8 b:2/2",
		},
		"counts the status if no workload is given": {
			objects: []string{withStatus(clusterQueue("main", "", a(8)), reservesSix)},
			want:    "QuotaShort a:2/8",
		},
		"does not count a workload and the status twice": {
			objects:   []string{withStatus(clusterQueue("main", "", a(10)), reservesSix)},
			workloads: []*kueue.Workload{holder("main", 6, 0)},
			want:      "a",
		},
		"borrows before it tries the next flavor": {objects: []string{clusterQueue("main", "cohortName: all", a(0), b(4)), lender}, want: "a borrows"},
		"tries the next flavor first if told to": {
			objects: []string{clusterQueue("main", "cohort: all, flavorFungibility: {whenCanBorrow: TryNextFlavor}", a(0), b(4)), lender},
			want:    "b",
		},
		"keeps to its borrowing limit": {
			objects: []string{clusterQueue("main", "cohortName: all", gpuQuota("a", 1, "borrowingLimit: 2")), lender},
			want:    "QuotaShort a:3/3",
		},
		"keeps to the other's lending limit": {
			objects: []string{clusterQueue("main", "cohortName: all", a(1)), clusterQueue("other", "cohortName: all", gpuQuota("a", 8, "lendingLimit: 2"))},
			want:    "QuotaShort a:3/3",
		},
		"borrows through a parent cohort": {
			objects: []string{clusterQueue("main", "cohortName: team", a(0)), scenario.Manifest("Cohort", "team", "spec: {parentName: all}"), lender},
			want:    "a borrows",
		},
		"admits nothing under a cycle of cohorts": {
			objects: []string{clusterQueue("main", "cohortName: all", a(8)), scenario.Manifest("Cohort", "all", "spec: {parentName: all}")},
			want:    "CohortCycle",
		},
		"passes over a flavor with a taint": {objects: []string{clusterQueue("main", "", gpuQuota("tainted", 8, ""), b(4))}, want: "b"},
		"passes over a flavor that the pod does not select": {
			objects: []string{clusterQueue("main", "", a(8), b(4))},
			pods:    []*model.PodSpec{selectsB},
			want:    "b",
		},
		"has no flavor for the pod": {objects: []string{clusterQueue("main", "", gpuQuota("tainted", 8, ""))}, want: "NoFlavorSuits"},
		"tries again with the first pod set in the next flavor": {
			objects: []string{clusterQueue("main", "", a(4), b(2))},
			pods:    []*model.PodSpec{gpuPod(2), fourGPUs},
			want:    "a b",
		},
		"refuses a resource that is not covered": {
			objects: []string{clusterQueue("main", "", a(8))},
			pods:    []*model.PodSpec{alsoCPUs},
			want:    "ResourceNotCovered",
		},
		"ignores a resource that Kueue is seen to ignore": {
			objects:   []string{clusterQueue("main", "", a(8))},
			workloads: []*kueue.Workload{withCPUs},
			pods:      []*model.PodSpec{alsoCPUs},
			want:      "a",
		},
		"is stopped":                      {objects: []string{clusterQueue("main", "stopPolicy: Hold", a(8))}, want: "QueueStopped"},
		"selects no namespace by default": {objects: []string{scenario.Manifest("ClusterQueue", "main", "spec: {"+gpuGroup(a(8))+"}")}, want: "NamespaceNotSelected"},
		"doubts a flavor that is missing": {objects: []string{clusterQueue("main", "", gpuQuota("c", 8, ""))}, want: "ObjectNotGiven?"},
		"waits behind an equal priority in StrictFIFO": {
			objects:   []string{clusterQueue("main", strict, a(8))},
			workloads: []*kueue.Workload{waiter(5)},
			want:      "BehindEarlierWorkload",
		},
		"overtakes a lower priority in StrictFIFO": {objects: []string{clusterQueue("main", strict, a(8))}, workloads: []*kueue.Workload{waiter(4)}, want: "a"},
		"overtakes in BestEffortFIFO":              {objects: []string{clusterQueue("main", "", a(8))}, workloads: []*kueue.Workload{waiter(9)}, want: "a"},
		"doubts StrictFIFO if the waiting workloads are not given": {
			objects: []string{withStatus(clusterQueue("main", strict, a(8)), "pendingWorkloads: 1")},
			want:    "a OthersMayComeFirst?",
		},
		"may preempt a lower priority": {
			objects:   []string{clusterQueue("main", preempts, a(8))},
			workloads: []*kueue.Workload{holder("main", 6, 4)},
			want:      "a MayPreempt?",
		},
		"cannot preempt an equal priority": {
			objects:   []string{clusterQueue("main", preempts, a(8))},
			workloads: []*kueue.Workload{holder("main", 6, 5)},
			want:      "QuotaShort a:2/8",
		},
		"has no doubt if the next flavor needs no preemption": {
			objects:   []string{clusterQueue("main", preempts, a(8), b(4))},
			workloads: []*kueue.Workload{holder("main", 6, 4)},
			want:      "b",
		},
		"may reclaim what it has lent": {
			objects:   []string{clusterQueue("main", "cohortName: all, preemption: {reclaimWithinCohort: Any}", a(4)), lender},
			workloads: []*kueue.Workload{holder("other", 12, 9)},
			want:      "a MayPreempt?",
		},
		"doubts only the admission checks of its flavor": {
			objects: []string{clusterQueue("main", "admissionChecksStrategy: {admissionChecks: [{name: x, onFlavors: [a]}, {name: z, onFlavors: [b]}]}", a(4), b(4))},
			want:    "a AdmissionCheckPending?",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.pods == nil {
				c.pods = []*model.PodSpec{fourGPUs}
			}
			got := describe(ledgerOf(c.objects, c.workloads...).Peek(workloadOf(t, c.pods...)))
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestRunsEqualAdmittingOneByOne(t *testing.T) {
	objects := []string{
		clusterQueue("main", "cohortName: all, flavorFungibility: {whenCanBorrow: TryNextFlavor}", gpuQuota("a", 7, ""), gpuQuota("b", 4, "")),
		clusterQueue("other", "cohortName: all", gpuQuota("a", 5, "")),
	}
	admit := func(limit int) (decisions []string) {
		ledger := ledgerOf(objects)
		for len(decisions) < 10 {
			run := ledger.AdmitRun(workloadOf(t, gpuPod(2)), min(limit, 10-len(decisions)))
			for range run.Count {
				decisions = append(decisions, describe(run.Decision))
			}
		}
		return decisions
	}
	const waits = "QuotaShort a:0/12 b:0/4"
	want := []string{"a", "a", "a", "b", "b", "a borrows", "a borrows", "a borrows", waits, waits}
	for _, limit := range []int{1, 10} {
		if diff := cmp.Diff(want, admit(limit)); diff != "" {
			t.Errorf("in runs of up to %d: %s", limit, diff)
		}
	}
}
