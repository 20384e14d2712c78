package wording

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the sentences of the scheduler's rules.

func ruleCause(c reason.Cause) string {
	switch c := c.(type) {
	case rules.NotInFleet:
		return "the fleet has no node of this name"
	case rules.NotInCluster:
		return "the cluster has no Node of this name"
	case rules.NamesOtherNode:
		return "the pod names another node, " + c.Node
	case rules.NodeIsExcluded:
		return "the node is left out, because it is being cleared or its exporter is silent"
	case rules.NotKubernetesNode:
		return "the host runs no kubelet"
	case rules.NotReady:
		return "the node is not ready"
	case rules.Cordoned:
		return "the node is cordoned"
	case rules.UntoleratedTaint:
		return "the pod does not tolerate taint " + c.Taint
	case rules.SelectorMismatch:
		return "the node does not match the pod's node selector or affinity"
	case rules.HostPortTaken:
		return fmt.Sprintf("host port %d is taken", c.Port)
	}
	return ""
}

func ruleDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case rules.LabelUnknown:
		return "without its Node object, the node's label " + d.Key + " is unknown"
	case rules.ToleratedNotReady:
		return "the node is not ready"
	case rules.UnderPressure:
		return "the node has the taint " + d.Taint + ", and while that lasts its kubelet may admit only critical pods"
	case rules.HostPortsUnknown:
		return "without their Pod objects, the host ports of the node's pods are unknown"
	case rules.RuntimeClassMayTolerate:
		return notEvaluated + "whether the pod's runtime class or queue tolerates taint " + d.Taint
	case rules.PluginMayTolerate:
		return notEvaluated + "whether the API server's ExtendedResourceToleration plugin lets the pod tolerate taint " + d.Taint
	}
	return ""
}

// LostPlace says why a node can no longer take the pod that a hold has a place for.
func LostPlace(c reason.Cause) string {
	if c == (rules.NotInFleet{}) {
		return "the node has been deleted"
	}
	return cause(c)
}
