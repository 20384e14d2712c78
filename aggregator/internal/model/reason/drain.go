package reason

// DrainFinding is one thing that a drain or an outage would run into, with all of the pods that it concerns.
type DrainFinding struct {
	Kind   DrainFindingKind
	Effect DrainEffect
	// Subject is the budget, annotation, gang, volumes or claims that the kind is about. It is empty for some kinds.
	Subject string
	// Pods has each pod as NAMESPACE/NAME, and Nodes has the nodes that those pods run on. Both are in order.
	Pods, Nodes []string
	// Count is how many evictions the budget allows for BudgetWaits, and how many pods the gang has for GangStops.
	Count int
	// Doubt is set only for MayNotStart.
	Doubt Doubt
}

// DrainEffect is what a finding means for the verdict. Its numbers are those of the API's DrainEffect.
type DrainEffect int

const (
	// Blocks means that the drain cannot or must not go ahead.
	Blocks DrainEffect = iota + 1
	// Loses means that pods, data or a gang's progress would be lost.
	Loses
	// Doubtful means that the drain may stall, or that it is unknown whether it is safe.
	Doubtful
	// Accepted means that the caller or the pods' owner accepts the harm, or that an outage leaves no choice.
	Accepted
)

// DrainFindingKind is what was found. Its numbers are those of the API's DrainFindingKind, which describes each.
type DrainFindingKind int

// These are the kinds of finding.
const (
	BudgetExhausted DrainFindingKind = iota + 1
	BudgetWaits
	SeveralBudgets
	BudgetsUnknown
	ProtectedByAnnotation
	NotReplaced
	LocalStorage
	GangStops
	NoPlace
	MayNotStart
	PodObjectMissing
	PodsUnknown
	HoldLosesPlace
	WaitsForNodeDeletion
)
