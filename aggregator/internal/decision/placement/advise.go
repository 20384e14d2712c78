package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Advise places the request's gangs and then its other pods, each at the best place for it.
// If that leaves some without a place, it looks for another way to place them all. It fails only when ctx ends.
//
// Each of these steps calls the next one or more times:
//
//	Advise         tries both outcomes, if it is unknown whether running pods are replaced
//	adviseElastic  finds how many pods of each elastic range start
//	adviseQueued   tries the next flavor, if one has no place
//	adviseStages   places each set of pods that run at the same time
//	arrange        tries other orders and other nodes for unlike pod sets
//	placeSteps     places the gangs and pods in one order
func Advise(ctx context.Context, r *Request) (*Advice, error) {
	kept, err := adviseElastic(ctx, r)
	if err != nil || r.ifReplaced == nil {
		return kept, err
	}
	replaced, err := adviseElastic(ctx, r.ifReplaced)
	if err != nil {
		return nil, err
	}

	name := r.ambiguousWorkload()
	advice := kept
	if replaced.Verdict != kept.Verdict {
		// The answer shows the outcome that is worse, since that is the one to act on.
		if kept.Verdict == reason.Fits || replaced.Verdict == reason.NoFit {
			advice = replaced
		}
		advice.setUncertain()
		for _, placement := range advice.Placements {
			placement.Doubt(reason.MayBeReplaced{Workload: name})
		}
	}
	advice.Warnings = append(advice.Warnings, reason.TemplateMayHaveChanged{Workload: name})
	return advice, nil
}

// placeAll returns a planner that has placed the whole request.
func (p *planner) placeAll(ctx context.Context) (*planner, error) {
	placed, err := p.arrange(ctx, p.steps(), true)
	if err != nil {
		return nil, err
	}
	if p.Explain != "" {
		placed.advice.Explanation = p.explanation()
	}
	placed.sortAnswer()
	return placed, nil
}

// sortAnswer puts the gangs and pods into the request's order, and numbers the pods outside gangs. A replica without a place keeps its number.
func (p *planner) sortAnswer() {
	slices.SortStableFunc(p.advice.Gangs, func(a, b *GangAdvice) int { return a.position - b.position })
	slices.SortStableFunc(p.assignments, func(a, b assignment) int { return a.set.compare(b.set) })
	skipped := 0
	nextPod := 0
	rank := 0
	for i, a := range p.assignments {
		if a.set.inGang {
			continue
		}
		for ; nextPod < a.pod.position; nextPod++ {
			skipped += p.unplaced[nextPod]
		}
		p.assignments[i].rank = rank + skipped
		rank++
	}
}

// isFirstPod reports whether the next pod is the first of the request. The answer's alternatives and rejections are that pod's.
func (p *planner) isFirstPod() bool {
	return len(p.assignments) == 0 && p.advice.Unplaced == 0 && p.gangs == nil && p.limits == nil
}

// placePod places all replicas of a pod. isLast says that no other pod follows them.
func (p *planner) placePod(ctx context.Context, pod *podInfo, isLast bool) error {
	if limits := p.limits[podKey(pod)]; limits != nil {
		return p.placeOnNodes(ctx, pod, limits)
	}
	if running := p.startUpdate(pod); running != nil {
		return p.update(ctx, pod, running, isLast)
	}
	switch {
	case pod.Spec.EveryNode:
		return p.placeOnEveryNode(ctx, pod, nil, isLast)
	case isStatefulSet(pod):
		return p.placeStatefulSet(ctx, pod, nil, isLast)
	}
	result, err := p.placeReplicas(ctx, pod, replicaRange{count: pod.Count, isLast: isLast})
	if err != nil || result.placed == pod.Count {
		return err
	}
	return p.recordUnplaced(ctx, result.scan, pod.Count-result.placed, demand{pod: pod, count: pod.Count})
}
