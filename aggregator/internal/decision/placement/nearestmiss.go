package placement

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// These constants bound the search for a nearest miss. The verdict does not depend on that search, so it must stay cheap.
const (
	// maxMissNodes is how many of the closest nodes are searched.
	maxMissNodes = 5
	// maxMissTries bounds each search on one node, and the search of the other nodes. A try counts once for each of the pod's containers.
	maxMissTries = 4000
)

// NearestMiss is what would have to change for one more pod to fit on one node.
type NearestMiss struct {
	Node    string
	Refusal reason.Refusal
	// Smaller is lower requests with which the pod was seen to fit there. It is empty if none were found.
	Smaller []SmallerRequest
	// PodsToFree names pods, as NAMESPACE/NAME, without which the pod was seen to fit there. It is empty if none were found.
	PodsToFree []string
	// OneOfSeveral is set when the workload has other pods too.
	OneOfSeveral bool
	// Unevaluated is set when a rule or a workload that was not evaluated could still keep the pod out.
	Unevaluated bool
}

// closeness ranks a node that refused the pod by the share that it has of the amount that the pod lacks there.
func closeness(e *evaluation) float64 {
	refusal := e.Refusals[0]
	share := 1.0 // Every amount is there, only not on the right NUMA nodes.
	if refusal.Resource != "" {
		share = float64(refusal.Have) / float64(refusal.Need)
	}
	switch {
	case !refusal.Permanent:
		return share
	case refusal.Resource != "":
		return share - 1
	}
	return -2
}

// nearestMiss looks for a change after which the pod was seen to fit. It begins on the closest nodes, and moves to
// another node if that takes larger requests.
func (p *planner) nearestMiss(ctx context.Context, pod *podInfo, all *refusals) (*NearestMiss, error) {
	if _, missing := missingResource(p.fleet, pod); missing || pod.filters.Gate().Refusal != nil {
		return nil, nil // No node comes close.
	}
	closest := p.closestRefusals(pod, all)
	if len(closest) == 0 {
		return nil, ctx.Err()
	}
	for _, refused := range closest {
		search := &missSearch{planner: p, ctx: ctx, refused: refused, pod: pod}
		lowered := search.lowerUntilFits()
		if lowered != nil {
			return search.missWithLargestRequests(lowered), nil
		}
		miss := search.miss(nil)
		if len(miss.PodsToFree) > 0 {
			return miss, nil
		}
	}
	search := &missSearch{planner: p, ctx: ctx, refused: closest[0], pod: pod}
	return search.missWithLargestRequests(nil), ctx.Err()
}

// missWithLargestRequests moves the search to the node that takes the largest requests, and returns the miss there.
// lowered fits on the search's present node, or is nil.
func (m *missSearch) missWithLargestRequests(lowered *podInfo) *NearestMiss {
	if !m.LargestMiss {
		return m.miss(lowered)
	}
	best := m.largestOnAnyNode(lowered)
	there := m.evaluate(best.node.Name, best.node.Node, m.pod)
	if there.Verdict != reason.NoFit {
		return m.miss(lowered)
	}
	m.refused = there
	return m.miss(best.pod)
}

// miss describes the search's node. lowered was seen to fit there, or is nil.
func (m *missSearch) miss(lowered *podInfo) *NearestMiss {
	miss := &NearestMiss{
		Node:         m.refused.Name,
		Refusal:      m.refused.Refusals[0],
		Smaller:      smallerRequests(m.pod, lowered),
		PodsToFree:   m.podsToFree(),
		OneOfSeveral: len(m.allPods) > 1 || m.pod.Count > 1 || m.pod.Spec.EveryNode,
	}
	if len(miss.Smaller)+len(miss.PodsToFree) > 0 {
		miss.Unevaluated = m.ignoredUnevaluated || len(m.pod.unevaluated) > 0
	}
	return miss
}

// closestRefusals returns the evaluations of the few nodes that come closest to taking a pod, with the closest first.
func (p *planner) closestRefusals(pod *podInfo, all *refusals) []*evaluation {
	var closest []*evaluation
	for _, name := range all.closest() {
		node := p.fleet.Get(name)
		if node == nil {
			continue
		}
		e := p.evaluate(name, node, pod)
		if e.Verdict == reason.NoFit {
			closest = append(closest, e)
		}
	}
	slices.SortFunc(closest, func(a, b *evaluation) int {
		return cmp.Or(cmp.Compare(closeness(b), closeness(a)), len(a.Assumed)-len(b.Assumed), cmp.Compare(a.Name, b.Name))
	})
	return closest[:min(len(closest), maxMissNodes)]
}

// missSearch tries changes on one node that has refused a pod.
type missSearch struct {
	*planner
	ctx     context.Context
	refused *evaluation
	pod     *podInfo
	tries   int
	// ignoredUnevaluated is set once a change was taken to fit although a rule or a workload was not evaluated.
	ignoredUnevaluated bool
}

func (m *missSearch) exhausted() bool { return m.tries >= maxMissTries || m.ctx.Err() != nil }

// try filters a pod on a node. It answers MayFail once the search is exhausted.
func (m *missSearch) try(node *candidateNode, pod *podInfo) nodefit.Decision {
	m.tries += len(pod.Containers)
	if m.exhausted() {
		return nodefit.Decision{Decision: kubelet.Decision{Verdict: reason.MayFail}}
	}
	if cause := admission.CheckLimitRanges(pod.PodSet, m.fleet.Objects); cause != nil && !pod.Spec.Created {
		return nodefit.Refused(reason.Refusal{Cause: cause, Resource: m.refused.Refusals[0].Resource})
	}
	decision := node.filter(pod, m.clusterResources, kubelet.Options{})
	onlyUnevaluated := decision.Verdict == reason.MayFail
	for _, doubt := range decision.Doubts {
		if doubt.DoubtKind() == reason.DoubtSearchBudget {
			m.tries = maxMissTries
		}
		if !reason.IsUnevaluated(doubt) {
			onlyUnevaluated = false
		}
	}
	if onlyUnevaluated {
		decision.Verdict = reason.Fits
		m.ignoredUnevaluated = true
	}
	return decision
}
