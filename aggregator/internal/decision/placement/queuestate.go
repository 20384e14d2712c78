package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// QueueAdvice says what Kueue would do with some of a workload's pods.
type QueueAdvice struct {
	Namespace string
	// Workload is KIND/NAME.
	Workload   string
	LocalQueue string
	// ClusterQueue is empty if the LocalQueue is not known.
	ClusterQueue string
	State        QueueState
	Pods         int
	// Flavors is empty while the pods wait.
	Flavors         []string
	Borrows         bool
	AlreadyAdmitted bool
	// TopologyAware is set when Kueue admits the pods only once it has found nodes for them.
	TopologyAware bool
	// Refusal is nil unless Kueue keeps the pods waiting for another reason than the nodes.
	Refusal reason.Cause
	Doubts  []reason.Doubt
}

// QueueState is how far queued pods would get. The API's QueueState has the same numbers, and describes each value.
type QueueState int

// These are the states.
const (
	WouldStart QueueState = iota + 1
	WaitsForQuota
	WaitsForEarlierWorkload
	HasNoPlace
	KubeletsReject
	Inadmissible
	Undecided
)

// waits reports whether Kueue keeps the pods waiting.
func (q *QueueAdvice) waits() bool {
	return q.Refusal != nil || q.State == HasNoPlace && q.TopologyAware
}

func (q *QueueAdvice) addDoubt(doubt reason.Doubt) {
	if !slices.Contains(q.Doubts, doubt) {
		q.Doubts = append(slices.Clip(q.Doubts), doubt)
	}
}

// describe returns one entry for the pods of each object that have the same state and flavors.
// byTotals is the outcome if only the nodes' totals counted.
func (q *queuePlan) describe(outcome, byTotals queueOutcome) []*QueueAdvice {
	type entryKey struct {
		object          queuedObject
		state           QueueState
		flavors         string
		alreadyAdmitted bool
	}
	var entries []*QueueAdvice
	byKey := map[entryKey]*QueueAdvice{}
	for _, a := range q.admissions {
		for _, share := range a.states(outcome, byTotals) {
			if share.pods == 0 {
				continue
			}
			key := entryKey{object: a.queuedObject, state: share.state, flavors: flavorsKey(a.Flavors()), alreadyAdmitted: a.AlreadyAdmitted}
			if byKey[key] == nil {
				byKey[key] = a.newQueueAdvice(share.state)
				entries = append(entries, byKey[key])
			}
			entry := byKey[key]
			entry.Pods += share.pods
			entry.Borrows = entry.Borrows || a.Borrows
			for _, doubt := range a.Doubts {
				entry.addDoubt(doubt)
			}
		}
	}
	return entries
}

func (a *queueAdmission) newQueueAdvice(state QueueState) *QueueAdvice {
	return &QueueAdvice{
		Namespace:       a.namespace,
		Workload:        a.owner,
		LocalQueue:      a.specs[0].member.queue.Name,
		ClusterQueue:    a.ClusterQueue,
		State:           state,
		Flavors:         a.Flavors(),
		AlreadyAdmitted: a.AlreadyAdmitted,
		TopologyAware:   a.IsTopologyAware(),
		Refusal:         a.Refusal,
	}
}

// podsInState is how many of an admission's pods are in one state.
type podsInState struct {
	state QueueState
	pods  int
}

// states splits an admission's pods by their states. All pods of one workload have the same state.
func (a *queueAdmission) states(outcome, byTotals queueOutcome) []podsInState {
	pods := 0
	for _, queued := range a.specs {
		pods += max(1, queued.spec.Count)
	}
	unplaced := outcome.unplaced(a)
	withoutRoom := min(unplaced, byTotals.unplaced(a))
	placedState := WouldStart
	if len(a.Doubts) > 0 {
		placedState = Undecided
	}
	switch {
	case a.Refusal != nil && a.isPerPod:
		return []podsInState{{state: stateOfRefusal(a.Refusal), pods: unplaced}}
	case a.Refusal != nil:
		return []podsInState{{state: stateOfRefusal(a.Refusal), pods: pods}}
	case a.Assignments == nil:
		return []podsInState{{state: Undecided, pods: pods}}
	case a.isPerPod:
		return []podsInState{
			{state: placedState, pods: pods - unplaced},
			{state: KubeletsReject, pods: unplaced - withoutRoom},
			{state: HasNoPlace, pods: withoutRoom},
		}
	case withoutRoom > 0:
		return []podsInState{{state: HasNoPlace, pods: pods}}
	case unplaced > 0:
		return []podsInState{{state: KubeletsReject, pods: pods}}
	}
	return []podsInState{{state: placedState, pods: pods}}
}

func stateOfRefusal(cause reason.Cause) QueueState {
	switch cause.(type) {
	case queueing.QuotaShort:
		return WaitsForQuota
	case queueing.BehindEarlierWorkload:
		return WaitsForEarlierWorkload
	}
	return Inadmissible
}
