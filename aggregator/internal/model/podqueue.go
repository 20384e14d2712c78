package model

// QueueRequest says how pods are admitted by Kueue.
type QueueRequest struct {
	// Name is that of a LocalQueue in the pods' namespace.
	Name string
	// Workload is the object that is queued, as KIND/NAME.
	Workload string
	Unit     QueueUnit
	// PriorityClass names a WorkloadPriorityClass, or is empty.
	PriorityClass string
	// WantsTopology is set when the pods' annotations ask for topology-aware scheduling.
	WantsTopology bool
}

// QueueUnit is which pods get their quota together. Its numbers are those of the API's QueueUnit.
type QueueUnit int

const (
	// WholeWorkload is all pods with the same namespace and workload.
	WholeWorkload QueueUnit = iota
	// EachGang is the pods of one gang.
	EachGang
	// EachPod is one pod.
	EachPod
)
