package placement

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// gangConstraint is one of a gang's constraints. A refusal can name it, and can try a search without it.
type gangConstraint struct {
	// limit is zero for a constraint that rules out no place.
	limit reason.GangLimit
	apply func(*solverRules)
}

// solverRules is some of a gang's constraints, in the form that the solver takes.
type solverRules struct {
	// rules has one rule for each level of the tree.
	rules          []gang.Rule
	limit          network.Link
	excludedLeaves []int32
}

func (g *podGang) noRules() solverRules {
	return solverRules{rules: make([]gang.Rule, len(g.tree.Levels))}
}

func (g *podGang) allRules() solverRules { return g.rulesWithout(-1) }

// rulesWithout returns the rules of all constraints but the one at an index.
func (g *podGang) rulesWithout(skipped int) solverRules {
	all := g.noRules()
	for i, constraint := range g.constraints {
		if i != skipped {
			constraint.apply(&all)
		}
	}
	return all
}

func (g *podGang) addConstraint(limit reason.GangLimit, apply func(*solverRules)) {
	g.constraints = append(g.constraints, gangConstraint{limit: limit, apply: apply})
}

func (g *podGang) readConstraints(spec *workload.Gang) error {
	requiredDepth := g.tree.Depth(spec.RequiredLevel)
	if requiredDepth > 0 {
		g.addConstraint(reason.GangLimit{Kind: reason.AllInOneUnit, Level: g.levelName(requiredDepth)}, func(all *solverRules) {
			for level := range requiredDepth {
				all.rules[level].One = true
			}
		})
	}
	if g.tree.Disconnected {
		limit := reason.GangLimit{Kind: reason.NoLinkBetweenUnits, Level: g.levelName(1)}
		g.addConstraint(limit, func(all *solverRules) { all.rules[0].One = true })
	}
	constrained := map[int]bool{}
	for i, c := range spec.Constraints {
		depth := g.tree.Depth(c.Level)
		if depth == 0 {
			continue // The level is the whole topology, which is one unit.
		}
		if constrained[depth] {
			return fmt.Errorf("constraints[%d].level: an earlier entry is for level %q too", i, g.levelName(depth))
		}
		constrained[depth] = true
		g.readLevelConstraint(c, depth)
	}
	if err := g.readLinkLimits(spec); err != nil {
		return err
	}
	return g.readSlices(spec.Slices)
}

func (g *podGang) readLinkLimits(spec *workload.Gang) error {
	link, err := network.ParseLink(0, spec.MaxLatency, spec.MinBandwidth)
	if err != nil {
		return err
	}
	if link.Latency > 0 {
		limit := reason.GangLimit{Kind: reason.MaxLatency, Bound: spec.MaxLatency}
		g.addConstraint(limit, func(all *solverRules) { all.limit.Latency = link.Latency })
	}
	if link.Bandwidth > 0 {
		limit := reason.GangLimit{Kind: reason.MinBandwidth, Bound: spec.MinBandwidth}
		g.addConstraint(limit, func(all *solverRules) { all.limit.Bandwidth = link.Bandwidth })
	}
	return nil
}

func (g *podGang) readLevelConstraint(c workload.LevelConstraint, depth int) {
	add := func(kind reason.GangLimitKind, count int, apply func(*gang.Rule)) {
		limit := reason.GangLimit{Kind: kind, Level: g.levelName(depth), Count: count}
		if depth > 1 {
			limit.Parent = g.levelName(depth - 1)
		}
		g.addConstraint(limit, func(all *solverRules) { apply(&all.rules[depth-1]) })
	}
	if c.Spread {
		g.addConstraint(reason.GangLimit{}, func(all *solverRules) { all.rules[depth-1].Spread = true })
	}
	if c.Partitions > 0 {
		add(reason.UnitsPerParent, c.Partitions, func(r *gang.Rule) { r.Partitions = c.Partitions })
	}
	if c.Min > 0 {
		add(reason.MinPodsPerUnit, c.Min, func(r *gang.Rule) { r.Min = c.Min })
	}
	if c.Max > 0 {
		add(reason.MaxPodsPerUnit, c.Max, func(r *gang.Rule) { r.Max = c.Max })
	}
	if c.Factor > 0 {
		add(reason.MultiplePerUnit, c.Factor, func(r *gang.Rule) { r.Factor = c.Factor })
	}
	switch {
	case c.Hard && c.Spread:
		add(reason.OnePodPerUnit, 0, func(r *gang.Rule) { r.Max = 1 })
	case c.Hard:
		add(reason.OneUnitPerParent, 0, func(r *gang.Rule) { r.One = true })
	}
}

func (g *podGang) readSlices(list []workload.Slice) error {
	for i, s := range list {
		own := gang.Slice{Depth: g.tree.Depth(s.Level), Size: s.Size}
		if own.Depth == 0 {
			continue // The level is the whole topology, which holds every slice.
		}
		for _, other := range g.ranks.Slices {
			upper := own
			lower := other
			if own.Depth > other.Depth {
				upper = other
				lower = own
			}
			if own.Depth == other.Depth || upper.Size%lower.Size != 0 {
				return fmt.Errorf("slices[%d]: slices of %d in a %s do not nest in slices of %d in a %s",
					i, lower.Size, g.levelName(lower.Depth), upper.Size, g.levelName(upper.Depth))
			}
		}
		g.ranks.Slices = append(g.ranks.Slices, own)
		limit := reason.GangLimit{Kind: reason.SlicePerUnit, Level: g.levelName(own.Depth), Count: own.Size}
		g.addConstraint(limit, func(all *solverRules) { all.rules[own.Depth-1].Slice = own.Size })
	}
	slices.SortFunc(g.ranks.Slices, func(a, b gang.Slice) int { return b.Depth - a.Depth })
	return nil
}
