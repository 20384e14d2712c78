package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the sentences of preemption and of updates.

// Update says how a workload that has pods already would be updated.
func Update(u *placement.UpdateAdvice) string {
	var parts []string
	if u.Kept > 0 {
		parts = append(parts, "keeps "+counted(u.Kept, "running pod"))
	}
	if u.Replaced > 0 && u.ScalesToZero {
		return "stops " + counted(u.Replaced, "running pod")
	}
	if u.Replaced > 0 {
		parts = append(parts, fmt.Sprintf("replaces %s by %s", counted(u.Replaced, "running pod"), u.Strategy))
	}
	switch {
	case u.Unplaced > 0 && u.MayStallAt <= u.Started:
		parts = append(parts, fmt.Sprintf("stalls between new replicas %d and %d of %d", u.MayStallAt, u.Started+1, u.Started+u.Unplaced))
	case u.Unplaced > 0:
		parts = append(parts, fmt.Sprintf("stalls at new replica %d of %d", u.Started+1, u.Started+u.Unplaced))
	case u.Started > 0:
		parts = append(parts, "starts "+counted(u.Started, "new pod"))
	case u.Replaced == 0:
		parts = append(parts, "needs no new pod")
	}
	return strings.Join(parts, ", and ")
}

func preemptionDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.NeedsPreemption:
		text := fmt.Sprintf("it starts on %s only by preempting %s", d.Node, strings.Join(d.Victims.Items(), ", "))
		if d.OverBudget > 0 {
			text += ", which breaks a disruption budget"
		}
		return text
	case reason.SchedulerPrefersRejectingNode:
		return "unless Headroom's extender enforces, the scheduler prefers " + d.Node + ", whose kubelet would reject the pod"
	case reason.GrantsUnknownAfterStop:
		return "new pods reach the node before old ones stop, so it is unknown which NUMA nodes are then free"
	case reason.DependsOnStopOrder:
		return "the rollout stalls if the controller stops or adds old pods in another order"
	case reason.UpdateWaitsForPod:
		return d.Workload + " waits for " + d.Pod
	case reason.MayBeReplaced:
		return "it depends on whether the running pods of " + d.Workload + " are replaced"
	}
	return ""
}

func ruleWarning(w reason.Warning) string {
	switch w := w.(type) {
	case reason.PreemptionDoesNotHelp:
		const format = "the scheduler would preempt %s on %s, and the kubelet would still reject the pod: %s"
		return fmt.Sprintf(format, strings.Join(w.Victims.Items(), ", "), w.Node, Refusal(w.Refusal, "it"))
	case reason.ReplicasFitOnlyInSomeOrder:
		return w.Pod + ": its rules depend on where earlier pods go; other places were not tried, and may let more replicas start"
	case reason.TemplateMayHaveChanged:
		return "the running pods of " + w.Workload + " may have settings that the template lacks. " +
			"If a webhook added those, the pods stay; if the template lost them, the pods are replaced. The verdict covers both"
	case reason.UpdateIsBlocked:
		return w.Workload + " goes on only once its pod " + w.Pod + " is ready. If that pod has an older template, delete it after the update"
	case reason.StagesNotAllTried:
		return "the pods that start after others complete can overlap in too many ways to try them all"
	case reason.StageFitsOnlyAlone:
		return "each stage has room, but no place was found for the pods that run through several stages which leaves room in all of them"
	case reason.JobMayHaveFinishedPods:
		return w.Workload + " runs fewer pods than its parallelism, and there is no room for more; it needs none if its other pods have finished"
	case reason.FitsOnceOthersStop:
		return w.Pod + ": it has room only if another workload of the request stops the right pods"
	case reason.NamespaceDoesNotExist:
		return "the cluster has no namespace " + w.Namespace + "; the advice is for a new one"
	}
	return ""
}
