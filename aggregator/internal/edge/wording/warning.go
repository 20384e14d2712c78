package wording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/figure"
)

// namedNodes is how many nodes a warning names.
const namedNodes = 5

// Warnings says what an answer leaves out or assumes.
func Warnings(warnings []reason.Warning) []string {
	var sentences []string
	for _, w := range warnings {
		sentences = append(sentences, cmp.Or(adviceWarning(w), ruleWarning(w), planningWarning(w), fromName(w)))
	}
	return sentences
}

func adviceWarning(w reason.Warning) string {
	const likeAnyPod = ", so the pod is scheduled as if it had no hold"
	switch w := w.(type) {
	case reason.EmptyFleet:
		return "the fleet has no nodes"
	case reason.ObjectsOutdated:
		return w.Err.Error()
	case reason.SoftRulesNotEvaluated:
		return w.Pod + ": " + notEvaluated + strings.Join(w.Rules, "; ")
	case reason.CPUsShared:
		return w.Pod + ": only whole CPUs of a Guaranteed pod can be kept on one NUMA node; its CPUs are shared"
	case reason.FitsOnlyAlone:
		return w.Pod + " has room alone but not beside the pods before it; other places and orders were not tried, and may leave room"
	case reason.OrderMatters:
		return "pods with different requests share a node, and the kubelet may reject some of the pods if they arrive in another order"
	case reason.HoldsKeepRoom:
		return "some resources are reserved by holds, and do not count as free; 'headroom holds' lists the holds"
	case reason.DevicesNotNamed:
		return "no hold was taken, because Headroom could not tell which devices some of the pods would get"
	case reason.HoldKeepsPlace:
		return "hold " + w.Hold + " keeps its place, so no other node was considered"
	case reason.HoldLostPlace:
		return "hold " + w.Hold + " has lost its place on " + w.Node + likeAnyPod
	case reason.HoldHasNoPlace:
		return fmt.Sprintf("no active hold %.253q has a place for the pod", w.Hold) + likeAnyPod
	case reason.NodeCaveat:
		return figure.FirstFew(w.Nodes, namedNodes) + ": " + caveat(w.Caveat)
	}
	return ""
}

var caveats = map[reason.CaveatKind]string{
	reason.SampleNode:       "sample data, which describes no real machine",
	reason.TotalsOnly:       "judged on node totals alone, since no exporter describes the kubelet, which may still refuse the pod",
	reason.AssumedEmpty:     "no pod is known there, so the node is taken to be empty",
	reason.NUMATotalsOnly:   "judged on a NodeResourceTopology, which does not tell the kubelet's options, so it may still refuse the pod",
	reason.NoNodeObject:     "no Node object is known, so taints, cordons and readiness are not checked",
	reason.MayListEndedPods: "a kubelet before 1.34 also lists pods that have ended, and no cgroup or Pod object shows which pods still run",
}

func caveat(c reason.Caveat) string {
	if c.Kind == reason.NewerKubelet {
		const format = "kubelet %s is assumed to decide as 1.%d does, the newest version that Headroom was tested against"
		return fmt.Sprintf(format, c.KubeletVersion, c.NewestCompared)
	}
	return caveats[c.Kind]
}

// whyPodsStay has the words that follow "because they".
var whyPodsStay = map[reason.Immovable]string{
	reason.NoOtherPlace:        "are not sure to be admitted anywhere else",
	reason.OverBudget:          "are protected by a disruption budget",
	reason.DaemonOrStatic:      "belong to a DaemonSet or are static",
	reason.NoPodObject:         "have no Pod object, so it is unknown what they need; watch the cluster, or add the pods with --from",
	reason.NoController:        "have no controller to start them again",
	reason.HasUnevaluatedRules: "have rules that advice does not evaluate, such as another scheduler's",
	reason.Protected:           "or their nodes have an annotation that forbids eviction",
	reason.HasLocalData:        "would lose local data, which --delete-emptydir-data accepts",
	reason.HigherPriority:      "have a higher priority, which --move-higher-priority accepts",
	reason.GangMustStay:        "are in a gang of which another pod must stay",
	reason.GangTooLarge:        "are in a gang of more pods than --max-moves",
}

func planningWarning(w reason.Warning) string {
	switch w := w.(type) {
	case reason.SilentNodesLeftOut:
		return fmt.Sprintf("stale nodes, whose exporters have stopped reporting, are left out: %d", w.Nodes)
	case reason.DisplacedWithoutPodObject:
		const unknown = "so their node selectors and tolerations are unknown, as is whether a DaemonSet runs them"
		return fmt.Sprintf("%d displaced pods have no Pod object, %s", w.Pods, unknown)
	case reason.DisplacedWithoutController:
		return fmt.Sprintf("displaced pods that have no controller, so that nothing would start them again: %d", w.Pods)
	case reason.NoPurchaseHelps:
		return "no number of nodes of these types makes everything fit; a new node has the labels of the node that it copies, and so is in the same rack"
	case reason.NoPlanFound:
		return fmt.Sprintf("no way to make room was found with at most %d moves", w.MaxMoves)
	case reason.ConsolidationStopped:
		return fmt.Sprintf("more nodes might be emptied with more than %d moves", w.MaxMoves)
	case reason.ConsolidationGaveUp:
		return fmt.Sprintf("the search ended after %d tries in which some pod had no other place; select fewer nodes to try others", w.Tries)
	case reason.NoBudgetsGiven:
		return "no disruption budgets were given; if the cluster has any, add 'kubectl get pdb -A -o json'"
	case reason.PodsStay:
		return fmt.Sprintf("pods that stay because they %s: %d", whyPodsStay[w.Because], w.Pods)
	}
	return ""
}
