package placement

import (
	"context"
	"fmt"
	"math"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Advise places the request's gangs and then its other pods, in order, each at the best place for it.
// It fails only when ctx ends.
func Advise(ctx context.Context, r *Request) (*Advice, error) {
	p := newPlanner(r)
	if err := p.placeAll(ctx); err != nil {
		return nil, err
	}
	return p.finish(), nil
}

func (p *planner) placeAll(ctx context.Context) error {
	for i, g := range p.gangs {
		isLast := i == len(p.gangs)-1 && len(p.pods) == 0
		if err := p.placeGang(ctx, g, isLast); err != nil {
			return err
		}
	}
	for i, pod := range p.pods {
		place := p.placeReplicas
		if pod.Spec.EveryNode {
			place = p.placeOnEveryNode
		}
		isLast := i == len(p.pods)-1
		if err := place(ctx, pod, isLast); err != nil {
			return err
		}
	}
	return nil
}

// isFirstPod reports whether the next pod is the first of the request. The answer's alternatives and rejections are that pod's.
func (p *planner) isFirstPod() bool { return p.nextRank == 0 && p.gangs == nil }

// placeReplicas puts each replica of a pod on the node that is best for it. isLast says that no other pod follows the replicas.
func (p *planner) placeReplicas(ctx context.Context, pod *podInfo, isLast bool) error {
	replicasShareDevices := pod.Shares() && pod.Count > 1
	limit := pod.Count + p.Alternatives
	if replicasShareDevices {
		limit = math.MaxInt // Placing one replica can change any other node's score.
	}
	scan, err := p.scanNodes(ctx, pod, limit)
	if err != nil {
		return err
	}
	if p.isFirstPod() {
		p.advice.Rejections = scan.refused.rejections()
		p.addAlternatives(pod, scan.best)
	}
	// Where a shared claim is allocated decides what room the claim's other pods have.
	p.hadChoice = p.hadChoice || replicasShareDevices && scan.passed > 1

	for replica := range pod.Count {
		chosen, err := scan.takeBest(ctx)
		if err != nil {
			return err
		}
		if chosen == nil {
			return p.giveUp(ctx, scan, pod.Count-replica)
		}
		if scan.selectorError != nil {
			chosen.Doubt(scan.selectorError)
		}
		isLastReplica := replica == pod.Count-1
		p.accept(chosen, pod, replica, isLast && isLastReplica)
		if !isLastReplica {
			scan.putBack(p.evaluate(chosen.Name, chosen.Node, pod))
		}
	}
	p.hadChoice = p.hadChoice || scan.passed > 1
	return nil
}

// addAlternatives lists the nodes after the best one.
func (p *planner) addAlternatives(pod *podInfo, best []nodeScore) {
	for i := 1; i < len(best) && i <= p.Alternatives; i++ {
		e := p.evaluate(best[i].name, p.fleet.Get(best[i].name), pod)
		e.Doubt(pod.unevaluated...)
		alternative := assignment{evaluation: e, pod: pod, podName: replicaName(pod, 0)}
		p.advice.Alternatives = append(p.advice.Alternatives, p.placement(alternative))
	}
}

// placeOnEveryNode puts one replica on each node that is eligible for the pod, as a DaemonSet does.
func (p *planner) placeOnEveryNode(ctx context.Context, pod *podInfo, isLast bool) error {
	allNodes := &nodeScan{planner: p, pod: pod}
	eligibleNodes := &nodeScan{planner: p, pod: pod}
	isFirst := p.isFirstPod()
	placed := 0
	unplaced := 0
	for row := range p.rows() {
		if err := ctx.Err(); err != nil {
			return err
		}
		e := p.evaluate(row.Name, row.Node, pod)
		if e.Verdict != reason.NoFit {
			p.accept(e, pod, 0, isLast)
			placed++
			continue
		}
		allNodes.refuse(e)
		if !pod.filters.Filter(e.NodeInfo).Ineligible() {
			eligibleNodes.refuse(e)
			unplaced++
		}
	}
	if isFirst {
		p.advice.Rejections = allNodes.refused.rejections()
	}
	switch {
	case unplaced > 0:
		return p.giveUp(ctx, eligibleNodes, unplaced)
	case placed == 0:
		return p.giveUp(ctx, allNodes, 1)
	}
	return nil
}

// accept gives one replica its node. isLast says that no pod follows it.
func (p *planner) accept(e *evaluation, pod *podInfo, replica int, isLast bool) {
	p.record(assignment{evaluation: e, pod: pod, rank: p.nextRank, podName: replicaName(pod, replica)})
	p.nextRank++
	decision := e.Decision
	if !isLast {
		// Tracking every choice of devices that the kubelet may make costs more, and can run out of budget.
		tracked := e.filter(pod, p.clusterResources, morePodsFollow)
		if tracked.Verdict != reason.NoFit {
			decision = tracked
		}
	}
	p.assume(e.candidateNode, pod, decision)
}

func replicaName(pod *podInfo, replica int) string {
	if pod.Count == 1 || pod.Spec.EveryNode {
		return pod.Name
	}
	return fmt.Sprintf("%s-%d", pod.Name, replica)
}

// giveUp records replicas that found no node. The verdict is NO_FIT only if no other choice for the earlier pods could have helped.
func (p *planner) giveUp(ctx context.Context, scan *nodeScan, unplaced int) error {
	proven := !p.hadChoice && !scan.dependsOnOrder
	if !proven {
		fitsAlone, err := p.fitsAlone(ctx, scan.pod)
		if err != nil {
			return err
		}
		proven = !fitsAlone
	}
	isFirstUnplaced := p.advice.Unplaced == 0
	isFirstProven := proven && p.advice.Verdict != reason.NoFit
	if isFirstUnplaced || isFirstProven {
		p.advice.Rejections = p.rejections(scan.pod, &scan.refused)
		miss, err := p.nearestMiss(ctx, scan.pod, &scan.refused)
		if err != nil {
			return err
		}
		p.advice.NearestMiss = miss
	}
	p.advice.Unplaced += unplaced
	p.nextRank += unplaced
	if proven {
		p.advice.Verdict = reason.NoFit
		return nil
	}
	p.lowerVerdict(reason.MayFail)
	p.warn(reason.FitsOnlyAlone{Pod: scan.pod.Name})
	return nil
}

// fitsAlone reports whether all replicas of a pod could start if the request had no other pods.
func (p *planner) fitsAlone(ctx context.Context, pod *podInfo) (bool, error) {
	capacities, err := p.countCapacities(ctx, pod, pod.Count)
	if err != nil {
		return false, err
	}
	total := 0
	for _, capacity := range capacities {
		mustHaveReplica := pod.Spec.EveryNode && !pod.filters.Filter(capacity.NodeInfo).Ineligible()
		if mustHaveReplica && capacity.possible == 0 {
			return false, nil
		}
		total += capacity.possible
	}
	return total >= pod.Count, nil
}
