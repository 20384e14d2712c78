package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// decideStale corrects a decision that was made on a stale report. The node's pods may have
// changed since, so a refusal stands only if no such change could have made room for the pod.
func (c *candidateNode) decideStale(pod *workload.PodSet, clusterResources *nodefit.ClusterResources, d nodefit.Decision, doubts []reason.Doubt) nodefit.Decision {
	stale := reason.ExporterSilent{Since: c.Node.LastSeen.UTC().Truncate(time.Second)}
	if d.Verdict == reason.NoFit {
		// These two refusals come before the one from the stale report, because their numbers are still true.
		if refusal := cmp.Or(c.refusalByTotals(pod), c.refusalWhenEmpty(pod, clusterResources)); refusal != nil {
			return nodefit.Refused(*refusal)
		}
		if d.Refusals[0].Permanent {
			return d
		}
		stale.Refusal = d.Refusals[0]
		d.Next = c.Kubelet
		d.Shape = pod.Shape
		d.Cluster = clusterResources
	}
	d.Verdict = reason.MayFail
	d.Doubts = slices.Concat([]reason.Doubt{stale}, d.Doubts, doubts)
	d.Doubt(pod.Unknowns...)
	return d
}

// refusalByTotals returns a refusal if the node's allocatable is too small for a pod. It counts the request's
// earlier pods, and the node's own pods only if the watch shows them.
func (c *candidateNode) refusalByTotals(pod *workload.PodSet) *reason.Refusal {
	totals := c.Node.Emptied().Setting.Totals
	if c.PodsWatched {
		totals = c.Node.Setting.Totals
	}
	for _, earlier := range c.Assumed {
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
func (c *candidateNode) emptiedState() nodefit.State {
	if c.emptied != nil {
		return *c.emptied
	}
	return nodefit.New(c.Node.Emptied(), c.Kubelet.Alignment())
}

// emptiedWith returns emptiedState after one more pod. A pod that finds no room in it is left out.
func (c *candidateNode) emptiedWith(pod *workload.PodSet, clusterResources *nodefit.ClusterResources) *nodefit.State {
	state := c.emptiedState()
	d := state.Admit(pod, clusterResources, morePodsFollow)
	if d.Verdict != reason.NoFit {
		state = state.After(d)
	}
	return &state
}

// refusalWhenEmpty returns a refusal if the node would refuse a pod whichever of its own pods had ended.
func (c *candidateNode) refusalWhenEmpty(pod *workload.PodSet, clusterResources *nodefit.ClusterResources) *reason.Refusal {
	state := c.emptiedState()
	d := state.Admit(pod, clusterResources, kubelet.Options{})
	if d.Verdict != reason.NoFit || d.Unproven {
		return nil
	}
	refusal := &d.Refusals[0]
	if !refusal.DependsOnLayout() {
		return refusal
	}
	// A node's pods change the NUMA nodes that the kubelet chooses for earlier containers, which can leave
	// room for a later one. So the empty node is the best case only for a first container.
	firstContainer := len(c.Assumed) == 0 && len(pod.Containers) == 1
	if firstContainer && refusal.KubeletReason == kubelet.ReasonTopology {
		return refusal
	}
	return nil
}
