package model

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file finds the pods of holds on nodes that are not in a watched cluster. Only reports tell of those pods.

// reportedHoldRef returns nil for a pod that names no hold.
func reportedHoldRef(p *headroomv1.Pod) *HoldRef {
	if p.GetHold() == "" {
		return nil
	}
	if p.Rank == nil || p.GetRank() < 0 {
		return &HoldRef{Hold: p.GetHold(), Index: -1}
	}
	return &HoldRef{Hold: p.GetHold(), Index: int(p.GetRank()), Alias: strings.TrimSuffix(p.GetGenerateName(), "-")}
}

// Believed reports whether the report is an exporter's own, and neither a stand-in nor set aside.
func (r *Report) Believed() bool {
	return !r.isStandIn() && !slices.Contains(r.summary.GetFailedSources(), kubelet.WholeSnapshot)
}

// UnwatchedPodsOf yields each reported pod that names one of the plans or has the name of a member, with its node.
// It reads every report, so it leaves out the plans that keep no pools or declared resources.
func UnwatchedPodsOf(nodes Nodes, plans ...*Plan) iter.Seq2[string, *Pod] {
	ids := map[string]bool{}
	names := map[string]bool{}
	for _, plan := range plans {
		if !plan.KeepsDeclared {
			continue
		}
		ids[plan.ID] = true
		for _, m := range plan.Members {
			if m.ByName {
				names[cmp.Or(m.Namespace, "default")+"/"+m.Name] = true
			}
		}
	}
	return func(yield func(string, *Pod) bool) {
		if len(ids) == 0 {
			return
		}
		for node := range nodes.From("") {
			for _, pod := range node.UnwatchedPods() {
				namesPlan := pod.HoldRef != nil && ids[pod.HoldRef.Hold]
				belongs := namesPlan || names[pod.Name]
				if belongs && !yield(node.Name, pod) {
					return
				}
			}
		}
	}
}

// UnwatchedPods returns the pods in the node's report, or none if a watch tells of the node's pods.
func (s Sources) UnwatchedPods() []*Pod {
	if s.watched() || s.Report == nil {
		return nil
	}
	return s.Report.pods
}
