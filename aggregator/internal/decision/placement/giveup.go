package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// demand is some replicas that must all start for the request to fit.
type demand struct {
	pod   *podInfo
	count int
}

// recordUnplaced records replicas that found no node. The verdict is NO_FIT only if no other choice for the earlier pods could have helped.
// That is also so if one of the demands cannot be met even on a fleet without the request's other pods.
func (p *planner) recordUnplaced(ctx context.Context, scan *nodeScan, unplaced int, demands ...demand) error {
	pod := scan.pod
	_, orderIndependent := pod.filters.OrderIndependent()
	mayStop := p.podsThatOtherUpdatesMayStop(pod)
	proven := !p.hadChoice && !scan.dependsOnOrder && orderIndependent && len(mayStop) == 0
	// A quota counts the same wherever the earlier pods have gone.
	proven = proven || pod.filters.Gate().Refusal != nil && len(mayStop) == 0 && pod.running == nil
	for _, d := range demands {
		if proven {
			break
		}
		mayFit, err := p.mayFitAlone(ctx, d, mayStop)
		if err != nil {
			return err
		}
		proven = !mayFit
	}
	isFirstUnplaced := p.advice.Unplaced == 0
	isFirstProven := proven && p.advice.Verdict != reason.NoFit
	if isFirstUnplaced || isFirstProven {
		if err := p.explainRefusal(ctx, scan); err != nil {
			return err
		}
	}
	p.advice.Unplaced += unplaced
	p.unplaced[pod.position] += unplaced
	switch {
	case proven:
		p.advice.Verdict = reason.NoFit
	case len(mayStop) > 0:
		p.lowerVerdict(reason.MayFail)
		p.warn(reason.FitsOnceOthersStop{Pod: pod.Name})
	case orderIndependent:
		p.lowerVerdict(reason.MayFail)
		p.warn(reason.FitsOnlyAlone{Pod: pod.Name})
	default:
		p.lowerVerdict(reason.MayFail)
		p.warn(reason.ReplicasFitOnlyInSomeOrder{Pod: pod.Name})
	}
	return nil
}

// explainRefusal sets the answer's rejections and nearest miss from a scan that has no node left.
func (p *planner) explainRefusal(ctx context.Context, scan *nodeScan) (err error) {
	pod := scan.pod
	// Each replica has changed what the gates and the counting rules say of other nodes.
	isOutdated := (pod.filters.Counts() || pod.filters.HasGates()) && !pod.Spec.EveryNode
	if isOutdated || scan.lacksRefusals {
		scan, err = p.scanNodes(ctx, pod, 1)
		if err != nil {
			return err
		}
	}
	p.advice.Rejections = p.rejections(pod, &scan.refused)
	p.advice.NearestMiss, err = p.nearestMiss(ctx, pod, &scan.refused)
	return err
}

// mayFitAlone reports whether some replicas might start if the request had placed no pods, and some running pods had stopped.
func (p *planner) mayFitAlone(ctx context.Context, d demand, stopped []index.PodOnNode) (bool, error) {
	alone := newPlanner(p.withoutPlaced())
	alone.forHold = p.forHold
	alone.stopOldPods(stopped)
	if p.mayPreempt(d.pod) {
		alone.removePods(alone.lowerPriorityPods(d.pod.priority()))
	}
	pod := alone.prefilter(d.pod)
	capacities, err := alone.countCapacitiesWithoutReasons(ctx, pod, d.count)
	if err != nil {
		return false, err
	}
	if pod.Spec.EveryNode {
		for i := range capacities {
			capacities[i].possible = min(1, capacities[i].possible)
		}
	}
	return maxTotalCopies(pod.filters, capacities, d.count) >= d.count, nil
}
