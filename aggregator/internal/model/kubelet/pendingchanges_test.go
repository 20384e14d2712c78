package kubelet_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// modelledNode is the model of a kubelet with the single-numa-node policy.
// NUMA node 0 has 6 CPUs to grant, NUMA node 1 has 8, and each has 1 GPU.
type modelledNode struct {
	*kubelet.Node
	setting kubelet.Setting
	pods    []*model.Pod
}

func nodeRunning(t *testing.T, pods ...sample.Pod) modelledNode {
	t.Helper()
	snapshot := sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 1}.Snapshot("n")
	for i, pod := range pods {
		pod.Name = fmt.Sprint("pod-", i)
		pod.MemoryGiB = 1
		if !sample.Start(snapshot, pod) {
			t.Fatalf("%+v does not fit", pod)
		}
	}
	report, err := nodereport.New(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	node := model.NewNode("n", model.Sources{Report: report}, nil, nil)
	return modelledNode{Node: node.Kubelet, setting: node.Setting, pods: report.Pods}
}

// admit asks only the resource managers about a pod.
func (n modelledNode) admit(pod *kubelet.Pod) kubelet.Decision {
	return kubelet.NewPossibleStates(n.Node, n.setting, kubelet.Alignment{}).Admit(pod, kubelet.Options{IgnoreTotals: true})
}

func podOf(cpus, gpus int) *kubelet.Pod {
	return scenario.Pod("p").CPUs(cpus).GPUs(gpus).PodSet().Shape
}

func TestPodsOnTheirWayToTheNode(t *testing.T) {
	large := podOf(8, 0)
	small := podOf(2, 0)
	for name, test := range map[string]struct {
		arrivals []kubelet.Arrival
		pod      *kubelet.Pod
		want     reason.Verdict
	}{
		"both fit in either order":              {[]kubelet.Arrival{{Pod: large}}, podOf(6, 0), reason.Fits},
		"only one of them can have NUMA node 1": {[]kubelet.Arrival{{Pod: large}}, large, reason.NoFit},
		"a running pod has NUMA node 1":         {[]kubelet.Arrival{{Pod: large, Past: true}}, large, reason.NoFit},
		"the other pod may not stay":            {[]kubelet.Arrival{{Pod: large, MayNotStay: true}}, large, reason.MayFail},
		"the other pod has come and gone":       {[]kubelet.Arrival{{Pod: large, Past: true, MayNotStay: true}}, large, reason.Fits},
		"both GPUs are spoken for":              {[]kubelet.Arrival{{Pod: podOf(2, 1)}, {Pod: podOf(2, 1)}}, podOf(2, 1), reason.NoFit},
		// After the small pod, NUMA node 0 is too small for the pod of 6 CPUs, which then takes NUMA node 1.
		"the order decides": {[]kubelet.Arrival{{Pod: small, MayNotStay: true}, {Pod: podOf(6, 0)}}, large, reason.MayFail},
	} {
		node := nodeRunning(t)
		node.Node = node.WithPendingChanges(node.setting.KubeletVersion, test.arrivals, nil)
		expect(t, name, node.admit(test.pod).Verdict, test.want)
	}
}

func TestPodThatLeavesTheNode(t *testing.T) {
	for name, test := range map[string]struct {
		releases kubelet.When
		want     reason.Verdict
	}{
		"it stays":                     {kubelet.Never, reason.NoFit},
		"only its init containers end": {kubelet.OnStart, reason.NoFit},
		"it is terminating":            {kubelet.AnyTime, reason.MayFail},
		"it has ended":                 {kubelet.BeforeNew, reason.Fits},
		"it was rejected":              {kubelet.AtOnce, reason.Fits},
	} {
		node := nodeRunning(t, sample.Pod{CPUs: 8, GPUs: 1})
		reported := []kubelet.ReportedPod{{Grants: node.pods[0].Grants, Releases: test.releases}}
		node.Node = node.WithPendingChanges(node.setting.KubeletVersion, nil, reported)
		expect(t, name, node.admit(podOf(8, 1)).Verdict, test.want)
	}
}

// A kubelet before 1.34 lists an ended pod with resources that have since gone to another pod.
func TestEndedPodFreesNothingThatAnotherPodHas(t *testing.T) {
	node := nodeRunning(t, sample.Pod{CPUs: 8, GPUs: 1})
	grants := node.pods[0].Grants
	reported := []kubelet.ReportedPod{{Grants: grants, Releases: kubelet.AtOnce}, {Grants: grants, Releases: kubelet.Never}}
	node.Node = node.WithPendingChanges(node.setting.KubeletVersion, nil, reported)
	expect(t, "verdict", node.admit(podOf(8, 0)).Verdict, reason.NoFit)
}

func TestGrantsThatAPodStillLacks(t *testing.T) {
	node := nodeRunning(t, sample.Pod{CPUs: 2})
	grants := node.pods[0].Grants
	expect(t, "with CPUs and memory", node.HasYetToGrant(podOf(2, 0), grants), false)
	expect(t, "without its GPU", node.HasYetToGrant(podOf(2, 1), grants), true)
	expect(t, "with nothing", node.HasYetToGrant(podOf(2, 0), nil), true)
}
