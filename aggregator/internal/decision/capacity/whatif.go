package capacity

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// WhatIf applies a scenario to a fleet, and places the displaced pods and the scenario's workload.
// That workload must be nil or have passed manifest.Check.
func WhatIf(ctx context.Context, fleet placement.Fleet, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	s, err := applyScenario(fleet, scenario)
	if err != nil {
		return nil, err
	}
	outcome := &headroomv1.Outcome{
		NodesBefore: int32(fleet.Len()),
		NodesAfter:  int32(s.Len()),
		Displaced:   int32(len(s.displaced)),
		Capacity:    capacityChanges(fleet.Snapshot, s.Snapshot),
		Warnings:    s.warnings(),
	}
	reporting, warnings := withoutSilent(s.Fleet)
	s.Fleet = reporting
	outcome.Warnings = append(outcome.Warnings, warnings...)
	if err := s.readmitDrained(ctx, outcome); err != nil {
		return nil, err
	}
	request := cmp.Or(proto.CloneOf(scenario.GetWorkload()), &headroomv1.PlacementRequest{})
	displaced := groupAlike(s.displaced, s.selectedLabelsWith(request))
	request.Pods = slices.Concat(displaced.specs, request.GetPods())
	if len(request.GetPods())+len(request.GetGangs())+len(request.GetResourceClaims()) == 0 {
		outcome.Advice = &headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_FITS}
		return outcome, nil
	}
	advice, err := advise(ctx, s.Fleet, request)
	if err != nil {
		return nil, err
	}
	outcome.Advice = advice
	outcome.UnplacedPods = displaced.namePlacements(advice)
	if allPlaced(advice) || !scenario.GetBuy() {
		return outcome, nil
	}
	outcome.Purchases, err = purchases(ctx, fleet.Snapshot, s.Fleet, request, scenario.GetBuyLike())
	if err == nil && outcome.GetPurchases() == nil {
		outcome.Warnings = append(outcome.Warnings,
			"no number of nodes of these types makes everything fit; copies have their original's labels, and so lie in its rack")
	}
	return outcome, err
}

// readmitDrained places the drained pods on only the changed nodes. That tests the new policies
// themselves, whose effect the free resources of the rest of the fleet could hide.
func (s *scenarioFleet) readmitDrained(ctx context.Context, outcome *headroomv1.Outcome) error {
	if s.drained == nil {
		return nil
	}
	drained := groupAlike(s.drained, s.selectedLabels)
	advice, err := advise(ctx, s.Fleet, &headroomv1.PlacementRequest{
		Pods:    drained.specs,
		Options: &headroomv1.PlacementOptions{Candidates: s.changed},
	})
	if err != nil {
		return err
	}
	outcome.Drained = int32(len(s.drained))
	outcome.TakenBack = int32(len(advice.GetPlacements()))
	outcome.NotTakenBack = drained.namePlacements(advice)
	return nil
}

// capacityChanges returns the capacity of each resource in two fleets.
func capacityChanges(before, after cache.Snapshot) (changes []*headroomv1.CapacityChange) {
	oldCapacity := capacityOf(before)
	newCapacity := capacityOf(after)
	all := maps.Clone(oldCapacity)
	maps.Copy(all, newCapacity)
	for _, resource := range slices.SortedFunc(maps.Keys(all), compareResources) {
		changes = append(changes, &headroomv1.CapacityChange{
			Resource: resource,
			Before:   oldCapacity[resource],
			After:    newCapacity[resource],
		})
	}
	return changes
}

func capacityOf(fleet cache.Snapshot) map[string]float64 {
	sums := map[string]float64{}
	for node := range fleet.From("") {
		for key, figures := range measure(node, nil) {
			if key.namespace == "" && key.resource != Nodes {
				sums[key.resource] += figures[Capacity]
			}
		}
	}
	return sums
}
