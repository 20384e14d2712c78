package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	defaultConsolidationMoves = 100
	// maxFailedUnits is how many units may turn out to have a pod without a place before the search ends.
	maxFailedUnits = 50
)

// ConsolidationQuery asks which pods to move so that whole nodes or units are empty.
type ConsolidationQuery struct {
	// Nodes is the nodes that may be emptied. It is empty for the whole fleet.
	Nodes NodeSelection
	// Level is the topology level whose units are to be emptied. It is empty for single nodes.
	Level string
	// Count is how many to empty, or 0 for as many as the moves allow. MaxMoves is 0 for the default.
	Count       int
	MaxMoves    int
	Permissions Permissions
}

// Consolidation is moves after which some nodes or units run only their DaemonSet and static pods.
type Consolidation struct {
	// Verdict is Fits if as many were emptied as were asked for, and at least one. Otherwise it is NoFit.
	Verdict reason.Verdict
	// Freed has the names of the nodes or the paths of the units, with the least harmful first.
	Freed       []string
	Moves       []Move
	AlsoStopped []string
	// EmptyBefore counts the selected nodes or units that are empty already.
	EmptyBefore int
	// Gains is what is free in the empty nodes or units, before and after the moves.
	Gains    []capacity.Change
	Warnings []reason.Warning
}

// consolidator empties units one after another, on a copy of the fleet.
type consolidator struct {
	// fleet has the moved pods on their new nodes. Its empty units are cordoned, since filling one of those gains nothing.
	fleet     placement.Fleet
	closed    []string
	rules     *moveRules
	relocator *relocator
	evicted   []runningPod
	// receivers names the nodes that have been given a pod. They are not emptied, so that no pod moves twice.
	receivers sets.Set[string]
	stays     map[*model.Pod]reason.Immovable
	// freeAfter is what is free in the units that are empty so far.
	freeAfter map[string]int64
	plan      *Consolidation
}

// Consolidate plans which pods to move so that whole nodes or units are empty. It keeps to the rules of MakeRoom,
// as if the room were for a pod of the default priority.
func Consolidate(ctx context.Context, fleet placement.Fleet, query ConsolidationQuery) (*Consolidation, error) {
	if err := checkMoveLimit(query.MaxMoves); err != nil {
		return nil, err
	}
	if query.Count < 0 {
		return nil, badInputf("count: %d is below zero", query.Count)
	}
	units, err := unitsToEmpty(fleet, query)
	if err != nil {
		return nil, err
	}
	rules, err := newMoveRules(fleet, &model.PodSpec{}, cmp.Or(query.MaxMoves, defaultConsolidationMoves), query.Permissions)
	if err != nil {
		return nil, err
	}
	c := &consolidator{
		fleet:     fleet,
		rules:     rules,
		relocator: newRelocator(fleet),
		receivers: sets.New[string](),
		stays:     map[*model.Pod]reason.Immovable{},
		freeAfter: map[string]int64{},
		plan:      &Consolidation{Verdict: reason.Fits},
	}
	candidates := c.candidatesAmong(units)
	c.cordonEmptyUnits(units)
	freeBefore := maps.Clone(c.freeAfter)
	if err := c.emptyUnits(ctx, candidates, cmp.Or(query.Count, len(units))); err != nil {
		return nil, err
	}

	plan := c.plan
	plan.AlsoStopped = rules.gangs.alsoStopped(c.evicted)
	plan.Gains = freeChanges(freeBefore, c.freeAfter)
	if len(plan.Freed) < max(1, query.Count) {
		plan.Verdict = reason.NoFit
	}
	if len(plan.Freed) != query.Count || query.Count == 0 {
		plan.Warnings = append(plan.Warnings, stayWarnings(c.stays)...)
	}
	plan.Warnings = slices.Concat(plan.Warnings, staleNodeWarnings(fleet), budgetWarnings(fleet))
	return plan, nil
}

// cordonEmptyUnits keeps pods off the units that are empty already.
func (c *consolidator) cordonEmptyUnits(units []*fleetUnit) {
	var nodes []*model.Node
	for _, unit := range units {
		if unit.isUsable && len(unit.pods) == 0 {
			c.plan.EmptyBefore++
			c.addFreeAmountsOf(unit)
			nodes = append(nodes, unit.nodes...)
		}
	}
	c.fleet = withDrainedNodes(c.fleet, nodes)
	c.closed = namesOf(nodes)
}

// addFreeAmountsOf adds what a unit has free once its pods have left.
func (c *consolidator) addFreeAmountsOf(unit *fleetUnit) {
	for _, node := range unit.nodes {
		if c.fleet.TakesPods(node) {
			addFreeAmounts(c.freeAfter, node.WithoutPods(podsOf(leavingPods(node))))
		}
	}
}

// candidatesAmong returns the units whose pods may all be moved. Those of the lowest priority come first,
// and among them those that stop the fewest pods.
func (c *consolidator) candidatesAmong(units []*fleetUnit) []*fleetUnit {
	var candidates []*fleetUnit
	priorities := map[*fleetUnit]int32{}
	sizes := map[*fleetUnit]int{}
	for _, unit := range units {
		if !unit.isUsable || len(unit.pods) == 0 || !c.mayMoveAll(unit.pods) {
			continue
		}
		stopped := c.rules.gangs.stoppedWith(unit.pods)
		priorities[unit] = highestPriority(stopped)
		sizes[unit] = len(stopped)
		candidates = append(candidates, unit)
	}
	slices.SortStableFunc(candidates, func(a, b *fleetUnit) int {
		return cmp.Or(cmp.Compare(priorities[a], priorities[b]), cmp.Compare(sizes[a], sizes[b]))
	})
	return candidates
}

// mayMoveAll reports whether the rules let each of some pods move, and records the reasons of those that stay.
func (c *consolidator) mayMoveAll(pods []runningPod) bool {
	mayMove := true
	for _, pod := range pods {
		if because := c.rules.whyStays(pod); because != 0 {
			c.stays[pod.Pod] = because
			mayMove = false
		}
	}
	return mayMove
}

// emptyUnits empties up to count of the candidates, in order.
func (c *consolidator) emptyUnits(ctx context.Context, candidates []*fleetUnit, count int) error {
	failures := 0
	reachedLimit := false
	for _, unit := range candidates {
		if len(c.plan.Freed) == count {
			return nil
		}
		if failures == maxFailedUnits {
			c.plan.Warnings = append(c.plan.Warnings, reason.ConsolidationGaveUp{Tries: failures})
			break
		}
		if c.receivers.HasAny(namesOf(unit.nodes)...) {
			continue
		}
		evicted := slices.Concat(c.evicted, unit.pods)
		if len(evicted) > c.rules.maxStopped || len(c.rules.gangs.stoppedWith(evicted)) > c.rules.maxStopped {
			reachedLimit = true
			continue
		}
		if !c.rules.budgetsAllow(evicted) {
			c.noteBudgets(unit)
			continue
		}
		emptied, err := c.empty(ctx, unit)
		if err != nil {
			return err
		}
		if !emptied {
			failures++
		}
	}
	if reachedLimit && len(c.plan.Freed) < count {
		c.plan.Warnings = append(c.plan.Warnings, reason.ConsolidationStopped{MaxMoves: c.rules.maxStopped})
	}
	return nil
}

// noteBudgets records that a unit's pods with a budget stay.
func (c *consolidator) noteBudgets(unit *fleetUnit) {
	for _, pod := range unit.pods {
		if budgetsForEviction(pod.Pod, c.rules.objects) != nil {
			c.stays[pod.Pod] = reason.OverBudget
		}
	}
}

// empty moves a unit's pods, and reports whether each had a sure place. If one had none, no pod moves.
func (c *consolidator) empty(ctx context.Context, unit *fleetUnit) (bool, error) {
	fleet := withDrainedNodes(c.fleet, unit.nodes)
	closed := slices.Concat(c.closed, namesOf(unit.nodes))
	moved, err := c.relocator.place(ctx, fleet, unit.pods, closed, placement.Options{NoPreemption: true})
	if err != nil {
		return false, err
	}
	unsure := moved.unsurePods()
	for _, pod := range unsure {
		c.stays[pod.Pod] = reason.NoOtherPlace
	}
	if len(unsure) > 0 {
		return false, nil
	}
	for _, pod := range unit.pods {
		move := moved.moveOf(pod)
		c.plan.Moves = append(c.plan.Moves, move)
		c.receivers.Insert(move.To)
	}
	c.plan.Freed = append(c.plan.Freed, unit.name)
	c.addFreeAmountsOf(unit)
	c.evicted = append(c.evicted, unit.pods...)
	c.closed = closed
	c.fleet = withArrivals(fleet, map[string]*model.Node{}, moved.arrivals())
	return true, nil
}
