// Package whatif says what would start if a fleet were changed: by adding, removing or
// reconfiguring nodes, or by moving pods. It does no I/O and reads no clock.
package whatif

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Outcome is what a scenario would change.
type Outcome struct {
	// Verdict is the worse of the verdict of Advice and that of Findings.
	Verdict reason.Verdict
	// Findings is what would block the scenario's drains, and what its drains and outages would lose.
	Findings []reason.DrainFinding
	// Advice is on the displaced pods, and then on the scenario's workload.
	Advice                  *placement.Advice
	NodesBefore, NodesAfter int
	Capacity                []capacity.Change
	// Free is what no pod requests on the nodes that take pods: now, and once the pods of Advice have started.
	Free []capacity.Change
	// MoreCopies has an entry for each of the workload's pods that has a place.
	MoreCopies []MoreCopies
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
	outcome.Warnings = append(outcome.Warnings, staleNodeWarnings(s.Fleet)...)
	if len(s.drainedNodes) > 0 {
		outcome.Warnings = append(outcome.Warnings, budgetWarnings(fleet)...)
	}
	outcome.NotTakenBack, err = s.readmitDrained(ctx)
	if err != nil {
		return nil, err
	}

	query := scenario.Query
	query.NoPreemption = scenario.Buy
	displaced := s.replacements.groupAlike(s.displaced, s.selectors.with(s.displaced, query.Specs()))
	query.Pods = slices.Concat(displaced.specs, query.Pods)
	outcome.Advice = &placement.Advice{Verdict: reason.Fits}
	if len(query.Pods)+len(query.Gangs)+len(query.Claims) > 0 {
		outcome.Advice, err = advise(ctx, s.Fleet, query)
		if err != nil {
			return nil, err
		}
	}
	outcome.UnplacedPods = displaced.namePlacements(outcome.Advice)

	found := s.inspect(fleet, scenario.Permissions)
	outcome.Findings = found.list()
	outcome.Verdict = worseVerdict(outcome.Advice.Verdict, found.verdict())
	outcome.Free = freeChanges(freeAmounts(fleet), freeAmountsAfter(s.Fleet, outcome.Advice))
	outcome.MoreCopies, err = countMoreCopies(ctx, s.Fleet, query, outcome.Advice, len(s.displaced))
	if err != nil {
		return nil, err
	}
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
	drained := s.replacements.groupAlike(s.drained, s.selectors.with(s.displaced, nil))
	query := placement.QueryFor(drained.specs...)
	query.Candidates = s.changed
	query.NoPreemption = true
	advice, err := advise(ctx, s.Fleet, query)
	if err != nil {
		return nil, err
	}
	return drained.namePlacements(advice), nil
}
