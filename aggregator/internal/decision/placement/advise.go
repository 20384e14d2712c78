package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Advise places the request's gangs and then its other pods, in order, each at the best place for it.
// It fails only when ctx ends.
func Advise(ctx context.Context, r *Request) (*Advice, error) {
	if r.queues != nil {
		advice, _, err := adviseQueued(ctx, r)
		return advice, err
	}
	p := newPlanner(r)
	if err := p.placeAll(ctx); err != nil {
		return nil, err
	}
	if r.ifReplaced == nil {
		return p.finish(), nil
	}

	replacing := newPlanner(r.ifReplaced)
	if err := replacing.placeAll(ctx); err != nil {
		return nil, err
	}
	doubt := reason.MayBeReplaced{Workload: r.ambiguousWorkload()}
	if replacing.advice.Verdict != p.advice.Verdict {
		// The answer shows the outcome that is worse, since that is the one to act on.
		if p.advice.Verdict == reason.Fits || replacing.advice.Verdict == reason.NoFit {
			p = replacing
		}
		p.advice.Verdict = reason.MayFail
		p.doubtSince(0, doubt)
	}
	p.warn(reason.TemplateMayHaveChanged{Workload: doubt.Workload})
	return p.finish(), nil
}

func (p *planner) placeAll(ctx context.Context) error {
	if p.Explain != "" {
		p.advice.Explanation = p.explanation()
	}
	for i, g := range p.gangs {
		isLast := i == len(p.gangs)-1 && len(p.pods) == 0
		if err := p.placeGang(ctx, g, isLast); err != nil {
			return err
		}
	}
	gangMembers := len(p.assignments)
	for i, pod := range p.podsInOrder() {
		if err := p.placePod(ctx, pod, i == len(p.pods)-1); err != nil {
			return err
		}
	}
	p.setRanks(p.assignments[gangMembers:])
	return nil
}

// podsInOrder returns the pods in the request's order, except that a pod comes after those that its
// required affinity selects. In a cluster, such a pod waits until they have started.
func (p *planner) podsInOrder() []*podInfo {
	var ordered []*podInfo
	visited := make([]bool, len(p.pods))
	var visit func(pod *podInfo)
	visit = func(pod *podInfo) {
		if visited[pod.position] {
			return
		}
		visited[pod.position] = true
		at := slices.IndexFunc(pod.Pod.AffinityTerms, func(term model.AffinityTerm) bool { return term.IsRequiredAffinity() })
		if at >= 0 {
			for _, other := range p.pods {
				if pod.Pod.AffinityTerms[at].Selects(other.Pod, p.fleet.Objects) != model.No {
					visit(other)
				}
			}
		}
		ordered = append(ordered, pod)
	}
	for _, pod := range p.pods {
		visit(pod)
	}
	return ordered
}

// setRanks puts the pods outside gangs back into the request's order and numbers them. A replica without a place keeps its number.
func (p *planner) setRanks(assignments []assignment) {
	slices.SortStableFunc(assignments, func(a, b assignment) int { return a.pod.position - b.pod.position })
	skipped := 0
	nextPod := 0
	for i := range assignments {
		for ; nextPod < assignments[i].pod.position; nextPod++ {
			skipped += p.unplaced[nextPod]
		}
		assignments[i].rank = i + skipped
	}
}

// isFirstPod reports whether the next pod is the first of the request. The answer's alternatives and rejections are that pod's.
func (p *planner) isFirstPod() bool {
	return len(p.assignments) == 0 && p.advice.Unplaced == 0 && p.gangs == nil
}

// placePod places all replicas of a pod. isLast says that no other pod follows them.
func (p *planner) placePod(ctx context.Context, pod *podInfo, isLast bool) error {
	running := p.startUpdate(pod)
	switch {
	case running != nil && running.ScalesToZero:
		p.scaleToZero(pod, running)
		return nil
	case pod.Spec.EveryNode:
		return p.placeOnEveryNode(ctx, pod, running, isLast)
	case isStatefulSet(pod):
		return p.placeStatefulSet(ctx, pod, running, isLast)
	case running != nil:
		return p.rollOut(ctx, pod, running)
	}
	result, err := p.placeReplicas(ctx, pod, replicaRange{count: pod.Count, isLast: isLast})
	if err != nil || result.placed == pod.Count {
		return err
	}
	return p.recordUnplaced(ctx, result.scan, pod.Count-result.placed, demand{pod: pod, count: pod.Count})
}
