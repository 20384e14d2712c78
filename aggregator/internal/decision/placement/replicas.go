package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// replicaRange is some of a pod's replicas.
type replicaRange struct {
	first, count int
	// isLast is set when no other pod follows them.
	isLast bool
}

// replicaResult says how many replicas found a node. If some did not, scan says why the next one was refused.
type replicaResult struct {
	placed int
	scan   *nodeScan
}

// placeReplicas places replicas one after another, until one has no node.
func (p *planner) placeReplicas(ctx context.Context, pod *podInfo, replicas replicaRange) (replicaResult, error) {
	prepared := p.prefilter(pod)
	choices := slices.DeleteFunc(prepared.filters.Choices(), func(choice rules.Choice) bool {
		return replicas.count == 1 && !choice.ByProvisioner
	})
	if len(choices) == 0 {
		return p.placeOneByOne(ctx, prepared, replicas)
	}
	return p.placeForEachOutcome(ctx, pod, replicas, choices)
}

// placeForEachOutcome tries each outcome of the first choice. The replicas are sure to start only if they do under every outcome.
func (p *planner) placeForEachOutcome(ctx context.Context, pod *podInfo, replicas replicaRange, choices []rules.Choice) (replicaResult, error) {
	choice := choices[0]
	firstAssignment := len(p.assignments)
	best := p.fork()
	result, err := best.placeOneByOne(ctx, best.prefilter(pod), replicas)
	if err != nil {
		return result, err
	}
	// A hold keeps its pods to its nodes, but it cannot tell a provisioner where to make a volume.
	mayFail := p.forHold && choice.ByProvisioner
	for _, place := range choice.Places {
		if result.placed == replicas.count && (mayFail || p.forHold) {
			break
		}
		trial := p.fork()
		trial.within = p.fleet.SetOf(place).Intersection(p.wantedNodes())
		trial.advice.Verdict = reason.Fits
		tried, err := trial.placeOneByOne(ctx, trial.prefilter(pod), replicas)
		if err != nil {
			return tried, err
		}
		allPlaced := tried.placed == replicas.count
		canBeChosen := choice.ByProvisioner || tried.placed > 0 && !p.forHold
		mayFail = mayFail || canBeChosen && (!allPlaced || trial.advice.Verdict != reason.Fits && best.advice.Verdict == reason.Fits)
		if allPlaced && result.placed < replicas.count {
			trial.within = p.within
			trial.hadChoice = true
			trial.lowerVerdict(p.advice.Verdict)
			best = trial
			result = tried
		}
	}
	*p = *best
	if mayFail {
		p.doubtSince(firstAssignment, choice.Doubt)
	}
	for _, untried := range choices[1:] {
		p.doubtSince(firstAssignment, untried.Doubt)
	}
	return result, nil
}

// placeOneByOne puts each replica on the node that is best for it. The pod must have been prefiltered.
func (p *planner) placeOneByOne(ctx context.Context, pod *podInfo, replicas replicaRange) (replicaResult, error) {
	scan, err := p.scanForReplicas(ctx, pod, replicas.count)
	if err != nil {
		return replicaResult{}, err
	}
	if p.isFirstPod() {
		p.advice.Rejections = scan.refused.rejections()
		p.advice.Alternatives = scan.alternatives()
	}
	hasChoice := scan.passed > 1
	// Where a shared claim is allocated decides what room the claim's other pods have.
	p.hadChoice = p.hadChoice || pod.Shares() && replicas.count > 1 && hasChoice
	preemptor := &preemptor{planner: p, pod: pod}
	for placed := range replicas.count {
		chosen, position, err := scan.takeBest(ctx)
		if chosen == nil && err == nil {
			chosen, err = preemptor.preempt(ctx)
		}
		if chosen == nil {
			return replicaResult{placed: placed, scan: scan}, err
		}
		if scan.selectorError != nil {
			chosen.Doubt(scan.selectorError)
		}
		left := replicas.count - placed - 1
		unitsBefore := p.emptyUnits
		p.accept(chosen, pod, replicas.first+placed, replicas.isLast && left == 0)
		switch {
		case left == 0:
		case chosen.victims == nil:
			scan.afterPlacing(position, unitsBefore)
		default:
			// Evicting the victims may have made room for more replicas, and not only on their node.
			scan, err = p.scanNodes(ctx, pod, left)
			if err != nil {
				return replicaResult{}, err
			}
		}
		hasChoice = hasChoice || chosen.victims != nil
	}
	p.hadChoice = p.hadChoice || hasChoice
	return replicaResult{placed: replicas.count, scan: scan}, nil
}

// alternatives returns the nodes after the best one.
func (s *nodeScan) alternatives() []*Placement {
	var alternatives []*Placement
	doubts := slices.Concat(s.pod.unevaluated, s.pod.provisionerDoubts())
	for i, ranked := range s.top(1 + s.Alternatives) {
		if i == 0 {
			continue
		}
		name := s.fleet.Names()[s.ranking[ranked.position].node]
		e := s.evaluate(name, s.fleet.Get(name), s.pod)
		e.preference = ranked.preference
		e.Doubt(doubts...)
		alternatives = append(alternatives, s.placement(assignment{evaluation: e, pod: s.pod, podName: replicaName(s.pod, 0)}))
	}
	return alternatives
}

// accept gives one replica its node. isLast says that no pod follows it.
func (p *planner) accept(e *evaluation, pod *podInfo, replica int, isLast bool) {
	p.record(assignment{evaluation: e, pod: pod, set: podKey(pod), podName: replicaName(pod, replica)})
	decision := e.Decision
	// Tracking every choice of devices that the kubelet may make costs more, and can run out of budget.
	if !isLast && !e.tracksEveryState {
		tracked := e.filterLocally(pod, p.clusterResources, morePodsFollow)
		if tracked.Verdict != reason.NoFit {
			decision = tracked
		}
	}
	p.assume(e.candidateNode, pod, decision)
}

func replicaName(pod *podInfo, replica int) string {
	if isStatefulSet(pod) {
		return fmt.Sprintf("%s-%d", pod.Name, pod.Spec.Update.FirstOrdinal+replica)
	}
	if pod.queued != nil && pod.queued.isPartial {
		return fmt.Sprintf("%s-%d", pod.Name, pod.queued.firstReplica+replica)
	}
	if pod.Count == 1 || pod.Spec.EveryNode {
		return pod.Name
	}
	return fmt.Sprintf("%s-%d", pod.Name, replica)
}
