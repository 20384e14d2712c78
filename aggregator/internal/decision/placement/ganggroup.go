package placement

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// maxUnitsTried bounds two searches for a group's place: how many units are tried at each level below the required level,
// and how many units are tried with preemption.
const maxUnitsTried = 8

// gangGroup is gangs that are placed together or not at all, as the unlike pod sets of one larger gang.
type gangGroup struct {
	name string
	tree *network.Tree
	// required is the depth of the level in one unit of which all pods must lie, or 0.
	required int
	// gangs is filled in only in a step.
	gangs []*podGang
}

// prepareGroup checks the group of a gang against the fleet. Its errors begin with the field.
func (r *Request) prepareGroup(spec *workload.Gang) (*gangGroup, error) {
	levels := &workload.Gang{Topology: spec.Topology, RequiredLevel: spec.Group.RequiredLevel, PreferredLevel: spec.Group.PreferredLevel}
	topology, err := topologyFor(levels, r.fleet.Topologies.List())
	if err != nil {
		return nil, fmt.Errorf("group.%w", err)
	}
	tree := r.fleet.Topologies.Tree(topology)
	group := &gangGroup{name: spec.Group.Name, tree: tree, required: tree.Depth(levels.RequiredLevel)}
	if tree.Disconnected {
		group.required = max(1, group.required)
	}
	return group, nil
}

func (g *gangGroup) steps() []step {
	steps := make([]step, len(g.gangs))
	for i, gang := range g.gangs {
		steps[i] = step{gang: gang}
	}
	return steps
}

// groupSearch is the search for one group's place.
type groupSearch struct {
	*planner
	ctx   context.Context
	group *gangGroup
	// rooms has what each node takes of each pod set alone, and counts has those sets' pods.
	rooms  []*leafCapacity
	counts []int
	// runningLeaves has the nodes of the group's pods that stay.
	runningLeaves []int32
}

// placeGroup places all gangs of a group or none, in as low a unit as it finds.
func (p *planner) placeGroup(ctx context.Context, group *gangGroup) error {
	s := &groupSearch{planner: p, ctx: ctx, group: group}
	p.triedMoreThanAlikeGangs = true
	if !slices.ContainsFunc(group.gangs, func(g *podGang) bool { return g.unchangedPods == nil }) {
		s.group = &gangGroup{name: group.name, tree: group.tree, gangs: group.gangs} // The level of a group that runs is settled.
	}
	for _, gang := range group.gangs {
		for _, node := range gang.runningNodes(p.fleet) {
			s.runningLeaves = append(s.runningLeaves, group.tree.Leaves[node])
		}
	}
	if err := s.countRooms(); err != nil {
		return err
	}
	best, isImpossible, err := s.placeAtRequiredLevel()
	if err != nil {
		return err
	}
	if best == nil {
		return s.refuse(isImpossible)
	}
	closer, err := s.placeCloser(best)
	if err != nil {
		return err
	}
	p.adopt(cmp.Or(closer, best))
	return nil
}

func (s *groupSearch) countRooms() error {
	for _, gang := range s.group.gangs {
		for _, pod := range gang.pods() {
			if pod.running != nil || len(gang.spec.Running) > 0 {
				continue // Such a set may need less room than its count.
			}
			room, err := s.countLeaves(s.ctx, s.group.tree, s.prefilter(pod))
			if err != nil {
				return err
			}
			s.fleet.Shapes.giveBack(room.table)
			s.rooms = append(s.rooms, room)
			s.counts = append(s.counts, pod.Count)
		}
	}
	return nil
}

// unitsWithRoom returns the units at a depth that have room for each pod set alone, with the tightest first.
func (s *groupSearch) unitsWithRoom(depth int) []network.Unit {
	spare := map[int32]int{}
	var units []network.Unit
	for _, unit := range s.group.tree.Units[depth] {
		if !s.hasAllRunningPods(unit) {
			continue
		}
		least := math.MaxInt
		for i, room := range s.rooms {
			sum := 0
			for _, copies := range room.possible[unit.FirstLeaf:unit.EndLeaf] {
				sum += int(copies)
			}
			least = min(least, sum-s.counts[i])
		}
		if least >= 0 {
			spare[unit.FirstLeaf] = least
			units = append(units, unit)
		}
	}
	slices.SortStableFunc(units, func(a, b network.Unit) int { return cmp.Compare(spare[a.FirstLeaf], spare[b.FirstLeaf]) })
	return units
}

// hasAllRunningPods reports whether a unit has each of the group's pods that stay.
func (s *groupSearch) hasAllRunningPods(unit network.Unit) bool {
	return !slices.ContainsFunc(s.runningLeaves, func(leaf int32) bool { return leaf < unit.FirstLeaf || leaf >= unit.EndLeaf })
}

// startWithin returns a planner that keeps to one unit. At depth 0 that is the whole fleet.
func (s *groupSearch) startWithin(depth int, unit network.Unit, preempt bool) *planner {
	start := s.fork()
	start.NoPreemption = s.NoPreemption || !preempt
	if depth > 0 {
		start.within = s.nodesIn(s.group.tree, unit)
	}
	return start
}

// placeAtRequiredLevel returns a trial that has placed the group, or else reports whether that is impossible.
func (s *groupSearch) placeAtRequiredLevel() (best *planner, isImpossible bool, _ error) {
	depth := s.group.required
	units := s.group.tree.Units[depth]
	isImpossible = true
	if depth > 0 {
		units = s.unitsWithRoom(depth)
		isImpossible = !s.hadChoice
	}
	for _, unit := range units {
		trial, err := s.startWithin(depth, unit, false).arrange(s.ctx, s.group.steps(), false)
		if err != nil {
			return nil, false, err
		}
		isImpossible = isImpossible && trial.advice.Verdict == reason.NoFit
		if trial.advice.AllPlaced() && (best == nil || trial.advice.isBetterThan(best.advice)) {
			best = trial
		}
		if best != nil && (best.advice.Verdict == reason.Fits || s.hasUnevaluatedRules()) {
			break
		}
	}
	if best != nil || !slices.ContainsFunc(step{group: s.group}.pods(), s.mayPreempt) {
		return best, isImpossible, nil
	}
	return s.placeByPreempting()
}

func (s *groupSearch) hasUnevaluatedRules() bool {
	return slices.ContainsFunc(step{group: s.group}.pods(), func(pod *podInfo) bool { return len(pod.unevaluated) > 0 })
}

func (s *groupSearch) placeByPreempting() (_ *planner, isImpossible bool, _ error) {
	units := slices.DeleteFunc(slices.Clone(s.group.tree.Units[s.group.required]), func(unit network.Unit) bool { return !s.hasAllRunningPods(unit) })
	isImpossible = len(units) <= maxUnitsTried
	for _, unit := range units[:min(len(units), maxUnitsTried)] {
		trial, err := s.startWithin(s.group.required, unit, true).arrange(s.ctx, s.group.steps(), false)
		if err != nil || trial.advice.AllPlaced() {
			return trial, false, err
		}
		isImpossible = isImpossible && trial.advice.Verdict == reason.NoFit
	}
	return nil, isImpossible, nil
}

// placeCloser looks for a unit below the required level in which each gang lies as well as it does in a trial. It returns nil if it finds none.
func (s *groupSearch) placeCloser(baseline *planner) (*planner, error) {
	if len(s.group.gangs) < 2 || len(s.rooms) == 0 {
		return nil, nil
	}
	order := hardestFirst(s.group.steps())
	for depth := len(s.group.tree.Levels); depth > s.group.required; depth-- {
		units := s.unitsWithRoom(depth)
		// The tightest units may lack room for all sets together, so the roomiest is tried too.
		if len(units) > maxUnitsTried {
			units = slices.Delete(units, maxUnitsTried-1, len(units)-1)
		}
		for _, unit := range units {
			trial, err := s.startWithin(depth, unit, false).placeSteps(s.ctx, order, false)
			if err != nil {
				return nil, err
			}
			isAsSure := trial.advice.AllPlaced() && !baseline.advice.isBetterThan(trial.advice)
			if isAsSure && usesNoMoreUnits(trial.advice.Gangs, baseline.advice.Gangs) {
				return trial, nil
			}
		}
	}
	return nil, nil
}

func usesNoMoreUnits(gangs, baseline []*GangAdvice) bool {
	for _, gang := range gangs {
		at := slices.IndexFunc(baseline, func(other *GangAdvice) bool { return other.position == gang.position })
		if at >= 0 && slices.CompareFunc(gang.Place.Levels, baseline[at].Place.Levels, func(a, b LevelUse) int { return a.Units - b.Units }) > 0 {
			return false
		}
	}
	return true
}

// refuse answers for a group without a place. It places the gangs on the whole fleet, to tell which of them is to blame.
func (s *groupSearch) refuse(isImpossible bool) error {
	trial, err := s.startWithin(0, network.Unit{}, false).arrange(s.ctx, s.group.steps(), false)
	if err != nil {
		return err
	}
	verdict := reason.MayFail
	mayPreempt := slices.ContainsFunc(step{group: s.group}.pods(), s.mayPreempt)
	fitsNowhere := trial.advice.Verdict == reason.NoFit && !mayPreempt
	if isImpossible || fitsNowhere {
		verdict = reason.NoFit
	}
	if s.advice.Unplaced == 0 {
		s.advice.Rejections = trial.advice.Rejections
		s.advice.NearestMiss = trial.advice.NearestMiss
	}
	for _, gang := range trial.advice.Gangs {
		switch {
		case trial.advice.AllPlaced():
			gang.Refusal = &GangRefusal{Cause: GroupInNoOneUnit, GroupLevel: s.group.tree.Levels[max(0, s.group.required-1)].Name}
		case gang.Refusal == nil:
			gang.Refusal = &GangRefusal{Cause: OtherSetRefused}
		}
		gang.Place = nil
		gang.Verdict = verdict
		s.advice.Unplaced += gang.Size
		s.advice.Gangs = append(s.advice.Gangs, gang)
	}
	s.lowerVerdict(verdict)
	return nil
}
