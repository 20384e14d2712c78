package reason

// This file has the doubts about what a kubelet will decide.

// ReportSetAside means that the node's report describes no possible machine.
type ReportSetAside struct{ stateUnknown }

// NameClash means that more than one exporter reports under the node's name.
type NameClash struct{ stateUnknown }

// NoKubeletState means that an alignment is demanded of a node that has no model of its kubelet.
type NoKubeletState struct{ stateUnknown }

// HostWithoutKubelet means that nothing on the host accounts for what its other work has been promised.
type HostWithoutKubelet struct{ noKubelet }

// PolicyUnread means that the exporter could not read the kubelet's configuration.
type PolicyUnread struct{ policyUnknown }

// PolicyImpossible means that no kubelet would start with the reported max-allowable-numa-nodes.
type PolicyImpossible struct {
	policyUnknown
	NUMANodes  int
	MaxAllowed int
}

// NUMANodesUnread means that the exporter could not read the machine's NUMA nodes.
type NUMANodesUnread struct{ stateUnknown }

// DistancesUnknown means that an option of the Topology Manager needs NUMA distances that the report lacks.
type DistancesUnknown struct {
	stateUnknown
	Option string
}

// PodsHidden means that a failed source may be hiding what the node's pods hold.
type PodsHidden struct{ stateUnknown }

// GrantedCPUsUnknown means that the report does not say which CPUs the kubelet has granted.
type GrantedCPUsUnknown struct{ stateUnknown }

// CPULayoutIncomplete means that some CPUs are offline, or lie in no known core, socket or NUMA node.
type CPULayoutIncomplete struct{ stateUnknown }

// PinnedMemoryUnknown means that the report does not say which memory the kubelet has pinned.
type PinnedMemoryUnknown struct{ stateUnknown }

// FreeSlotsUnknown means that the state or the NUMA node of some of a device plugin's devices is unknown.
type FreeSlotsUnknown struct {
	stateUnknown
	Resource string
}

// SlotLocationUnknown means that a demanded alignment cannot be checked for a device that the kubelet would pick.
type SlotLocationUnknown struct {
	stateUnknown
	Resource string
}

// AllocatableUnknown means that the node's allocatable amount of a resource is unknown.
type AllocatableUnknown struct {
	stateUnknown
	// Resource is empty if all are unknown.
	Resource string
}

// RequestsInexact means that the requests of the node's pods are estimates, within whose bounds the answer changes.
type RequestsInexact struct {
	stateUnknown
	Need Amount
}

// StillAdmitting means that the report was made while the kubelet was deciding on a pod.
type StillAdmitting struct {
	stateUnknown
	Pod string
}

// FingerprintMissing means that a pod is starting, and a NodeResourceTopology does not say whether it counts that pod.
type FingerprintMissing struct{ stateUnknown }

// FingerprintMismatch means that a NodeResourceTopology describes other pods than the node has.
type FingerprintMismatch struct{ stateUnknown }

// DependsOnUnreported means that the kubelet may refuse the pod, depending on its version or on where its unhealthy devices
// lie.
type DependsOnUnreported struct {
	stateUnknown
	KubeletVersion   bool
	UnhealthyDevices bool
	Refusal          Refusal
}

// RandomDevicePick means that some of the kubelet's random picks of devices lead to a refusal.
type RandomDevicePick struct {
	randomDeviceChoice
	// Resources is empty if the picks were made for earlier pods.
	Resources List[string]
	Refusal   Refusal
}

// DependsOnPendingPods means that some orders in which other pods start and end lead to a refusal.
type DependsOnPendingPods struct {
	podsInFlight
	Refusal Refusal
}

// TooManyPendingPods means that too many pods are starting or ending to try every order.
type TooManyPendingPods struct{ podsInFlight }

// RunningPodHasNoRoom means that a pod runs for which the node's last report leaves no room.
type RunningPodHasNoRoom struct{ podsInFlight }

// MayDisplacePendingPod means that a held or bound pod may be refused if this pod reaches the kubelet first.
type MayDisplacePendingPod struct{ podsInFlight }

// WaitsForTerminatingPods means that an amount is left only once terminating pods have gone.
type WaitsForTerminatingPods struct {
	podsInFlight
	Need Amount
}

// SchedulerCountsMore means that the kubelet has the devices free, but the scheduler also counts unhealthy devices that are in
// use.
type SchedulerCountsMore struct {
	schedulerDisagrees
	Need        Amount
	Requested   int64
	Allocatable int64
}

// TooManyKubeletChoices means that the kubelet has too many choices of NUMA nodes or devices to try them all.
type TooManyKubeletChoices struct{ searchBudget }

// KubeletTooOld means that the kubelet's minor version is older than any that is modelled.
type KubeletTooOld struct {
	notModelled
	Minor          int
	OldestModelled int
}

// PodLevelResources means that the pod has resources of its own, and the kubelet is not known to treat those as the model does.
type PodLevelResources struct {
	notModelled
	ModelledSince int
}

// PodLevelManagers means that the kubelet has PodLevelResourceManagers on, and is not of the version that the model knows.
type PodLevelManagers struct {
	notModelled
	ModelledFor int
}

// PodLevelDevices means that a pod has pod-level resources and devices, under the pod scope and PodLevelResourceManagers.
// The kubelet then picks no devices when it admits the pod.
type PodLevelDevices struct{ notModelled }

// TooManyNUMANodes means that the machine has more NUMA nodes than the model can hold.
type TooManyNUMANodes struct {
	notModelled
	Limit int
}

// UnevenCores means that the machine's cores have different numbers of threads.
type UnevenCores struct{ notModelled }

// CPUManagerFault means that distribute-cpus-across-numa would make the real CPU Manager fail or hang.
type CPUManagerFault struct{ notModelled }

// SeveralMPSSlots means that a container asks for several slots of a GPU that MPS shares, which NVIDIA's plugin refuses by
// default.
type SeveralMPSSlots struct {
	notModelled
	Resource string
}

// UnmodelledSetting means that the kubelet's configuration has a value that the model does not know.
type UnmodelledSetting struct {
	notModelled
	Setting Setting
	Value   string
}

// Setting is a part of the kubelet's configuration, by the name that Kubernetes's documentation gives it.
type Setting string

// These are the settings that can have a value that the model does not know.
const (
	TopologyManagerPolicy Setting = "Topology Manager policy"
	TopologyManagerScope  Setting = "Topology Manager scope"
	TopologyManagerOption Setting = "Topology Manager option"
	CPUManagerPolicy      Setting = "CPU Manager policy"
	CPUManagerOption      Setting = "CPU Manager option"
	MemoryManagerPolicy   Setting = "Memory Manager policy"
	FeatureGate           Setting = "feature gate"
)
