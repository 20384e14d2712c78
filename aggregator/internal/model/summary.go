package model

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// summarize returns the part of a node's summary that comes from its snapshot.
func summarize(s *headroomv1.NodeSnapshot) (*headroomv1.NodeSummary, error) {
	summary := &headroomv1.NodeSummary{NumaNodes: int32(len(s.GetMachine().GetNumaNodes())), Cpus: map[string]int32{}}
	c := s.GetCpus()
	for state, list := range map[string]string{
		"reserved":  c.GetReserved(),
		"exclusive": c.GetExclusive(),
		"pooled":    c.GetPooled(),
		"shared":    c.GetShared(),
		"unknown":   c.GetUnknown(),
	} {
		cpus, err := cpuset.Parse(list)
		if err != nil {
			return nil, fmt.Errorf("cpus.%s: %w", state, err)
		}
		summary.Cpus[state] = int32(cpus.Len())
	}
	for _, node := range s.GetMachine().GetNumaNodes() {
		summary.MemoryBytes += node.GetMemoryBytes()
	}
	policy := s.GetKubelet().GetPolicy()
	summary.TopologyPolicy = policy.GetTopologyManagerPolicy()
	if policy.GetTopologyManagerScope() == "pod" && summary.GetTopologyPolicy() != "none" {
		summary.TopologyPolicy += "/pod"
	}
	for _, source := range s.GetSources() {
		if source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED {
			summary.FailedSources = append(summary.FailedSources, source.GetName())
		}
	}
	return summary, nil
}

// Summary returns the node in a few figures.
func (n *Node) Summary() *headroomv1.NodeSummary {
	summary := &headroomv1.NodeSummary{}
	f := n.Facts
	if n.Report != nil {
		summary = proto.CloneOf(n.Report.summary)
	}
	for _, pod := range f.Pods {
		if pod.Held {
			summary.HeldPods++
		}
	}
	if f.Approximate {
		fromTotals := n.NUMATotals.report.summary
		summary.NumaNodes = fromTotals.GetNumaNodes()
		summary.TopologyPolicy = fromTotals.GetTopologyPolicy()
	}
	if f.Setting.NoKubelet {
		return summary
	}
	summary.HasKubelet = true
	summary.Pods = int32(len(f.Pods)) - summary.GetHeldPods()
	summary.RequestsEstimated = slices.ContainsFunc(f.Pods, func(p *Pod) bool { return p.Estimated })
	summary.Allocatable = map[string]string{}
	summary.Requested = map[string]string{}
	for _, total := range f.Setting.Totals {
		summary.Allocatable[total.Resource] = amount.Format(total.Resource, total.Allocatable)
		unbounded := total.Most >= amount.Max && total.Least == 0 && total.Allocatable > 0
		if f.MayHaveMorePods || unbounded {
			continue
		}
		// An estimate that has an upper bound lies midway between its two bounds.
		requested := total.Least
		if total.Most < amount.Max {
			requested = (total.Least + total.Most) / 2
		}
		summary.Requested[total.Resource] = amount.Format(total.Resource, requested)
	}
	if f.Cordoned {
		summary.Conditions = append(summary.Conditions, "cordoned")
	}
	if f.NotReady {
		summary.Conditions = append(summary.Conditions, "not ready")
	}
	return summary
}
