package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// decideStale corrects a decision that was made on a stale report. The node's pods may have
// changed since, so a refusal stands only if no such change could have made room for the pod.
func (s *candidateNode) decideStale(pod *workload.PodSet, clusterResources *nodefit.ClusterResources, d nodefit.Decision, doubts []kubelet.Doubt) nodefit.Decision {
	message := "the node has been silent since " + s.Node.LastSeen.UTC().Format(time.RFC3339)
	if d.Verdict == noFit {
		// These two refusals come before the one from the stale report, because their numbers are still true.
		if refusal := cmp.Or(s.refusalByTotals(pod), s.refusalWhenEmpty(pod, clusterResources)); refusal != nil {
			return nodefit.Refused(*refusal)
		}
		if d.Refusals[0].Permanent {
			return d
		}
		message += "; by its last report the pod " + d.Refusals[0].Message("it")
		d.Next = s.Kubelet
		d.Shape = pod.Shape
		d.Cluster = clusterResources
	}
	stale := kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: message}
	d.Verdict = mayFail
	d.Doubts = slices.Concat([]kubelet.Doubt{stale}, d.Doubts, doubts)
	d.Doubt(pod.Unknowns...)
	return d
}

// refusalByTotals returns a refusal if the node's allocatable is too small for a pod. It counts the request's
// earlier pods, and the node's own pods only if the watch shows them.
func (s *candidateNode) refusalByTotals(pod *workload.PodSet) *kubelet.Refusal {
	totals := s.Node.Emptied().Setting.Totals
	if s.PodsWatched {
		totals = s.Node.Setting.Totals
	}
	for _, earlier := range s.Assumed {
		totals = totals.With(earlier.Shape)
	}
	states := kubelet.TotalsOnly(nil, kubelet.Setting{Totals: totals})
	refusals, _ := states.CheckTotals(pod.Shape, kubelet.Decision{}, false)
	if len(refusals) == 0 {
		return nil
	}
	return &refusals[0]
}

// emptiedState returns the node with the request's pods and none of its own.
func (s *candidateNode) emptiedState() nodefit.State {
	if s.emptied != nil {
		return *s.emptied
	}
	return nodefit.New(s.Node.Emptied(), s.Kubelet.Alignment())
}

// emptiedWith returns emptiedState after one more pod. A pod that finds no room in it is left out.
func (s *candidateNode) emptiedWith(pod *workload.PodSet, clusterResources *nodefit.ClusterResources) *nodefit.State {
	state := s.emptiedState()
	d := state.Admit(pod, clusterResources, morePodsFollow)
	if d.Verdict != noFit {
		state = state.After(d)
	}
	return &state
}

// refusalWhenEmpty returns a refusal if the node would refuse a pod whichever of its own pods had ended.
func (s *candidateNode) refusalWhenEmpty(pod *workload.PodSet, clusterResources *nodefit.ClusterResources) *kubelet.Refusal {
	state := s.emptiedState()
	d := state.Admit(pod, clusterResources, kubelet.Options{})
	if d.Verdict != noFit || d.Unproven {
		return nil
	}
	refusal := &d.Refusals[0]
	if !slices.Contains(causesOfLayout, refusal.Cause) {
		return refusal
	}
	// A node's pods change the NUMA nodes that the kubelet chooses for earlier containers, which can leave
	// room for a later one. So the empty node is the best case only for a first container.
	firstContainer := len(s.Assumed) == 0 && len(pod.Containers) == 1
	if firstContainer && refusal.Reason == kubelet.ReasonTopology {
		return refusal
	}
	return nil
}
