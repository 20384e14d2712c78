package reason

// Warning is something that an answer leaves out or assumes, and that does not change its verdict.
type Warning interface{ isWarning() }

// warning is embedded in each Warning.
type warning struct{}

func (warning) isWarning() {}

// EmptyFleet warns that the fleet has no nodes.
type EmptyFleet struct{ warning }

// ObjectsOutdated warns that the cluster's objects may be out of date.
type ObjectsOutdated struct {
	warning
	Err error
}

// SoftRulesNotEvaluated warns of rules that were not evaluated, and that cannot keep the pod from starting.
type SoftRulesNotEvaluated struct {
	warning
	Pod   string
	Rules []string
}

// CPUsShared warns that a demand for one NUMA node does not cover a pod's CPUs, because those are not exclusive.
type CPUsShared struct {
	warning
	Pod string
}

// FitsOnlyAlone warns that a pod has room alone but not beside the pods before it, and that no other order was tried.
type FitsOnlyAlone struct {
	warning
	Pod string
}

// OrderMatters warns that pods with different requests share a node, whose kubelet may refuse some if they come in another order.
type OrderMatters struct{ warning }

// HoldsKeepRoom warns that holds keep some of the room that unplaced pods might have had.
type HoldsKeepRoom struct{ warning }

// DevicesNotNamed warns that no hold was taken, because no devices could be named for some pods.
type DevicesNotNamed struct{ warning }

// HoldKeepsPlace warns that only the nodes of a waiting pod's hold were considered.
type HoldKeepsPlace struct {
	warning
	Hold string
}

// HoldLostPlace warns that a waiting pod's hold has lost its place on a node.
type HoldLostPlace struct {
	warning
	Hold string
	Node string
}

// HoldHasNoPlace warns that a waiting pod names a hold that has no place for it.
type HoldHasNoPlace struct {
	warning
	Hold string
}

// NodeCaveat warns of something that some of an answer's nodes have in common.
type NodeCaveat struct {
	warning
	Nodes  []string
	Caveat Caveat
}

// Caveat is a limit to what is known of one node.
type Caveat struct {
	Kind CaveatKind
	// KubeletVersion and NewestCompared are set only for NewerKubelet. NewestCompared is a minor version.
	KubeletVersion string
	NewestCompared int
}

// CaveatKind is a kind of Caveat.
type CaveatKind int

const (
	// SampleNode describes no real machine.
	SampleNode CaveatKind = iota + 1
	// TotalsOnly is judged on its totals, because no exporter describes its kubelet.
	TotalsOnly
	// AssumedEmpty has no known pods, and is taken to have none.
	AssumedEmpty
	// NUMATotalsOnly is judged on a NodeResourceTopology.
	NUMATotalsOnly
	// NoNodeObject has unknown taints and conditions.
	NoNodeObject
	// MayListEndedPods has a kubelet before 1.34, and nothing else shows which of its pods live.
	MayListEndedPods
	// NewerKubelet has a kubelet that is newer than any that the model was compared with.
	NewerKubelet
)
