package wording

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	notEvaluated         = "not evaluated: "
	notModelled          = "not modelled: "
	cannotCheckAlignment = ", so the demanded alignment cannot be checked"
)

// Doubt says why a pod may fail.
func Doubt(d reason.Doubt) string {
	return cmp.Or(
		ruleDoubt(d), podRuleDoubt(d), volumeDoubt(d), admissionDoubt(d), queueDoubt(d), preemptionDoubt(d), requestDoubt(d),
		reportDoubt(d), kubeletDoubt(d), deviceDoubt(d), deviceChoiceDoubt(d), fromName(d),
	)
}

func requestDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.UnmodelledFeature:
		return notModelled + d.Feature
	case reason.NotEvaluated:
		return notEvaluated + d.Rule
	case reason.ContainerRequestsUnknown:
		return notEvaluated + "what each container requests, which only the Pod object tells"
	case reason.WorkloadNotRead:
		return d.Workload + " was skipped, and its pods need room too"
	case reason.DependsOnHoldOrder:
		return "it depends on the order in which the hold's pods reach the kubelet"
	case reason.ExporterSilent:
		return exporterSilent(d)
	case reason.WatchLost:
		return d.Err.Error()
	case reason.LevelIgnored:
		return "only some nodes have the label " + d.Label + ", so units below that level that have the same name were treated as one unit"
	case reason.UnitUnknown:
		return fmt.Sprintf("node %s lacks a label, so it may share its %s with another node", d.Node, d.Level)
	case reason.PathUnknown:
		return fmt.Sprintf("the path between %s and %s is not known to be within the limit", d.From, d.To)
	}
	return ""
}

func exporterSilent(d reason.ExporterSilent) string {
	text := "the node is stale: its exporter has not reported since " + d.Since.Format(time.RFC3339)
	if d.Refusal.Cause != nil {
		text += "; by its last report the pod " + Refusal(d.Refusal, "it")
	}
	return text
}

// reportDoubt words what a node's report leaves unknown.
func reportDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.ReportSetAside:
		return "the node's report is invalid, and was ignored"
	case reason.NameClash:
		return "more than one exporter reports under the node's name"
	case reason.NoKubeletState:
		return "no kubelet's state is known for this node" + cannotCheckAlignment
	case reason.HostWithoutKubelet:
		return "the host runs no kubelet, so the resources that its other processes need are unknown"
	case reason.PolicyUnread:
		return "the kubelet's configuration could not be read"
	case reason.PolicyImpossible:
		const format = "no kubelet starts with %d NUMA nodes and max-allowable-numa-nodes at %d, so it must have another configuration"
		return fmt.Sprintf(format, d.NUMANodes, d.MaxAllowed)
	case reason.NUMANodesUnread:
		return "the machine's NUMA nodes could not be read"
	case reason.DistancesUnknown:
		return d.Option + " is set, but the NUMA distances are unknown"
	case reason.PodsHidden:
		return "one of the exporter's sources failed, so the node's pods may hold more than is reported"
	case reason.GrantedCPUsUnknown:
		return "which CPUs the kubelet has granted is unknown"
	case reason.CPULayoutIncomplete:
		return "some CPUs are offline or lie in no known core, socket or NUMA node"
	case reason.PinnedMemoryUnknown:
		return "which memory the kubelet has pinned is unknown"
	case reason.FreeSlotsUnknown:
		return "which of " + d.Resource + " are free, and where, is unknown"
	case reason.SlotLocationUnknown:
		return "where its " + d.Resource + " lies is unknown" + cannotCheckAlignment
	case reason.AllocatableUnknown:
		if d.Resource == "" {
			return "the node's allocatable resources are unknown"
		}
		return "the node's allocatable " + d.Resource + " is unknown"
	case reason.RequestsInexact:
		return "what the node's pods request is not known closely enough to tell if " + phraseOf(d.Need) + " is left"
	case reason.StillAdmitting:
		return "the kubelet is still deciding on pod " + d.Pod
	case reason.FingerprintMissing:
		return "a pod is starting, and the NodeResourceTopology has no fingerprint to tell whether it counts that pod"
	case reason.FingerprintMismatch:
		return "the fingerprint of the NodeResourceTopology is not that of the node's pods"
	}
	return ""
}

// kubeletDoubt words what keeps the kubelet's decision from being predicted.
func kubeletDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.DependsOnUnreported:
		return fmt.Sprintf("it depends on %s, which the node has not reported (%s)", unreportedFacts(d), possibleRefusal(d.Refusal))
	case reason.RandomDevicePick:
		picked := cmp.Or(strings.Join(d.Resources.Items(), " and "), "earlier pods' devices")
		return fmt.Sprintf("the kubelet picks %s at random, and some picks fail (%s)", picked, possibleRefusal(d.Refusal))
	case reason.DependsOnPendingPods:
		return "it depends on when other pods start or end on the node, and on the devices that they get (" + possibleRefusal(d.Refusal) + ")"
	case reason.TooManyPendingPods:
		return "too many pods are starting or ending on the node to try every order"
	case reason.RunningPodHasNoRoom:
		return "a pod is running on the node, although the node's last report has no room for that pod"
	case reason.MayDisplacePendingPod:
		return "if this pod reaches the kubelet first, the kubelet may reject another pod that is bound to the node or has a hold there"
	case reason.WaitsForTerminatingPods:
		return phraseOf(d.Need) + " is left only once terminating pods have gone"
	case reason.SchedulerCountsMore:
		const format = "the kubelet has %s free, but the scheduler counts %d requested of %d, including unhealthy devices that are in use"
		return fmt.Sprintf(format, phraseOf(d.Need), d.Requested, d.Allocatable)
	case reason.TooManyKubeletChoices:
		return "the kubelet has too many choices of NUMA nodes or devices to try them all"
	case reason.KubeletTooOld:
		return fmt.Sprintf("kubelet 1.%d is older than 1.%d, the oldest that is modelled", d.Minor, d.OldestModelled)
	case reason.PodLevelManagers:
		return fmt.Sprintf("the kubelet's feature gate PodLevelResourceManagers is modelled only for Kubernetes 1.%d", d.ModelledFor)
	case reason.PodLevelDevices:
		return "with PodLevelResourceManagers and the pod scope, the kubelet picks devices only after it has admitted a pod with pod-level resources"
	case reason.PodLevelResources:
		const format = "pod-level resources are modelled only for a kubelet known to be 1.%d or later, with the PodLevelResources gate on"
		return fmt.Sprintf(format, d.ModelledSince)
	case reason.TooManyNUMANodes:
		return fmt.Sprintf("machines with more than %d NUMA nodes are not modelled", d.Limit)
	case reason.UnevenCores:
		return "cores with different numbers of threads are not modelled"
	case reason.CPUManagerFault:
		return "under distribute-cpus-across-numa the kubelet would settle on a NUMA node that lacks the CPUs"
	case reason.SeveralMPSSlots:
		return "a container asks for several slots of " + d.Resource + ", which the device plugin refuses by default under MPS"
	case reason.UnmodelledSetting:
		return fmt.Sprintf("%s %q is not modelled", d.Setting, d.Value)
	}
	return ""
}

func unreportedFacts(d reason.DependsOnUnreported) string {
	var facts []string
	if d.KubeletVersion {
		facts = append(facts, "the kubelet's version")
	}
	if d.UnhealthyDevices {
		facts = append(facts, "the NUMA nodes of unhealthy devices")
	}
	return strings.Join(facts, " and ")
}

// possibleRefusal words the refusal that only some of a kubelet's outcomes give.
func possibleRefusal(r reason.Refusal) string {
	text := Refusal(r, "the node then")
	if r.KubeletReason == "" {
		return text
	}
	return r.KubeletReason + ": " + text
}

// deviceDoubt words what is unknown of a pod's claims, or of the devices that were chosen for them.
func deviceDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.SelectorFailed:
		return fmt.Sprintf("the selector of %s fails on a device of %s: %s", d.Request, d.Resource, d.Error)
	case reason.TooManyDeviceChoices:
		return "there are too many ways to choose the devices to try them all"
	case reason.ClaimUnknown:
		return "the claim " + d.Claim + " is neither in the request nor known to the fleet"
	case reason.NoResourceSlices:
		return "no ResourceSlice is known, so the claim " + d.Claim + " cannot be checked"
	case reason.DeviceClassUnknown:
		return fmt.Sprintf("no DeviceClass %s is known, only a ResourceClass; 'headroom get class %[1]s -o deviceclass' prints one", d.Class)
	case reason.ClaimWithoutScheduler:
		return "a pod that names its node bypasses the scheduler, so its claim may never be allocated"
	case reason.PoolIncomplete:
		return "all devices are wanted while a pool of the node is incomplete"
	case reason.DeviceStateUnknown:
		return "whether the devices of " + d.Resource + " are free is unknown"
	case reason.DevicesUndescribed:
		return fmt.Sprintf("no exporter describes the devices of %s, so they may not be of %s", d.Resource, d.Request)
	case reason.DeviceNUMANodeUnknown:
		return "where the devices of " + d.Resource + " lie is unknown" + cannotCheckAlignment
	case reason.PCIeRootUnknown:
		return "the PCIe root of the devices of " + d.Resource + " is unknown" + cannotCheckAlignment
	case reason.UnmodelledDevice:
		return notModelled + d.Feature + " of " + d.Resource
	case reason.DeviceTaintRuleUnmodelled:
		return notModelled + "a DeviceTaintRule that selects by class or by CEL among the devices of " + d.Resource
	}
	return ""
}

// deviceChoiceDoubt words how the kubelet or the scheduler may choose devices that do not suit the pod.
func deviceChoiceDoubt(d reason.Doubt) string {
	const kubeletChooses = ", and the kubelet chooses among them itself"
	switch d := d.(type) {
	case reason.KubeletMayPickOutsideClass:
		return d.Resource + " covers free devices both in and out of " + d.Request + kubeletChooses
	case reason.KubeletMayPickSeveralDevices:
		return d.Resource + " has free slots on several devices, and " + d.Request + " needs its own on one" + kubeletChooses
	case reason.KubeletMayBreakConstraint:
		return d.Resource + " covers free devices that break the constraint on " + d.Attribute + kubeletChooses
	case reason.KubeletIgnoresPCIeRoot:
		return "the kubelet picks its devices with no regard to the PCIe root of the pod's other devices"
	case reason.KubeletPickDecidesNUMANode:
		return "the kubelet's random pick of devices decides which NUMA node the pod's other devices must be on"
	case reason.SchedulerMayPickOtherNUMANode:
		return "the scheduler may give " + d.Request + " a device on another NUMA node"
	case reason.SchedulerMayPickOtherPCIeRoot:
		return "the scheduler may give " + d.Request + " a device under another PCIe root"
	case reason.EarlierPodMayTakeDevices:
		return "the scheduler may give an earlier pod the devices that " + d.Request + " needs"
	case reason.AttributeMissing:
		return "no attribute of " + d.Resource + " lets a claim demand the same " + d.Attribute
	}
	return ""
}
