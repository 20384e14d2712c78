package advisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// decideStale corrects a decision that was made on a stale report. The node's pods may have
// changed since, so a refusal stands only if no such change could have made room for the pod.
func (s *seat) decideStale(pod *workload.Pod, commons *supply.Commons, d supply.Decision, doubts []admission.Doubt) supply.Decision {
	message := "the node has been silent since " + s.node.LastSeen.UTC().Format(time.RFC3339)
	if d.Verdict == noFit {
		// These two refusals come before the one from the stale report, because their numbers are still true.
		if refusal := cmp.Or(s.refusalByTotals(pod), s.refusalWhenEmpty(pod, commons)); refusal != nil {
			return supply.Refused(*refusal)
		}
		if d.Refusals[0].Permanent {
			return d
		}
		message += "; by its last report the pod " + d.Refusals[0].Message("it")
		d.Next = s.Outlook
		d.Shape = pod.Shape
		d.Commons = commons
	}
	stale := admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: message}
	d.Verdict = mayFail
	d.Doubts = slices.Concat([]admission.Doubt{stale}, d.Doubts, doubts)
	d.Doubt(pod.Unknowns...)
	return d
}

// podsAreWatched reports whether the Kubernetes API tells which pods the node has now.
func (s site) podsAreWatched() bool { return s.node.Watched && s.lost == "" }

// refusalByTotals returns a refusal if the node's allocatable is too small for a pod. It counts the request's
// earlier pods, and the node's own pods only if the watch shows them.
func (s *seat) refusalByTotals(pod *workload.Pod) *admission.Refusal {
	totals := s.node.Emptied().Setting.Totals
	if s.podsAreWatched() {
		totals = s.node.Setting.Totals
	}
	for _, earlier := range s.pods {
		totals = totals.With(earlier.Shape)
	}
	outlook := admission.TotalsOutlook(nil, admission.Setting{Totals: totals})
	refusals, _ := outlook.CheckTotals(pod.Shape, admission.Decision{}, false)
	if len(refusals) == 0 {
		return nil
	}
	return &refusals[0]
}

// emptiedState returns the node with the request's pods and none of its own.
func (s *seat) emptiedState() supply.State {
	if s.emptied != nil {
		return *s.emptied
	}
	return supply.New(s.node.Emptied(), s.Outlook.Alignment())
}

// emptiedWith returns emptiedState after one more pod. A pod that finds no room in it is left out.
func (s *seat) emptiedWith(pod *workload.Pod, commons *supply.Commons) *supply.State {
	state := s.emptiedState()
	d := state.Admit(pod, commons, followed)
	if d.Verdict != noFit {
		state = state.After(d)
	}
	return &state
}

// refusalWhenEmpty returns a refusal if the node would refuse a pod whichever of its own pods had ended.
func (s *seat) refusalWhenEmpty(pod *workload.Pod, commons *supply.Commons) *admission.Refusal {
	state := s.emptiedState()
	d := state.Admit(pod, commons, admission.Options{})
	if d.Verdict != noFit || d.Unproven {
		return nil
	}
	refusal := &d.Refusals[0]
	if !slices.Contains(causesOfShape, refusal.Cause) {
		return refusal
	}
	// A node's pods change the NUMA nodes that the kubelet chooses for earlier containers, which can leave
	// room for a later one. So the empty node is the best case only for a first container.
	firstContainer := len(s.pods) == 0 && len(pod.Containers) == 1
	if firstContainer && refusal.Reason == admission.ReasonTopology {
		return refusal
	}
	return nil
}
