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
		return "the node is left out, because it is being emptied or is stale"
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
		return "the pod asks for part of a GPU through HAMi or Volcano, and that scheduler does not manage this node's GPUs"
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
	gpus := "1 GPU"
	if c.Cards > 1 {
		gpus = fmt.Sprintf("%d GPUs, each", c.Cards)
	}
	return fmt.Sprintf("too few shared GPUs have room: a container needs %s with a free slot, %s and %d%% of the cores", gpus, memory, c.Cores)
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
		return "the Node has no readable annotation from HAMi or Volcano, so the memory and cores of the GPUs behind " + d.Resource + " are unknown"
	case rules.CardUseUnknown:
		return "a GPU may lack the memory or cores: that depends on which GPUs other pods are given, or on whether terminating pods and init containers have ended"
	case rules.CardsNeedScheduler:
		return "the pod sets nodeName, so HAMi or Volcano never assigns it a GPU, and the device plugin may reject the pod"
	case rules.InitContainerGetsNoCard:
		return "an init container asks for a GPU, but Volcano assigns GPUs only to app containers, so the device plugin may reject the pod"
	case rules.ClassMayGetFullGPU:
		return "the class includes GPUs that HAMi or Volcano shares, and those GPUs have no room for the pod"
	case rules.CardsAreSplitByMIG:
		return "HAMi or Volcano creates MIG instances on this node's GPUs as pods need them, which Headroom does not model"
	case rules.AmountOnCardsUnknown:
		return "the node's GPUs have enough " + d.Resource + " in total, but the pod needs it all on one GPU, and no GPU is known to have that much"
	case rules.AmountIsAligned:
		return "the Topology Manager aligns " + d.Resource + ", which Headroom does not model for a resource that has a device id for each MiB or other unit"
	case rules.FeatureNotDeclared:
		return "the pod needs the feature " + d.Feature + ", which the node does not declare; the scheduler skips such a node if the feature gate NodeDeclaredFeatures is on"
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
