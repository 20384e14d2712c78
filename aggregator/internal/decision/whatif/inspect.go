package whatif

import (
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// inspector finds what would block the drain of a fleet's nodes, and what a drain or an outage would lose.
// It does not ask whether the pods have another place.
type inspector struct {
	fleet       placement.Fleet
	gangs       runningGangs
	permissions Permissions
	// knowsNoPod is set when the fleet has no pod at all, as when it was read from a list of nodes alone.
	knowsNoPod bool
}

func newInspector(fleet placement.Fleet, permissions Permissions) *inspector {
	i := &inspector{fleet: fleet, gangs: gangsOf(fleet.Snapshot), permissions: permissions, knowsNoPod: true}
	for range fleet.AllPods() {
		i.knowsNoPod = false
		break
	}
	return i
}

// inspectDrain adds the findings of draining some nodes at the same time.
func (i *inspector) inspectDrain(nodes []*model.Node, found *findings) {
	for _, node := range nodes {
		i.inspectNode(node, found)
		if node.ProtectedBy != "" {
			found.addNode(node, reason.DrainFinding{Kind: reason.ProtectedByAnnotation, Effect: reason.Blocks, Subject: node.ProtectedBy})
		}
	}
	pods := leavingPods(nodes...)
	for _, pod := range pods {
		i.inspectLosses(pod, i.permissions, found)
		if annotation := pod.Disruption.ProtectedBy; annotation != "" {
			found.addPod(pod, reason.DrainFinding{Kind: reason.ProtectedByAnnotation, Effect: reason.Blocks, Subject: annotation})
		}
	}
	i.inspectBudgets(pods, found)
}

// inspectOutage adds the findings of losing some nodes. Nothing blocks an outage, and only what does not come back is a loss.
func (i *inspector) inspectOutage(nodes []*model.Node, found *findings) {
	for _, node := range nodes {
		i.inspectNode(node, found)
	}
	permissions := append(Permissions{MayDeleteLocalData, MayRestartGangs}, i.permissions...)
	for _, pod := range leavingPods(nodes...) {
		i.inspectLosses(pod, permissions, found)
		if pod.Disruption.WaitsForNodeDeletion && pod.Workload != "" {
			found.addPod(pod, reason.DrainFinding{Kind: reason.WaitsForNodeDeletion, Effect: reason.Accepted})
		}
	}
}

func (i *inspector) inspectNode(node *model.Node, found *findings) {
	if i.mayHaveUnknownPods(node) {
		found.addNode(node, reason.DrainFinding{Kind: reason.PodsUnknown, Effect: reason.Doubtful})
	}
	for _, pod := range node.Pods {
		if pod.Held {
			found.addPod(runningPod{Pod: pod, node: node}, reason.DrainFinding{Kind: reason.HoldLosesPlace, Effect: reason.Doubtful})
		}
	}
}

func (i *inspector) mayHaveUnknownPods(node *model.Node) bool {
	switch {
	case node.Watched:
		return i.fleet.Lost != nil
	case node.Report == nil:
		return i.knowsNoPod
	}
	return node.MayHaveMorePods || node.StaleAt(i.fleet.StaleBefore)
}

func (i *inspector) inspectLosses(pod runningPod, permissions Permissions, found *findings) {
	disruption := pod.Disruption
	if !disruption.Known {
		found.addPod(pod, reason.DrainFinding{Kind: reason.PodObjectMissing, Effect: reason.Doubtful})
		return
	}
	if pod.Workload == "" {
		found.addPod(pod, reason.DrainFinding{Kind: reason.NotReplaced, Effect: permissions.effectOf(MayDeleteUnownedPods)})
	}
	if disruption.LocalVolumes != "" {
		effect := reason.Accepted
		if disruption.HasLocalData {
			effect = permissions.effectOf(MayDeleteLocalData)
		}
		found.addPod(pod, reason.DrainFinding{Kind: reason.LocalStorage, Effect: effect, Subject: disruption.LocalVolumes})
	}
	if members := i.gangs.membersWith(pod.Pod); members != nil {
		found.addPod(pod, reason.DrainFinding{
			Kind:    reason.GangStops,
			Effect:  permissions.effectOf(MayRestartGangs),
			Subject: pod.Namespace() + "/" + disruption.Gang,
			Count:   len(members),
		})
	}
}

// inspectBudgets finds the pods that the eviction API would refuse if all of them were evicted at once.
func (i *inspector) inspectBudgets(pods []runningPod, found *findings) {
	areUnknown := budgetsAreUnknown(i.fleet)
	byBudget := map[*kubeobject.DisruptionBudget][]runningPod{}
	for _, pod := range pods {
		if areUnknown {
			found.addPod(pod, reason.DrainFinding{Kind: reason.BudgetsUnknown, Effect: reason.Doubtful})
		}
		budgets := budgetsForEviction(pod.Pod, i.fleet.Objects)
		if len(budgets) == 1 {
			byBudget[budgets[0]] = append(byBudget[budgets[0]], pod)
		}
		if len(budgets) > 1 {
			var names []string
			for _, budget := range budgets {
				names = append(names, nameOfBudget(budget))
			}
			found.addPod(pod, reason.DrainFinding{Kind: reason.SeveralBudgets, Effect: reason.Blocks, Subject: strings.Join(names, ", ")})
		}
	}
	for budget, covered := range byBudget {
		if len(covered) <= budget.Allowed {
			continue
		}
		finding := reason.DrainFinding{Kind: reason.BudgetExhausted, Effect: reason.Blocks, Subject: nameOfBudget(budget)}
		if budget.Allowed > 0 {
			finding.Kind = reason.BudgetWaits
			finding.Effect = reason.Doubtful
			finding.Count = budget.Allowed
		}
		for _, pod := range covered {
			found.addPod(pod, finding)
		}
	}
}
