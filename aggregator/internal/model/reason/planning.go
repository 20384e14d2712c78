package reason

// This file has the warnings of what-if and make-room.

// SilentNodesLeftOut warns that the nodes with silent exporters were left out.
type SilentNodesLeftOut struct {
	warning
	Nodes int
}

// DisplacedWithoutPodObject warns of displaced pods whose scheduling rules are unknown.
type DisplacedWithoutPodObject struct {
	warning
	Pods int
}

// DisplacedWithoutController warns of displaced pods that nothing would start again.
type DisplacedWithoutController struct {
	warning
	Pods int
}

// NoPurchaseHelps warns that no number of new nodes makes everything fit.
type NoPurchaseHelps struct{ warning }

// NoPlanFound warns that no set of moves was found that makes room.
type NoPlanFound struct {
	warning
	MaxMoves int
}

// ConsolidationStopped warns that more nodes or units might be freed, if more pods could move.
type ConsolidationStopped struct {
	warning
	MaxMoves int
}

// ConsolidationGaveUp warns that the search ended after so many nodes or units whose pods had no place.
type ConsolidationGaveUp struct {
	warning
	Tries int
}

// NoBudgetsGiven warns that moves were planned without any PodDisruptionBudget.
type NoBudgetsGiven struct{ warning }

// PodsStay warns of pods that could not be moved.
type PodsStay struct {
	warning
	Pods    int
	Because Immovable
}

// Immovable is why a pod cannot be moved. The zero value means that the pod can be moved.
type Immovable int

const (
	// NoOtherPlace means that no other node is sure to admit the pod.
	NoOtherPlace Immovable = iota + 1
	// OverBudget means that a PodDisruptionBudget protects the pod.
	OverBudget
	// DaemonOrStatic means that the pod belongs to its node.
	DaemonOrStatic
	// NoPodObject means that it is unknown what the pod needs.
	NoPodObject
	// NoController means that nothing would start the pod again.
	NoController
	// HasUnevaluatedRules means that the pod has hard rules that Headroom does not evaluate.
	HasUnevaluatedRules
	// Protected means that an annotation of the pod or of its node asks that the pod not be evicted.
	Protected
	// HasLocalData means that the pod would lose the data of an emptyDir or hostPath volume.
	HasLocalData
	// HigherPriority means that the pod's priority is above the highest that may be moved.
	HigherPriority
	// GangMustStay means that another pod of the pod's gang cannot be stopped.
	GangMustStay
	// GangTooLarge means that the pod's gang has more pods than may be moved.
	GangTooLarge
)
