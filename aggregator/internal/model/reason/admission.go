package reason

// This file has what the API server has against a pod, and what is unknown of the objects that it looks up.

// ObjectDoesNotExist means that the pod names an object that the watched cluster lacks.
type ObjectDoesNotExist struct {
	objectDoesNotExist
	Kind, Namespace, Name string
}

// ObjectNotGiven means that the pod names an object that Headroom was not given. Name is empty if no object of the kind was given.
type ObjectNotGiven struct {
	objectMissing
	Kind, Namespace, Name string
}

// KindOutdated means that the answer rests on an object of a kind whose watch has failed.
type KindOutdated struct {
	staleReport
	Kind string
}

// NamespaceTerminating means that the pod's namespace is being deleted.
type NamespaceTerminating struct {
	admission
	Namespace string
}

// OutsideLimitRange means that a container, a pod or a claim breaks a bound of a LimitRange.
type OutsideLimitRange struct {
	admission
	LimitRange string
	// Subject is the item's type in the LimitRange, and Name is the container's or the claim's.
	Subject, Name string
	Resource      string
	Bound         LimitBound
	// Allowed is the bound. Asked is what breaks it, and is empty if the request or the limit is missing.
	Allowed, Asked string
}

// LimitBound is the name of a bound in a LimitRange.
type LimitBound string

// These are the bounds.
const (
	LimitMin   LimitBound = "min"
	LimitMax   LimitBound = "max"
	LimitRatio LimitBound = "maxLimitRequestRatio"
)

// DefaultLimitTooLow means that a LimitRange gives a container a limit that its request does not allow.
type DefaultLimitTooLow struct {
	admission
	Container, Resource string
	Request, Limit      string
}

// DefaultsExceedPodResources means that the containers' default requests add up to more than the pod's own resources.
type DefaultsExceedPodResources struct{ admission }

// LimitRangesDisagree means that two LimitRanges have different defaults, and the API server may apply either.
type LimitRangesDisagree struct {
	clusterChoice
	First, Second, Resource string
}

// FieldConflictsWithClass means that a pod sets a field to another value than its RuntimeClass or PriorityClass gives.
// Class is empty if the pod has no class of that kind.
type FieldConflictsWithClass struct {
	admission
	Field, Kind, Class string
}

// SchedulingGated means that the scheduler ignores the pod until something removes its gates.
type SchedulingGated struct {
	schedulingGated
	Gates List[string]
}

// NamespaceDoesNotExist warns that the pod's namespace must be created first.
type NamespaceDoesNotExist struct {
	warning
	Namespace string
}
