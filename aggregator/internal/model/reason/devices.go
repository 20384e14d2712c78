package reason

// This file has the causes and doubts about the devices that a pod asks for by class, selector or claim.
// A field named Request has the name of the class, or else of the request itself.

// ClassTooSmall means that too little of a class is free.
type ClassTooSmall struct {
	classExhausted
	// Competing names the pod's other requests that take some of the same devices.
	Competing List[string]
	// ByCapacity is set when the request asks for a capacity, and InOnePiece when it asks for a share of one device.
	ByCapacity bool
	InOnePiece bool
	// Failure is zero unless a selector failed on some device.
	Failure SelectorFailed
}

// ConstraintsUnmet means that enough devices are free, but no choice of them keeps the claim's constraints.
type ConstraintsUnmet struct {
	deviceConstraint
	// Constraints is empty if the devices together overdraw a capacity or a shared counter.
	Constraints List[DeviceConstraint]
}

// DeviceConstraint demands that devices have the same value of an attribute, or else a distinct value each.
type DeviceConstraint struct {
	Attribute string
	Distinct  bool
}

// ClaimTooLarge means that a ResourceClaim would have more devices than Kubernetes allows.
type ClaimTooLarge struct {
	deviceConstraint
	Claim      string
	MaxDevices int
}

// ClaimFull means that a shared claim serves as many pods as Kubernetes allows.
type ClaimFull struct {
	claimElsewhere
	Claim   string
	MaxPods int
}

// ClaimUnreachable means that a shared claim has devices that the node cannot reach.
type ClaimUnreachable struct {
	claimElsewhere
	Claim string
}

// DevicesOnOtherNUMANode means that one NUMA node is demanded, and the devices are not free on the one that the kubelet would
// choose.
type DevicesOnOtherNUMANode struct{ alignmentDemand }

// SelectorFailed means that a CEL selector fails on a device.
type SelectorFailed struct {
	selectorError
	Request  string
	Resource string
	Error    string
}

// TooManyDeviceChoices means that there are too many ways to choose the devices to try them all.
type TooManyDeviceChoices struct{ searchBudget }

// ClaimUnknown means that the pod names a claim that neither the request nor the fleet has.
type ClaimUnknown struct {
	stateUnknown
	Claim string
}

// NoResourceSlices means that a claim cannot be checked, because no ResourceSlice is known.
type NoResourceSlices struct {
	stateUnknown
	Claim string
}

// DeviceClassUnknown means that a claim names a class that exists only as a ResourceClass, which the scheduler does not read.
type DeviceClassUnknown struct {
	stateUnknown
	Class string
}

// ClaimWithoutScheduler means that the pod names its node, so no scheduler allocates its claim.
type ClaimWithoutScheduler struct{ stateUnknown }

// PoolIncomplete means that a request asks for all devices while some of a pool's ResourceSlices are missing.
type PoolIncomplete struct{ stateUnknown }

// DeviceStateUnknown means that it is unknown whether the chosen devices are free.
type DeviceStateUnknown struct {
	stateUnknown
	Resource string
}

// DevicesUndescribed means that only the count of the devices is known, so they may not be of the class.
type DevicesUndescribed struct {
	stateUnknown
	Resource string
	Request  string
}

// DeviceNUMANodeUnknown means that one NUMA node is demanded, and that of a DRA device is unknown.
type DeviceNUMANodeUnknown struct {
	stateUnknown
	Resource string
}

// PCIeRootUnknown means that one PCIe root is demanded, and that of a device is unknown.
type PCIeRootUnknown struct {
	stateUnknown
	Resource string
}

// UnmodelledDevice means that a chosen device uses a feature that has no model.
type UnmodelledDevice struct {
	notModelled
	Resource string
	Feature  string
}

// DeviceTaintRuleUnmodelled means that a DeviceTaintRule selects among the chosen devices by class or by CEL.
type DeviceTaintRuleUnmodelled struct {
	notModelled
	Resource string
}

// KubeletMayPickOutsideClass means that a device plugin's resource has free devices both in and out of the class.
type KubeletMayPickOutsideClass struct {
	unsuitableDevices
	Resource string
	Request  string
}

// KubeletMayPickSeveralDevices means that a request needs its slots on one device, and several devices have free slots.
type KubeletMayPickSeveralDevices struct {
	unsuitableDevices
	Resource string
	Request  string
}

// KubeletMayBreakConstraint means that some of a device plugin's free devices break a constraint.
type KubeletMayBreakConstraint struct {
	unsuitableDevices
	Resource  string
	Attribute string
}

// KubeletIgnoresPCIeRoot means that the kubelet picks its devices with no regard to the PCIe root of the pod's other devices.
type KubeletIgnoresPCIeRoot struct{ unsuitableDevices }

// KubeletPickDecidesNUMANode means that the kubelet's random pick of devices decides where the pod's other devices must lie.
type KubeletPickDecidesNUMANode struct{ unsuitableDevices }

// SchedulerMayPickOtherNUMANode means that the scheduler may choose a device that breaks the demand for one NUMA node.
type SchedulerMayPickOtherNUMANode struct {
	unsuitableDevices
	Request string
}

// SchedulerMayPickOtherPCIeRoot means that the scheduler may choose a device that breaks the demand for one PCIe root.
type SchedulerMayPickOtherPCIeRoot struct {
	unsuitableDevices
	Request string
}

// EarlierPodMayTakeDevices means that the scheduler may give an earlier pod the devices that this request needs.
type EarlierPodMayTakeDevices struct {
	unsuitableDevices
	Request string
}

// AttributeMissing means that the devices have no attribute by which a ResourceClaim could state a constraint.
type AttributeMissing struct {
	unsuitableDevices
	Resource  string
	Attribute string
}
