package nodereport

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Summary returns a node in a few figures.
func Summary(node *model.Node) *headroomv1.NodeSummary {
	summary := reportSummary(node.Report)
	summary.TopologyPolicy = topologyPolicyOf(node)
	for _, pod := range node.Pods {
		if pod.Held {
			summary.HeldPods++
		}
	}
	for i := range node.Devices {
		if node.Devices[i].Status == class.Unhealthy {
			summary.UnhealthyDevices++
		}
	}
	if node.Approximate {
		summary.NumaNodes = int32(node.NUMATotals.Report.NUMANodes)
	}
	if node.Setting.NoKubelet {
		return summary
	}
	summary.HasKubelet = true
	summary.Pods = int32(len(node.Pods)) - summary.GetHeldPods()
	summary.RequestsEstimated = slices.ContainsFunc(node.Pods, func(p *model.Pod) bool { return p.Estimated })
	addTotals(summary, node)
	if node.Cordoned {
		summary.Conditions = append(summary.Conditions, "cordoned")
	}
	if node.NotReady {
		summary.Conditions = append(summary.Conditions, "not ready")
	}
	return summary
}

// reportSummary returns the part of a summary that comes from a report. report may be nil.
func reportSummary(report *model.Report) *headroomv1.NodeSummary {
	if report == nil {
		return &headroomv1.NodeSummary{}
	}
	summary := &headroomv1.NodeSummary{
		NumaNodes:   int32(report.NUMANodes),
		MemoryBytes: report.MemoryBytes,
		Cpus: map[string]int32{
			"reserved":  int32(report.CPUs.Reserved),
			"exclusive": int32(report.CPUs.Exclusive),
			"pooled":    int32(report.CPUs.Pooled),
			"shared":    int32(report.CPUs.Shared),
			"unknown":   int32(report.CPUs.Unknown),
		},
	}
	for _, pod := range report.Pods {
		if pod.Drifts {
			summary.DriftingPods++
		}
	}
	for _, source := range report.FailedSources {
		summary.FailedSources = append(summary.FailedSources, source.Name)
	}
	return summary
}

// topologyPolicyOf returns the Topology Manager's policy, followed by "/pod" under the pod scope. It is empty if unknown.
func topologyPolicyOf(node *model.Node) string {
	policy := node.KubeletPolicy()
	if policy.TopologyScope == "pod" && policy.TopologyPolicy != "none" {
		return policy.TopologyPolicy + "/pod"
	}
	return policy.TopologyPolicy
}

func addTotals(summary *headroomv1.NodeSummary, node *model.Node) {
	summary.Allocatable = map[string]string{}
	summary.Requested = map[string]string{}
	for _, total := range node.Setting.Totals {
		summary.Allocatable[total.Resource] = amount.Format(total.Resource, total.Allocatable)
		if requested, known := Requested(node, total); known {
			summary.Requested[total.Resource] = amount.Format(total.Resource, requested)
		}
	}
	summary.SharedDevices = map[string]int32{}
	for i := range node.Devices {
		item := &node.Devices[i]
		if item.Status != class.Unhealthy && node.Devices.HasSlotsOf(item.Resource) {
			summary.SharedDevices[item.Resource]++
		}
	}
}

// Requested returns how much of one of a node's totals its pods request, as a summary shows it.
func Requested(node *model.Node, total kubelet.Total) (_ int64, known bool) {
	unbounded := total.Most >= amount.Max && total.Least == 0 && total.Allocatable > 0
	if node.MayHaveMorePods || unbounded {
		return 0, false
	}
	// An estimate that has an upper bound lies midway between its two bounds.
	if total.Most < amount.Max {
		return (total.Least + total.Most) / 2, true
	}
	return total.Least, true
}
