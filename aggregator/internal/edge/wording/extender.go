package wording

import (
	"cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// shortDoubts leaves out what differs from node to node, so that the scheduler can count nodes by reason.
var shortDoubts = map[reason.DoubtKind]string{
	reason.DoubtRandomDeviceChoice: "depending on which devices the kubelet picks",
	reason.DoubtStaleReport:        "since the node is stale",
	reason.DoubtPolicyUnknown:      "since the kubelet's policy is unknown",
	reason.DoubtStateUnknown:       "since the node's state is not fully known",
	reason.DoubtNotModelled:        "since the node or the pod uses a feature that is not modelled",
	reason.DoubtSearchBudget:       "since there are too many choices to try them all",
	reason.DoubtNoKubelet:          "since the host runs no kubelet",
	reason.DoubtSchedulerDisagrees: "since the scheduler counts more devices in use than the kubelet",
	reason.DoubtUnsuitableDevices:  "since it may be given devices that do not suit it",
	reason.DoubtSelectorError:      "since a selector fails on a device",
	reason.DoubtPodsInFlight:       "while other pods start or end",
	reason.DoubtRuleNotEvaluated:   "since a rule was not evaluated",
	reason.DoubtWorkloadSkipped:    "since a workload was skipped",
}

// Finding says in a few words why the extender refuses a node.
func Finding(f *placement.Finding) string {
	switch f.Verdict {
	case reason.MayFail:
		return "may fail, " + shortDoubts[f.Doubt]
	case reason.NoFit:
		text := need(f.Refusal)
		if f.BesideHolds {
			text += ", counting the resources that holds reserve"
		}
		if f.BesideUnbound {
			text += ", counting pods that are not yet bound"
		}
		return text
	}
	return "no exporter describes the kubelet"
}

func extenderCause(c reason.Cause) string {
	switch c := c.(type) {
	case reason.HeldElsewhere:
		return "hold " + c.Hold + " keeps its place on " + cmp.Or(c.Node, "other nodes")
	case reason.NotChosenForPodGroup:
		return "another node was chosen for this member of a PodGroup"
	}
	return ""
}
