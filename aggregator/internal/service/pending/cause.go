package pending

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Cause is why work has not started. The API's PendingCause has the same numbers, and describes each value.
type Cause int

// These are the causes.
const (
	NoPlace Cause = iota + 1
	KubeletsReject
	Quota
	EarlierWorkload
	AdmissionCheck
	Inadmissible
	Preemption
	Gated
	Suspended
	WouldStart
	Undecided
)

// CauseNames has the name under which metrics and history keep each cause. History stores the names, so they must not change.
var CauseNames = map[Cause]string{
	NoPlace:         "no_place",
	KubeletsReject:  "kubelets_reject",
	Quota:           "quota",
	EarlierWorkload: "earlier_workload",
	AdmissionCheck:  "admission_check",
	Inadmissible:    "inadmissible",
	Preemption:      "preemption",
	Gated:           "gated",
	Suspended:       "suspended",
	WouldStart:      "would_start",
	Undecided:       "undecided",
}

// Answer is why some work waits. Like work shares one Advice, so the names of pods and gangs in it may be another workload's.
type Answer struct {
	Cause Cause
	// OnceResumed is the cause that Suspended work would have next.
	OnceResumed Cause
	// Queue is nil unless the cause comes from Kueue's decision.
	Queue *placement.QueueAdvice
	// AdmittedBy names the ClusterQueue that has admitted pods which now wait for the scheduler, or is empty.
	AdmittedBy string
	// Advice is nil if the cause is known without the nodes, or if Invalid says why no advice can be given.
	Advice  *placement.Advice
	Invalid error
	// Gates has the scheduling gates of Gated work.
	Gates []string
	// FailsOnlyTogether is set when the oldest pod has a place by itself, and some of the others then have none.
	FailsOnlyTogether bool
}

func answerOfAdvice(advice *placement.Advice) Answer {
	answer := Answer{Advice: advice}
	for _, queue := range advice.Queues {
		answer.Queue = queue
		if queue.State != placement.WouldStart {
			answer.Cause = causeInQueue(queue)
			return answer
		}
	}
	switch {
	case advice.Verdict == reason.NoFit:
		answer.Cause = NoPlace
	case advice.Verdict == reason.Fits:
		answer.Cause = WouldStart
	case advice.Preempts():
		answer.Cause = Preemption
	default:
		answer.Cause = Undecided
	}
	return answer
}

// causeInQueue returns the cause of pods whose state is not WouldStart.
func causeInQueue(queue *placement.QueueAdvice) Cause {
	switch queue.State {
	case placement.WaitsForQuota:
		return Quota
	case placement.WaitsForEarlierWorkload:
		return EarlierWorkload
	case placement.HasNoPlace:
		return NoPlace
	case placement.KubeletsReject:
		return KubeletsReject
	case placement.Inadmissible:
		return Inadmissible
	}
	isOtherDoubt := func(doubt reason.Doubt) bool {
		_, isCheck := doubt.(queueing.AdmissionCheckPending)
		return !isCheck
	}
	if len(queue.Doubts) == 0 || slices.ContainsFunc(queue.Doubts, isOtherDoubt) {
		return Undecided
	}
	return AdmissionCheck
}
