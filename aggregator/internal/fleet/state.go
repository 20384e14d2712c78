package fleet

import (
	"github.com/headroom/headroom/aggregator/internal/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// State returns what the node's kubelet is predicted from, but for holds.
func (n *Node) State() *headroomv1.NodeState {
	state, report := &headroomv1.NodeState{Name: n.Name}, n.Report
	if n.Approximate {
		report, state.Fingerprint = n.NUMATotals.report, n.NUMATotals.fingerprint
	}
	if report != nil {
		state.Snapshot, _ = report.Snapshot() // NewReport encoded it.
	}
	if o := n.NodeObject; o != nil {
		state.Labels, state.KubeletVersion, state.Allocatable = o.Labels, o.KubeletVersion, map[string]string{}
		state.Scheduling = &headroomv1.Scheduling{Cordoned: o.Cordoned, NotReady: o.NotReady}
		for _, t := range o.Taints {
			state.Scheduling.Taints = append(state.Scheduling.Taints, &headroomv1.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
		}
		for resource, total := range o.Allocatable {
			state.Allocatable[resource] = amount.Format(resource, total)
		}
	}
	for _, pod := range n.Pods {
		bound := &headroomv1.BoundPod{
			Name: pod.Name, Uid: pod.UID, Spec: pod.Demand.Spec(), Requests: map[string]string{},
			Admitted: !pod.Pending, Fate: pod.Fate, Reported: pod.Reported,
		}
		for _, ask := range pod.Requests[1:] {
			bound.Requests[ask.Resource] = amount.Format(ask.Resource, ask.Amount)
		}
		state.Pods = append(state.Pods, bound)
	}
	return state
}
