package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file searches every way to share the nodes among a few unlike pod sets. The search keeps required levels, but it
// ignores the other rules that span several nodes, so it allows more than the scheduler does. If a complete search finds
// no placement, then no placement exists. A placement that it finds may break an ignored rule, so replay checks that placement.

// These bound one request's searches. Past them, the verdict stays MAY_FAIL.
const (
	maxSearchedSets     = 12
	maxSearchAdmissions = 30_000
	maxSearchSteps      = 30_000_000
	maxSearchReplays    = 16
)

// searchBudget is what is left of those bounds. All of a request's planners share one.
type searchBudget struct{ admissions, steps, replays int }

func newSearchBudget() *searchBudget {
	return &searchBudget{admissions: maxSearchAdmissions, steps: maxSearchSteps, replays: maxSearchReplays}
}

func (b *searchBudget) isExhausted() bool { return b.admissions < 0 || b.steps < 0 || b.replays < 0 }

// nodeCounts has a number of pods for some nodes, by the node's number.
type nodeCounts map[int]int

// searchedSet is a number of identical pods that the search places as one set. The pods may belong to several gangs.
type searchedSet struct {
	// pod lacks the rules that a later pod could still satisfy, because the search does not know the order of the pods.
	pod     *podInfo
	count   int
	members []setMember
}

// setMember is the share that one gang or one pod has in a searchedSet.
type setMember struct {
	key   setKey
	count int
}

// sameUnitConstraint keeps some searched sets within one of some units.
type sameUnitConstraint struct {
	sets  []int
	units []*index.NodeSet
}

// setSearch is one search, with the steps in one order.
type setSearch struct {
	*planner
	ctx                 context.Context
	steps               []step
	sets                []*searchedSet
	sameUnitConstraints []sameUnitConstraint
	certainty           certainty
	// choices has the combinations of pods that each node takes, by the node's number, once they have been worked out.
	choices       map[int][]podCounts
	podMixesByKey map[string][]podCounts
	// isIncomplete is set once the search has passed over something that might have been a solution.
	isIncomplete bool
}

// searchAllNodes returns a trial planner that has placed every pod of some steps, or else reports whether that is impossible.
// It tries placements whose verdict is MayFail only if acceptsDoubts is set.
func (p *planner) searchAllNodes(ctx context.Context, steps []step, acceptsDoubts bool) (found *planner, isImpossible bool, _ error) {
	hasNoChoice := func(s step) bool { return s.pod != nil && s.pod.Spec.EveryNode || p.hasFixedNodes(s) }
	fixed := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !hasNoChoice(s) })
	free := slices.DeleteFunc(slices.Clone(steps), hasNoChoice)
	if len(free) == 0 || slices.ContainsFunc(free, p.cannotBeSearched) {
		return nil, false, nil
	}
	start, err := p.placeSteps(ctx, fixed, false)
	if err != nil || !start.advice.AllPlaced() {
		return nil, false, err
	}
	canProve := !p.hadChoice && !slices.ContainsFunc(free, p.mayStartInUnsearchedWay)
	if canProve && start.lacksTotals(free) {
		return nil, true, nil
	}

	// The last set's pods are counted and not searched, so the largest set comes last.
	slices.SortStableFunc(free, func(a, b step) int { return a.size() - b.size() })
	certainties := []certainty{sure}
	if acceptsDoubts {
		certainties = append(certainties, possible)
	}
	for _, c := range certainties {
		for _, order := range slices.Concat([][]step{free}, otherOrders(free)) {
			search := start.newSetSearch(ctx, order, c)
			if search == nil {
				return nil, false, nil
			}
			found, err := search.run()
			if found != nil || err != nil {
				return found, false, err
			}
			if !search.isIncomplete && c == possible {
				return nil, canProve, nil
			}
			if !search.isIncomplete {
				break
			}
		}
	}
	return nil, false, nil
}

func (s step) size() int {
	pods := 0
	for _, pod := range s.pods() {
		pods += pod.Count
	}
	return pods
}

func (p *planner) hasFixedNodes(s step) bool {
	if s.pod != nil {
		return p.limits[podKey(s.pod)] != nil
	}
	return slices.ContainsFunc(s.gangs(), func(g *podGang) bool { return p.limits[g.keyOf(g.workers)] != nil })
}

// cannotBeSearched reports whether a step has running pods, or replicas that differ from each other.
func (p *planner) cannotBeSearched(s step) bool {
	hasRunningMembers := slices.ContainsFunc(s.gangs(), func(g *podGang) bool { return len(g.spec.Running) > 0 })
	return hasRunningMembers || slices.ContainsFunc(s.pods(), func(pod *podInfo) bool {
		return pod.running != nil && !p.forHold || slices.ContainsFunc(pod.Spec.Volumes, isKeptByOrdinal)
	})
}

// mayStartInUnsearchedWay reports whether a step could start in a way that the search does not know.
func (p *planner) mayStartInUnsearchedWay(s step) bool {
	return slices.ContainsFunc(s.pods(), p.mayPreempt) || slices.ContainsFunc(s.gangs(), func(g *podGang) bool {
		return g.tree.Detected && g.spec.RequiredLevel != "" && len(g.tree.SkippedLevels(p.fleet.Topologies.Members())) > 0
	})
}

// newSetSearch returns nil if the steps have too many unlike sets.
func (p *planner) newSetSearch(ctx context.Context, steps []step, c certainty) *setSearch {
	s := &setSearch{planner: p, ctx: ctx, steps: steps, certainty: c, choices: map[int][]podCounts{}, podMixesByKey: map[string][]podCounts{}}
	unconstrained := map[*podInfo]*searchedSet{}
	add := func(pod *podInfo, member setMember, isConstrained bool) {
		set := unconstrained[pod]
		if set == nil || isConstrained {
			set = &searchedSet{pod: p.prefilter(pod)}
			set.pod.filters = set.pod.filters.WithoutLiftable()
			s.sets = append(s.sets, set)
		}
		if !isConstrained {
			unconstrained[pod] = set
		}
		set.count += member.count
		set.members = append(set.members, member)
	}
	for _, one := range steps {
		firstOfStep := len(s.sets)
		if one.pod != nil {
			add(one.pod, setMember{key: podKey(one.pod), count: one.pod.Count}, false)
		}
		groupHasLevel := one.group != nil && one.group.required > 0
		for _, g := range one.gangs() {
			firstOfGang := len(s.sets)
			depth := g.tree.Depth(g.spec.RequiredLevel)
			for _, pod := range g.pods() {
				add(pod, setMember{key: g.keyOf(pod), count: pod.Count}, depth > 0 || groupHasLevel)
			}
			s.keepInOneUnit(firstOfGang, g.tree, depth)
		}
		if groupHasLevel {
			s.keepInOneUnit(firstOfStep, one.group.tree, one.group.required)
		}
		if len(s.sets) > maxSearchedSets {
			return nil
		}
	}
	return s
}

// keepInOneUnit keeps the sets from a position on within one unit at a depth of a tree.
func (s *setSearch) keepInOneUnit(firstSet int, tree *network.Tree, depth int) {
	if depth == 0 {
		return
	}
	var shared sameUnitConstraint
	for set := firstSet; set < len(s.sets); set++ {
		shared.sets = append(shared.sets, set)
	}
	for _, unit := range tree.Units[depth] {
		shared.units = append(shared.units, s.nodesIn(tree, unit))
	}
	s.sameUnitConstraints = append(s.sameUnitConstraints, shared)
}

// nodesIn returns the wanted nodes of a unit.
func (p *planner) nodesIn(tree *network.Tree, unit network.Unit) *index.NodeSet {
	nodes := p.fleet.EmptySet()
	for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
		nodes.Set(uint(p.fleet.Number(leaf.Name)))
	}
	nodes.InPlaceIntersection(p.wantedNodes())
	return nodes
}

func (s *setSearch) run() (*planner, error) {
	allowed := slices.Repeat([]*index.NodeSet{s.wantedNodes()}, len(s.sets))
	found, err := s.chooseUnits(s.sameUnitConstraints, allowed)
	s.isIncomplete = s.isIncomplete || s.budget.isExhausted()
	return found, cmp.Or(err, s.ctx.Err())
}

// chooseUnits tries each unit for the first of some constraints. allowed has the nodes that each set may use so far.
func (s *setSearch) chooseUnits(remaining []sameUnitConstraint, allowed []*index.NodeSet) (*planner, error) {
	if len(remaining) == 0 {
		return s.replay(s.share(allowed))
	}
	for _, unit := range remaining[0].units {
		if s.budget.isExhausted() || s.ctx.Err() != nil {
			return nil, s.ctx.Err()
		}
		narrowed := slices.Clone(allowed)
		eachHasRoom := true
		for _, set := range remaining[0].sets {
			narrowed[set] = allowed[set].Intersection(unit)
			eachHasRoom = eachHasRoom && s.hasRoomAlone(set, narrowed[set])
		}
		if !eachHasRoom {
			continue
		}
		if found, err := s.chooseUnits(remaining[1:], narrowed); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (s *setSearch) hasRoomAlone(set int, nodes *index.NodeSet) bool {
	room := 0
	s.budget.steps -= int(nodes.Len())/64 + 1
	for node := range nodes.EachSet() {
		most := 0
		for _, counts := range s.podMixesOn(int(node)) {
			most = max(most, counts[set])
		}
		room += most
		if room >= s.sets[set].count {
			return true
		}
	}
	return false
}

// replay places the steps with each set's pods on the nodes that were found for them. byNode may be nil.
func (s *setSearch) replay(byNode map[int]podCounts) (*planner, error) {
	if byNode == nil {
		return nil, nil
	}
	s.budget.replays--
	start := s.fork()
	start.NoPreemption = true
	start.limits = maps.Collect(maps.All(s.limits))
	nodes := slices.Sorted(maps.Keys(byNode))
	for i, set := range s.sets {
		var places []int
		for _, node := range nodes {
			places = append(places, slices.Repeat([]int{node}, byNode[node][i])...)
		}
		for _, member := range set.members {
			if start.limits[member.key] == nil {
				start.limits[member.key] = nodeCounts{}
			}
			for _, node := range places[:member.count] {
				start.limits[member.key][node]++
			}
			places = places[member.count:]
		}
	}
	trial, err := start.placeSteps(s.ctx, s.steps, false)
	if err != nil || !trial.advice.AllPlaced() {
		s.isIncomplete = true
		return nil, err
	}
	start.adopt(trial)
	start.NoPreemption = s.NoPreemption
	start.limits = s.limits
	start.hadChoice = true
	return start, nil
}
