package model

// Disruption is what a Pod object says about the harm of evicting the pod.
type Disruption struct {
	// ProtectedBy is the annotation that asks that the pod not be evicted, as KEY=VALUE. It is empty if the pod has none.
	ProtectedBy string
	// Gang names the pods of the namespace that all stop when one of them does, as KIND/NAME. It is empty for other pods.
	Gang string
	// LocalVolumes names the pod's emptyDir volumes and writable hostPath volumes, separated by commas.
	LocalVolumes string
	// HasLocalData is set when one of those volumes is on disk, and no annotation says that its data may be lost.
	HasLocalData bool
	// NotStarted is set while the pod's phase is Pending. The eviction API asks no budget about such a pod.
	NotStarted bool
	// WaitsForNodeDeletion is set when nothing replaces the pod while its node is unreachable and still has a Node object.
	WaitsForNodeDeletion bool
	// Known is false for a pod of a report, a hold or history. The other fields then say nothing.
	Known bool
}
