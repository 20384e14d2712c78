package reason

// Doubt is one reason why a pod may fail.
type Doubt interface {
	DoubtKind() DoubtKind
}

// DoubtKind is a group of doubts. The API's DoubtCause has the same numbers, and describes each value.
type DoubtKind int

// These are the kinds of doubt.
const (
	DoubtRandomDeviceChoice DoubtKind = iota + 1
	DoubtStaleReport
	DoubtPolicyUnknown
	DoubtStateUnknown
	DoubtNotModelled
	DoubtSearchBudget
	DoubtNoKubelet
	DoubtSchedulerDisagrees
	DoubtUnsuitableDevices
	DoubtSelectorError
	DoubtPodsInFlight
	DoubtRuleNotEvaluated
	DoubtWorkloadSkipped
	DoubtPreemption
	DoubtObjectMissing
	DoubtVolume
	DoubtSchedulingGated
	DoubtClusterChoice
)

// IsUnevaluated reports whether a doubt is about a rule or a workload that was not evaluated, rather than about free resources.
func IsUnevaluated(doubt Doubt) bool {
	switch doubt.DoubtKind() {
	case DoubtRuleNotEvaluated, DoubtWorkloadSkipped, DoubtObjectMissing, DoubtSchedulingGated:
		return true
	}
	return false
}

// A reason embeds one of these types to say of which kind it is.
type (
	randomDeviceChoice struct{}
	staleReport        struct{}
	policyUnknown      struct{}
	stateUnknown       struct{}
	notModelled        struct{}
	searchBudget       struct{}
	noKubelet          struct{}
	schedulerDisagrees struct{}
	unsuitableDevices  struct{}
	selectorError      struct{}
	podsInFlight       struct{}
	ruleNotEvaluated   struct{}
	workloadSkipped    struct{}
	preemption         struct{}
	objectMissing      struct{}
	schedulingGated    struct{}
	clusterChoice      struct{}
)

func (randomDeviceChoice) DoubtKind() DoubtKind { return DoubtRandomDeviceChoice }
func (staleReport) DoubtKind() DoubtKind        { return DoubtStaleReport }
func (policyUnknown) DoubtKind() DoubtKind      { return DoubtPolicyUnknown }
func (stateUnknown) DoubtKind() DoubtKind       { return DoubtStateUnknown }
func (notModelled) DoubtKind() DoubtKind        { return DoubtNotModelled }
func (searchBudget) DoubtKind() DoubtKind       { return DoubtSearchBudget }
func (noKubelet) DoubtKind() DoubtKind          { return DoubtNoKubelet }
func (schedulerDisagrees) DoubtKind() DoubtKind { return DoubtSchedulerDisagrees }
func (unsuitableDevices) DoubtKind() DoubtKind  { return DoubtUnsuitableDevices }
func (selectorError) DoubtKind() DoubtKind      { return DoubtSelectorError }
func (podsInFlight) DoubtKind() DoubtKind       { return DoubtPodsInFlight }
func (ruleNotEvaluated) DoubtKind() DoubtKind   { return DoubtRuleNotEvaluated }
func (workloadSkipped) DoubtKind() DoubtKind    { return DoubtWorkloadSkipped }
func (preemption) DoubtKind() DoubtKind         { return DoubtPreemption }
func (objectMissing) DoubtKind() DoubtKind      { return DoubtObjectMissing }
func (schedulingGated) DoubtKind() DoubtKind    { return DoubtSchedulingGated }
func (clusterChoice) DoubtKind() DoubtKind      { return DoubtClusterChoice }
