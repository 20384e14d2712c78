package reason

// This file has the causes for which a kubelet refuses a pod, or would not align it as the request demands.

// TotalTooSmall means that the pod requests more of the refusal's resource than is left of allocatable.
type TotalTooSmall struct{ nodeTotals }

// TooFewFree means that a resource manager has too little of the refusal's resource on the whole node.
type TooFewFree struct{ exhausted }

// NoHealthyDevice means that a container names a resource of which no device is healthy. The kubelet then refuses even a
// request for 0.
type NoHealthyDevice struct {
	exhausted
	Resource string
}

// NothingLeftInPod means that containers with exclusive resources take all of a pod-level resource, which other containers need too.
type NothingLeftInPod struct {
	exhausted
	Resource string
}

// UnpinnedContainer means that the Memory Manager finds no NUMA nodes for a container that is not Guaranteed in a pod that is.
type UnpinnedContainer struct {
	exhausted
	Container string
}

// DisplacesPendingPod means that the pod would take what a held or bound pod needs.
type DisplacesPendingPod struct{ exhausted }

// TooFewOnNUMANodes means that no set of so many NUMA nodes has enough of the refusal's resource.
type TooFewOnNUMANodes struct {
	numaFragmented
	NUMANodes int
}

// DevicesWithoutNUMANode means that enough devices are free only if those that name no NUMA node count too.
type DevicesWithoutNUMANode struct{ numaFragmented }

// NotPinnableTogether means that enough memory is free only on NUMA nodes that cannot be pinned as one group.
type NotPinnableTogether struct{ numaFragmented }

// NoCommonNUMANodes means that each demand can be met, but not all on the same NUMA nodes.
type NoCommonNUMANodes struct {
	numaMismatch
	Demands List[NUMADemand]
	// DifferentWidths is set when the demands call for different numbers of NUMA nodes.
	DifferentWidths bool
	// BesideInit is set when the NUMA nodes must include those of an init container's grants.
	BesideInit bool
}

// NUMADemand is what one resource manager asks of the Topology Manager: some amounts, on so many NUMA nodes.
type NUMADemand struct {
	Needs     List[Amount]
	NUMANodes int
}

// PartOfCore means that a container asks for a number of CPUs that is not a number of whole cores.
type PartOfCore struct {
	partialCores
	Millicpus      int64
	ThreadsPerCore int
}

// TooFewWholeCores means that too few of the free CPUs are in whole cores.
type TooFewWholeCores struct{ partialCores }

// FractionalBytes means that a memory request, such as 1.1Gi, is not a whole number of bytes.
type FractionalBytes struct {
	memoryPinning
	Resource string
	// Bytes is a decimal number.
	Bytes string
}

// MemoryAndHugePagesApart means that memory and huge pages are free only on different NUMA nodes.
type MemoryAndHugePagesApart struct{ memoryPinning }

// MemoryOutsideAffinity means that no set of NUMA nodes that holds the memory contains those that the Topology Manager chose.
type MemoryOutsideAffinity struct{ memoryPinning }

// MemorySpansTooManyNUMANodes means that the memory would span more NUMA nodes than its size calls for.
type MemorySpansTooManyNUMANodes struct{ memoryPinning }

// MemoryMixesGroups means that the memory would span NUMA nodes that are pinned as part of another group.
type MemoryMixesGroups struct{ memoryPinning }

// CPUsNotExclusive means that one NUMA node is demanded, and the kubelet grants no exclusive CPUs.
type CPUsNotExclusive struct{ alignmentDemand }

// SeveralNUMANodes means that one NUMA node is demanded, and the kubelet would use several.
type SeveralNUMANodes struct{ alignmentDemand }

// SeveralPCIeRoots means that one PCIe root is demanded, and the kubelet would pick devices under several.
type SeveralPCIeRoots struct{ alignmentDemand }

// SeveralSlotsRefused means that a container asks for several slots of a shared GPU, which the node's device plugin refuses.
type SeveralSlotsRefused struct{ Resource string }

// RefusalKind implements Cause.
func (SeveralSlotsRefused) RefusalKind() RefusalKind { return RefusedNodeTotals }
