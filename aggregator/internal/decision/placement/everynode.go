package placement

import (
	"cmp"
	"context"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// placeOnEveryNode puts one replica on each node that is eligible for the pod, as a DaemonSet does. running may be nil.
func (p *planner) placeOnEveryNode(ctx context.Context, pod *podInfo, running *runningWorkload, isLast bool) error {
	isFirst := p.isFirstPod()
	hasCurrentPod := p.prepareDaemonSetUpdate(running)
	prepared := p.prefilter(pod)
	allNodes := &nodeScan{planner: p, pod: prepared}
	eligibleNodes := &nodeScan{planner: p, pod: prepared}
	preemptor := &preemptor{planner: p, pod: prepared}
	placed := 0
	unplaced := 0
	for row := range p.rows() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if hasCurrentPod[row.Name] {
			continue
		}
		e := p.evaluate(row.Name, row.Node, prepared)
		isEligible := !prepared.filters.Filter(e.NodeInfo).Ineligible()
		if e.Verdict == reason.NoFit && isEligible {
			e = cmp.Or(preemptor.preemptOn(row.Name), e)
		}
		if e.Verdict != reason.NoFit {
			p.accept(e, prepared, 0, isLast)
			placed++
			continue
		}
		allNodes.refuse(e)
		if isEligible {
			eligibleNodes.refuse(e)
			unplaced++
		}
	}
	if isFirst {
		p.advice.Rejections = allNodes.refused.rejections()
	}
	p.reportUpdate(pod, running, placed, unplaced)
	switch {
	case unplaced > 0:
		return p.recordUnplaced(ctx, eligibleNodes, unplaced, demand{pod: pod, count: placed + unplaced})
	case placed == 0 && len(hasCurrentPod) == 0:
		return p.recordUnplaced(ctx, allNodes, 1, demand{pod: pod, count: 1})
	}
	return nil
}

// prepareDaemonSetUpdate stops the old pods, unless new pods start beside them. It returns the nodes that need no new pod.
func (p *planner) prepareDaemonSetUpdate(running *runningWorkload) map[string]bool {
	if running == nil {
		return nil
	}
	if surge := running.MaxSurge; surge == 0 {
		p.stopOldPods(running.old)
	} else {
		// Only a few nodes have both pods at a time, so a quota counts only that many old pods.
		for _, pod := range running.old[min(surge, len(running.old)):] {
			p.cluster.Stopped = append(p.cluster.Stopped, pod.Pod)
		}
	}
	hasCurrentPod := map[string]bool{}
	for _, pod := range running.current {
		hasCurrentPod[p.fleet.Names()[pod.Node]] = true
	}
	return hasCurrentPod
}
