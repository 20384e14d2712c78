package model

import (
	"cmp"
	"iter"
)

// This file finds the pods of holds on nodes that are not in a watched cluster. Only reports tell of those pods.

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
	return s.Report.Pods
}
