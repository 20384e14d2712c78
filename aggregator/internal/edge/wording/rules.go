package wording

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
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
	case rules.NoGPUToShare:
		return "the pod asks for part of a GPU, and the node has no " + model.SharedGPUResource
	case rules.GPUMemoryTooSmall:
		return fmt.Sprintf("the pod asks for %d MiB of a GPU, and KAI counts %d MiB on each of the node's GPUs", c.NeedMiB, c.HaveMiB)
	case rules.NoRoomForGPUShare:
		return fmt.Sprintf("too few GPUs have room for the pod's share: it needs %d, and the node has %d", c.Need, c.Have)
	case rules.NoSharedCards:
		return "the pod asks HAMi or Volcano for part of a GPU, and that scheduler does not share the node's GPUs"
	case rules.NoRoomOnCards:
		return noRoomOnCards(c)
	case rules.GPUsAreShared:
		return "pods that ask for part of a GPU leave too few whole GPUs"
	}
	return ""
}

func noRoomOnCards(c rules.NoRoomOnCards) string {
	memory := fmt.Sprintf("%d%% of the memory", c.MemoryPercent)
	if c.MemoryMiB > 0 {
		memory = fmt.Sprintf("%d MiB", c.MemoryMiB)
	}
	return fmt.Sprintf("too few shared GPUs have room: the pod needs %d with a free slot, %s and %d%% of the cores", c.Cards, memory, c.Cores)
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
	case rules.GPUMemoryUnknown:
		return "without the node's label " + model.GPUMemoryLabel + ", it is unknown what part of a GPU the annotation gpu-memory takes"
	case rules.SharedGPUUseUnknown:
		return "whether the node's GPUs have room depends on pods that are ending, or whose Pod objects are missing"
	case rules.CardsUnknown:
		return "without the Node's annotation from HAMi or Volcano, the memory and cores of its " + d.Resource + " are unknown"
	case rules.CardUseUnknown:
		return "whether a GPU has enough memory and cores left depends on which GPUs other pods have, or on pods that are ending"
	case rules.CardsNeedScheduler:
		return "the pod names its node, so the scheduler of HAMi or Volcano gives it no GPU, and the device plugin may refuse it"
	case rules.CardsAreSplitByMIG:
		return "the MIG instances that HAMi or Volcano would make on the node's GPUs are not modelled"
	case rules.AmountOnCardsUnknown:
		return "the node's cards have enough " + d.Resource + " together, but it is unknown whether one card has"
	case rules.AmountIsAligned:
		return "how the Topology Manager aligns " + d.Resource + " is not modelled, since it has a device id for each unit"
	case rules.FeatureNotDeclared:
		return "the pod needs the feature " + d.Feature + ", which the node does not declare; from Kubernetes 1.36 that rules the node out"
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
