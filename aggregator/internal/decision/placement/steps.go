package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// step is what a planner places in one go. Exactly one of its fields is set.
type step struct {
	group *gangGroup
	gang  *podGang
	pod   *podInfo
}

// setKey identifies the workers of a gang, the leader of a gang, or the replicas of a pod outside gangs.
type setKey struct {
	inGang bool
	// position is the index of the gang or the pod in the request.
	position int
	isLeader bool
}

func podKey(pod *podInfo) setKey { return setKey{position: pod.position} }

func (g *podGang) keyOf(pod *podInfo) setKey {
	return setKey{inGang: true, position: g.position, isLeader: pod == g.leader && !g.uniform}
}

// compare puts the gangs before the other pods, each in the request's order.
func (k setKey) compare(other setKey) int {
	switch {
	case k.inGang == other.inGang:
		return k.position - other.position
	case k.inGang:
		return -1
	}
	return 1
}

func (s step) gangs() []*podGang {
	switch {
	case s.group != nil:
		return s.group.gangs
	case s.gang != nil:
		return []*podGang{s.gang}
	}
	return nil
}

func (s step) pods() []*podInfo {
	if s.pod != nil {
		return []*podInfo{s.pod}
	}
	var pods []*podInfo
	for _, g := range s.gangs() {
		pods = append(pods, g.pods()...)
	}
	return pods
}

// steps returns the request's gangs, with those of a group together, and then its other pods.
func (p *planner) steps() []step {
	var steps []step
	groups := map[*gangGroup]*gangGroup{}
	for _, g := range p.gangs {
		if g.group == nil {
			steps = append(steps, step{gang: g})
			continue
		}
		if groups[g.group] == nil {
			groups[g.group] = new(*g.group)
			steps = append(steps, step{group: groups[g.group]})
		}
		groups[g.group].gangs = append(groups[g.group].gangs, g)
	}
	for _, pod := range p.podsInOrder() {
		steps = append(steps, step{pod: pod})
	}
	if p.limits == nil {
		return steps
	}
	// The sets that must keep to their nodes go first.
	free := slices.DeleteFunc(slices.Clone(steps), p.hasFixedNodes)
	return append(slices.DeleteFunc(steps, func(s step) bool { return !p.hasFixedNodes(s) }), free...)
}

// podsInOrder returns the pods in the request's order, except that a pod comes after those that its
// required affinity selects. In a cluster, such a pod waits until they have started.
func (p *planner) podsInOrder() []*podInfo {
	var ordered []*podInfo
	visited := map[*podInfo]bool{}
	var visit func(pod *podInfo)
	visit = func(pod *podInfo) {
		if visited[pod] {
			return
		}
		visited[pod] = true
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

// placeSteps places some steps in order on a trial planner, and returns that planner. isLast says that no other pod follows them.
func (p *planner) placeSteps(ctx context.Context, steps []step, isLast bool) (*planner, error) {
	trial := p.trial()
	for i, s := range steps {
		var err error
		isLastStep := isLast && i == len(steps)-1
		if s.pod == nil {
			// A gang may take back the pods that it has assumed.
			trial.recentScores = nil
		}
		switch {
		case s.group != nil:
			err = trial.placeGroup(ctx, s.group)
		case s.gang != nil:
			err = trial.placeGang(ctx, s.gang, isLastStep)
		default:
			trial.triedMoreThanAlikeGangs = true
			err = trial.placePod(ctx, s.pod, isLastStep)
		}
		if err != nil {
			return nil, err
		}
	}
	return trial, nil
}
