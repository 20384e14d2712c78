package model_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// nodeUse is what the pods of a node take. The CPUs are whole CPUs.
type nodeUse struct {
	LeastCPUs, MostCPUs, LeavingCPUs    int64
	UsedGPUs, ReservedGPUs, LeavingGPUs int64
}

func useOf(node *model.Node) nodeUse {
	total, _ := node.Setting.Totals.Find(amount.CPU)
	use := nodeUse{
		LeastCPUs:   total.Least / amount.PerCPU,
		MostCPUs:    total.Most / amount.PerCPU,
		LeavingCPUs: total.Leaving / amount.PerCPU,
	}
	for _, item := range node.Devices {
		use.UsedGPUs += item.Used.Units
		use.ReservedGPUs += item.Reserved
		if item.Leaving {
			use.LeavingGPUs++
		}
	}
	return use
}

func TestReportedAndBoundPodsAreMerged(t *testing.T) {
	for name, test := range map[string]struct {
		bound   []*model.Pod
		watched bool
		want    nodeUse
	}{
		"a pod in both sources counts once": {
			bound: []*model.Pod{gpuPod("a", model.Active)},
			want:  nodeUse{LeastCPUs: 2, MostCPUs: 2, UsedGPUs: 1},
		},
		"a pod that is not reported yet reserves its GPU": {
			bound: []*model.Pod{gpuPod("a", model.Active), gpuPod("b", model.Active)},
			want:  nodeUse{LeastCPUs: 4, MostCPUs: 4, UsedGPUs: 1, ReservedGPUs: 1},
		},
		"a terminating pod still counts": {
			bound: []*model.Pod{gpuPod("a", model.Terminating)},
			want:  nodeUse{LeastCPUs: 2, MostCPUs: 2, LeavingCPUs: 2, UsedGPUs: 1, LeavingGPUs: 1},
		},
		"an ended pod takes nothing":   {bound: []*model.Pod{gpuPod("a", model.Ended)}},
		"a rejected pod takes nothing": {bound: []*model.Pod{gpuPod("a", model.Rejected)}},
		"a pod that the watch lacks may have gone": {
			watched: true,
			want:    nodeUse{MostCPUs: 2, UsedGPUs: 1, LeavingGPUs: 1},
		},
	} {
		sources := model.Sources{NodeObject: &model.Object{Watched: test.watched}}
		sources.SetReport(reportOf(t, machineRunning(t, "a")), 1, scenario.Now)
		for _, pod := range test.bound {
			sources.SetPod(*pod, scenario.Now)
		}
		expect(t, name, useOf(nodeFrom(sources)), test.want)
	}
}

func TestGPUsOfANodeWithoutAnExporterAreCountedFromRequests(t *testing.T) {
	node := nodeFrom(model.Sources{
		NodeObject: &model.Object{Allocatable: amount.Map{amount.CPU: 8000, sample.GPU: 4}},
		BoundPods:  []*model.Pod{gpuPod("a", model.Active), gpuPod("b", model.Active), gpuPod("c", model.Ended)},
	})
	expect(t, "use", useOf(node), nodeUse{LeastCPUs: 4, MostCPUs: 4, UsedGPUs: 2})
	expect(t, "GPUs", node.Devices[0].Units, 4)
}

func TestVariantsOfANode(t *testing.T) {
	node := nodeFrom(model.Sources{Report: reportOf(t, machineRunning(t, "a", "b"))})
	first := gpuPod("a", model.Active)
	onePod := nodeUse{LeastCPUs: 2, MostCPUs: 2, UsedGPUs: 1}

	expect(t, "without one pod", useOf(node.WithoutPods([]*model.Pod{first})), onePod)
	expect(t, "before one pod came", useOf(nodeFrom(node.SourcesBefore(first))), onePod)
	expect(t, "emptied", useOf(node.Emptied()), nodeUse{})
	withThird := node.WithPendingPods([]*model.Pod{gpuPod("c", model.Active)})
	expect(t, "with a third pod", useOf(withThird), nodeUse{LeastCPUs: 6, MostCPUs: 6, UsedGPUs: 2, ReservedGPUs: 1})
	expect(t, "the node itself", useOf(node), nodeUse{LeastCPUs: 4, MostCPUs: 4, UsedGPUs: 2})
}

func TestNewNodeKeepsOnlyTheTaintsOfItsAdministrator(t *testing.T) {
	report := reportOf(t, machineRunning(t, "a"))
	old := nodeFrom(model.Sources{Report: report, NodeObject: &model.Object{
		Labels:   map[string]string{"pool": "gpu", "zone": "a"},
		Taints:   []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}, {Key: "dedicated"}},
		Cordoned: true,
	}})
	empty := report.WithoutPods().WithHealthyDevices().WithPolicy(kubelet.Policy{TopologyPolicy: "restricted"})
	node := old.AsNew("new", empty, []*model.Pod{scenario.Pod("daemon").Bound()}, map[string]string{"zone": "b"})

	expect(t, "labels", node.Labels, map[string]string{corev1.LabelHostname: "new", "pool": "gpu", "zone": "b"})
	expect(t, "taints", node.Taints, []corev1.Taint{{Key: "dedicated"}})
	expect(t, "cordoned", node.Cordoned, false)
	expect(t, "use", useOf(node), nodeUse{LeastCPUs: 1, MostCPUs: 1})
	expect(t, "new policy", node.KubeletPolicy().TopologyPolicy, "restricted")
	expect(t, "old policy", old.KubeletPolicy().TopologyPolicy, "single-numa-node")
}
