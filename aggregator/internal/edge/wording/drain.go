package wording

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// DrainFinding says what a drain or an outage would run into. The sentence does not name the finding's pods and nodes.
func DrainFinding(f reason.DrainFinding) string {
	switch f.Kind {
	case reason.BudgetExhausted:
		return "the disruption budget " + f.Subject + " allows no eviction now"
	case reason.BudgetWaits:
		const format = "the disruption budget %s allows only %s now, so the drain waits until replacements are ready"
		return fmt.Sprintf(format, f.Subject, counted(f.Count, "eviction"))
	case reason.SeveralBudgets:
		return "the API server evicts no pod that has several disruption budgets (" + f.Subject + ")"
	case reason.BudgetsUnknown:
		return "the cluster's disruption budgets cannot be read; 'headroom doctor' says why"
	case reason.ProtectedByAnnotation:
		return "the annotation " + f.Subject + " forbids eviction, although kubectl drain would ignore it"
	case reason.NotReplaced:
		return "a pod without a controller does not come back" + acceptedBy(f, "--force")
	case reason.LocalStorage:
		return "the data of local volumes (" + f.Subject + ") does not move with a pod" + acceptedBy(f, "--delete-emptydir-data")
	case reason.GangStops:
		return fmt.Sprintf("all %d pods of the gang %s would stop", f.Count, f.Subject) + acceptedBy(f, "--restart-gangs")
	case reason.NoPlace:
		if f.Subject != "" {
			return "no other node was found for a pod that mounts " + f.Subject + "; a volume may tie it to its node"
		}
		return "no other node was found, so the replacement would stay pending"
	case reason.MayNotStart:
		if f.Doubt == nil {
			return "the replacement may not start"
		}
		return "the replacement may not start: " + Doubt(f.Doubt)
	case reason.PodObjectMissing:
		return "a pod's controller, budget, annotations and volumes are unknown without its present Pod object"
	case reason.PodsUnknown:
		return "the node may run pods that Headroom does not know of"
	case reason.HoldLosesPlace:
		return "a hold reserves resources on the node for a pod that has not started, and would lose that reservation"
	case reason.WaitsForNodeDeletion:
		return "a StatefulSet's pod, or one that tolerates an unreachable node, comes back only once its Node is deleted or is out of service"
	}
	return ""
}

// acceptedBy names the flag that accepts a loss, unless the loss is accepted already.
func acceptedBy(f reason.DrainFinding, flag string) string {
	if f.Effect == reason.Accepted {
		return ""
	}
	return "; " + flag + " accepts that"
}
