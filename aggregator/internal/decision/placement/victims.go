package placement

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file finds the pods that the scheduler would evict from one node.

// highestUserPriority is the highest priority that a PriorityClass of a cluster's own can have.
const highestUserPriority = 1_000_000_000

// priority returns the pod's priority, or the highest that it could have if its class is unknown.
func (p *podInfo) priority() int32 {
	if p.priorityUnknown {
		return highestUserPriority
	}
	return p.Pod.Priority
}

// mayPreempt reports whether the scheduler would evict pods for a pod, and the fleet has any of a lower priority.
func (p *planner) mayPreempt(pod *podInfo) bool {
	if p.NoPreemption || p.forHold || pod.namesNode() || pod.Spec.PreemptionPolicy == corev1.PreemptNever {
		return false
	}
	for node := range p.fleet.From("") {
		if node.LowestPriority < pod.priority() {
			return true
		}
	}
	return false
}

func canBeEvicted(pod *model.Pod, priority int32) bool {
	return pod.Priority < priority && !pod.Held && pod.NominatedNode == ""
}

// lowerPriorityPods returns every pod that a pod of some priority could evict.
func (p *planner) lowerPriorityPods(priority int32) []index.PodOnNode {
	var pods []index.PodOnNode
	for pod := range p.fleet.AllPods() {
		if canBeEvicted(pod.Pod, priority) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// preemption is the pods that the scheduler would evict from one node.
type preemption struct {
	node string
	// victims has the most important pod first. It is empty if the scheduler accepts the node as it is.
	victims []*model.Pod
	// overBudget counts the victims whose eviction breaks a disruption budget.
	overBudget int
}

// startOf returns a pod's start. A pod that has not started counts as the latest.
func startOf(pod *model.Pod) int64 { return cmp.Or(pod.StartedAt, math.MaxInt64) }

func mostImportantFirst(a, b *model.Pod) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(startOf(a), startOf(b)), cmp.Compare(a.Name, b.Name))
}

// leastHarmFirst orders preemptions as the scheduler does. It chooses among equals at random, where this goes by name.
func leastHarmFirst(a, b *preemption) int {
	if len(a.victims) == 0 || len(b.victims) == 0 {
		return cmp.Or(len(a.victims)-len(b.victims), cmp.Compare(a.node, b.node))
	}
	return cmp.Or(
		cmp.Compare(a.overBudget, b.overBudget),
		cmp.Compare(a.victims[0].Priority, b.victims[0].Priority),
		cmp.Compare(sumOfPriorities(a.victims), sumOfPriorities(b.victims)),
		cmp.Compare(len(a.victims), len(b.victims)),
		cmp.Compare(startOf(b.victims[0]), startOf(a.victims[0])),
		cmp.Compare(a.node, b.node),
	)
}

// sumOfPriorities counts each priority from the lowest possible one, so that one more victim never lowers the sum.
func sumOfPriorities(pods []*model.Pod) int64 {
	sum := int64(0)
	for _, pod := range pods {
		sum += int64(pod.Priority) - math.MinInt32
	}
	return sum
}

// victimsOn returns nil if evicting every pod of a lower priority would not make the scheduler accept a node.
// Otherwise it keeps as many of those pods as it can: first those that a budget protects, and the most important first.
func (p *planner) victimsOn(name string, pod *podInfo) *preemption {
	node := p.candidate(name, p.fleet.Get(name))
	if node.Node == nil || !p.hasDevicesFor(node, pod) {
		return nil
	}
	lower := slices.DeleteFunc(slices.Clone(node.Pods), func(other *model.Pod) bool { return !canBeEvicted(other, pod.priority()) })
	countPods(pod.filters, node.Number, lower, -1)
	gone := slices.Clone(lower)
	defer func() { countPods(pod.filters, node.Number, gone, 1) }()
	if !schedulerAccepts(node, pod, gone) {
		return nil
	}
	slices.SortFunc(lower, mostImportantFirst)
	protected, others := p.splitByBudgets(lower)
	result := &preemption{node: name}
	for i, other := range slices.Concat(protected, others) {
		fewer := slices.DeleteFunc(slices.Clone(gone), func(g *model.Pod) bool { return g == other })
		countPods(pod.filters, node.Number, []*model.Pod{other}, 1)
		if schedulerAccepts(node, pod, fewer) {
			gone = fewer
			continue
		}
		countPods(pod.filters, node.Number, []*model.Pod{other}, -1)
		result.victims = append(result.victims, other)
		if i < len(protected) {
			result.overBudget++
		}
	}
	slices.SortFunc(result.victims, mostImportantFirst)
	return result
}

// hasDevicesFor reports whether a node has the devices of a pod's classes and claims. The scheduler evicts no pod for those.
func (p *planner) hasDevicesFor(node *candidateNode, pod *podInfo) bool {
	if len(pod.Requests) == 0 {
		return true
	}
	decision := node.Admit(pod.PodSet, p.clusterResources, kubelet.Options{IgnoreTotals: true})
	if decision.Verdict != reason.NoFit {
		return true
	}
	byDevices := []reason.RefusalKind{reason.RefusedClassExhausted, reason.RefusedDeviceConstraint, reason.RefusedClaimElsewhere}
	return !slices.Contains(byDevices, decision.Refusals[0].Cause.RefusalKind())
}

// schedulerAccepts applies the totals and the rules, but not the kubelet, to a node without some pods.
// The pod's filters must not count those pods.
func schedulerAccepts(node *candidateNode, pod *podInfo, gone []*model.Pod) bool {
	for _, request := range pod.Shape.Requests() {
		total, listed := node.Kubelet.Totals.Find(request.Resource)
		free := total.Allocatable - total.Least
		for _, other := range gone {
			for _, freed := range other.Requests {
				if freed.Resource == request.Resource {
					free += freed.Amount
				}
			}
		}
		sizeIsKnown := listed || request.Resource != amount.Storage
		if request.Amount > max(0, free) && sizeIsKnown {
			return false
		}
	}
	info := node.NodeInfo
	info.Pods = slices.DeleteFunc(slices.Clone(info.Pods), func(other *model.Pod) bool { return slices.Contains(gone, other) })
	return pod.filters.Filter(info).Refusal == nil && pod.filters.CountedAt(node.Number).Verdict != reason.NoFit
}

// splitByBudgets separates the pods that their disruption budgets could not spare if all of the pods were evicted in order.
func (p *planner) splitByBudgets(pods []*model.Pod) (protected, others []*model.Pod) {
	evictions := map[*kubeobject.DisruptionBudget]int{}
	for _, pod := range pods {
		isProtected := false
		for _, budget := range p.budgetsOf(pod) {
			evictions[budget]++
			isProtected = isProtected || p.evictions[budget]+evictions[budget] > budget.Allowed
		}
		if isProtected {
			protected = append(protected, pod)
		} else {
			others = append(others, pod)
		}
	}
	return protected, others
}

// budgetsOf returns the budgets that the scheduler weighs for a pod. It ignores a budget with an empty selector, and a pod without labels.
func (p *planner) budgetsOf(pod *model.Pod) []*kubeobject.DisruptionBudget {
	if len(pod.Labels) == 0 {
		return nil
	}
	return slices.DeleteFunc(pod.Budgets(p.fleet.Objects), func(budget *kubeobject.DisruptionBudget) bool { return budget.Selector.Empty() })
}
