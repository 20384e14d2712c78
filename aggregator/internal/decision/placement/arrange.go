package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// maxOrderedSteps is the most steps of which other orders are tried.
const maxOrderedSteps = 64

// arrange places some steps in their order. If another order or other nodes place more of their pods, or place them
// with fewer doubts, it returns that instead. The result is a trial planner. isLast says that no other pod follows.
func (p *planner) arrange(ctx context.Context, steps []step, isLast bool) (*planner, error) {
	best, err := p.placeSteps(ctx, steps, isLast)
	if err != nil || len(steps) < 2 || !best.mayDoBetter(len(p.assignments)) {
		return best, err
	}
	for _, order := range otherOrders(steps) {
		other, err := p.placeSteps(ctx, order, isLast)
		if err != nil {
			return nil, err
		}
		if other.advice.isBetterThan(best.advice) {
			best = other
		}
		if !best.mayDoBetter(len(p.assignments)) {
			return best, nil
		}
	}

	found, isImpossible, err := p.searchAllNodes(ctx, steps, best.advice.Unplaced > 0)
	switch {
	case err != nil:
		return nil, err
	case found != nil && found.advice.isBetterThan(best.advice):
		return found, nil
	case isImpossible && best.advice.Unplaced > 0:
		best.advice.setImpossibleTogether()
	}
	return best, nil
}

// mayDoBetter reports whether another order or other nodes could give a better answer than this trial planner has.
// firstAssignment is the index in p.assignments of the first pod that the trial itself placed.
func (p *planner) mayDoBetter(firstAssignment int) bool {
	if p.advice.Verdict != reason.MayFail || len(p.advice.Updates) > 0 {
		return false
	}
	if p.advice.Unplaced > 0 {
		return true
	}
	own := p.assignments[firstAssignment:]
	hasUnevaluatedRules := func(a assignment) bool { return len(a.pod.unevaluated) > 0 }
	dependsOnScheduler := func(a assignment) bool {
		return slices.ContainsFunc(a.Doubts, func(doubt reason.Doubt) bool {
			_, is := doubt.(reason.EarlierPodMayTakeDevices)
			return is
		})
	}
	if slices.ContainsFunc(own, dependsOnScheduler) {
		return false // Another order would only hide that the scheduler may choose these pods' devices badly.
	}
	isSure := func(a assignment) bool { return a.Verdict == reason.Fits }
	return !slices.ContainsFunc(own, hasUnevaluatedRules) && slices.ContainsFunc(own, isSure)
}

// isBetterThan reports whether an answer places every pod, and the other does not or has doubts that this one lacks.
func (a *Advice) isBetterThan(other *Advice) bool {
	isSurer := a.Verdict == reason.Fits && other.Verdict != reason.Fits
	return a.AllPlaced() && (!other.AllPlaced() || isSurer)
}

// setImpossibleTogether changes an answer that left other orders open, once all of them have been ruled out.
func (a *Advice) setImpossibleTogether() {
	a.Verdict = reason.NoFit
	a.Warnings = slices.DeleteFunc(a.Warnings, func(warning reason.Warning) bool {
		switch warning.(type) {
		case reason.FitsOnlyAlone, reason.ReplicasFitOnlyInSomeOrder:
			return true
		}
		return false
	})
	for _, gang := range a.Gangs {
		if gang.Refusal != nil {
			gang.Verdict = reason.NoFit
		}
		if gang.Refusal != nil && gang.Refusal.Cause == OnlyInOtherOrder {
			gang.Refusal.Cause = NoPlaceBesideOthers
		}
	}
}

// otherOrders returns the orders that most often help: those with the hardest pods to place first, and the reverse of the given one.
func otherOrders(steps []step) [][]step {
	if len(steps) > maxOrderedSteps {
		return nil
	}
	reversed := slices.Clone(steps)
	slices.Reverse(reversed)
	var orders [][]step
	for _, order := range [][]step{hardestFirst(steps), reversed} {
		isNew := !slices.Equal(order, steps) && !slices.ContainsFunc(orders, func(other []step) bool { return slices.Equal(order, other) })
		if isNew {
			orders = append(orders, order)
		}
	}
	return orders
}

// hardestFirst orders steps by the devices, the node rules, the CPUs and the memory of their largest pods.
func hardestFirst(steps []step) []step {
	hardness := func(s step) (most [4]int64) {
		for _, pod := range s.pods() {
			own := hardnessOf(pod)
			if slices.Compare(own[:], most[:]) > 0 {
				most = own
			}
		}
		return most
	}
	return slices.SortedStableFunc(slices.Values(steps), func(a, b step) int {
		ofA := hardness(a)
		ofB := hardness(b)
		return slices.Compare(ofB[:], ofA[:])
	})
}

func hardnessOf(pod *podInfo) [4]int64 {
	devices := int64(len(pod.Requests))
	var cpu, memory int64
	for _, request := range pod.Shape.Requests() {
		switch {
		case request.Resource == amount.CPU:
			cpu = request.Amount
		case request.Resource == amount.Memory:
			memory = request.Amount
		case amount.IsExtended(request.Resource):
			devices += request.Amount
		}
	}
	nodeRules := int64(len(pod.Spec.NodeSelector) + len(pod.Spec.NodeAffinity))
	return [4]int64{devices, nodeRules, cpu, memory}
}
