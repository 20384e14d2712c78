package collector

// Usage is what moves with load, and is therefore not in a snapshot. A nil
// figure is one that the host does not tell. Every figure in seconds only
// rises for as long as its owner lives.
type Usage struct {
	// SharedPool adds up the containers that run in the default pool and hold
	// no CPUs of their own. One that ends or leaves the pool keeps its part.
	SharedPool CPUUsage
	// Owners has an entry for each container with a cgroup or exclusive CPUs,
	// and for each pod that holds CPUs as a whole. No two have the same names.
	Owners []OwnerUsage
}

// CPUUsage is the CPU time of one or more cgroups.
type CPUUsage struct {
	// Seconds is the time spent running.
	Seconds *float64
	// ThrottledSeconds is the time spent held back by a CPU quota.
	ThrottledSeconds *float64
	// PressureSeconds is the time in which some task waited for a CPU.
	PressureSeconds *float64
}

// OwnerUsage is what one owner uses, to set against what it holds.
type OwnerUsage struct {
	// Namespace and Pod are empty outside Kubernetes. Container is empty for
	// the CPUs that a pod holds as a whole.
	Namespace, Pod, Container string

	CPU CPUUsage
	// ExclusiveBusySeconds is the time that the owner's exclusive CPUs spent
	// running anything at all, summed over those CPUs.
	ExclusiveBusySeconds *float64
	// Resident is in order of NUMA node, and empty when unknown.
	Resident []ResidentMemory
}

// ResidentMemory is an owner's anonymous and file-backed memory on one NUMA node.
type ResidentMemory struct {
	NUMANode int
	Bytes    int64
}
