// Package whatif says what would start if a fleet were changed: by adding, removing or
// reconfiguring nodes, or by moving pods. It does no I/O and reads no clock.
package whatif

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Outcome is what a scenario would change.
type Outcome struct {
	// Advice is on the displaced pods, and then on the scenario's workload.
	Advice                  *placement.Advice
	NodesBefore, NodesAfter int
	Capacity                []capacity.Change
	// Displaced counts the pods of the nodes that were removed or given another policy.
	// UnplacedPods names those that found no place, as NAMESPACE/NAME.
	Displaced    int
	UnplacedPods []string
	// Drained counts the pods of the nodes that were given another policy. NotTakenBack names
	// those that found no place when all of the drained pods were placed on the changed nodes.
	Drained      int
	NotTakenBack []string
	// Purchases is empty unless the scenario asks what to buy and some pod has no place.
	Purchases []Purchase
	Warnings  []reason.Warning
}

// Apply changes a fleet as a scenario says, and places the displaced pods and the scenario's workload.
func Apply(ctx context.Context, fleet placement.Fleet, scenario Scenario) (*Outcome, error) {
	fleet = withObjectsOf(fleet, scenario.Query)
	s, err := applyScenario(ctx, fleet, scenario)
	if err != nil {
		return nil, err
	}
	outcome := &Outcome{
		NodesBefore: fleet.Len(),
		NodesAfter:  s.Len(),
		Displaced:   len(s.displaced),
		Drained:     len(s.drained),
		Capacity:    capacity.Changes(fleet.Snapshot, s.Snapshot),
		Warnings:    s.warnings(),
	}
	outcome.Warnings = append(outcome.Warnings, silenceWarnings(s.Fleet)...)
	outcome.NotTakenBack, err = s.readmitDrained(ctx)
	if err != nil {
		return nil, err
	}

	query := scenario.Query
	query.NoPreemption = scenario.Buy
	displaced := s.replacements.groupAlike(s.displaced, s.selectedLabelsWith(query.Workload))
	query.Pods = slices.Concat(displaced.specs, query.Pods)
	if len(query.Pods)+len(query.Gangs)+len(query.Claims) == 0 {
		outcome.Advice = &placement.Advice{Verdict: reason.Fits}
		return outcome, nil
	}
	outcome.Advice, err = advise(ctx, s.Fleet, query)
	if err != nil {
		return nil, err
	}
	outcome.UnplacedPods = displaced.namePlacements(outcome.Advice)
	if outcome.Advice.AllPlaced() || !scenario.Buy {
		return outcome, nil
	}

	outcome.Purchases, err = purchases(ctx, fleet.Snapshot, s.Fleet, query, scenario.BuyLike)
	if err != nil {
		return nil, err
	}
	if outcome.Purchases == nil {
		outcome.Warnings = append(outcome.Warnings, reason.NoPurchaseHelps{})
	}
	return outcome, nil
}

// readmitDrained places the drained pods on only the changed nodes, and returns those that find no place. That
// tests the new policies themselves, whose effect the free resources of the rest of the fleet could hide.
func (s *scenarioFleet) readmitDrained(ctx context.Context) (unplaced []string, _ error) {
	if s.drained == nil {
		return nil, nil
	}
	drained := s.replacements.groupAlike(s.drained, s.selectedLabelsWith(workload.Workload{}))
	query := placement.QueryFor(drained.specs...)
	query.Candidates = s.changed
	query.NoPreemption = true
	advice, err := advise(ctx, s.Fleet, query)
	if err != nil {
		return nil, err
	}
	return drained.namePlacements(advice), nil
}
