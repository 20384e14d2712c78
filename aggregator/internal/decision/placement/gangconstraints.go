package placement

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// gangConstraint is one of a gang's constraints. A refusal can name it, and can try a search without it.
type gangConstraint struct {
	// text is empty for a constraint that rules out no place.
	text  string
	apply func(*gangRules)
}

// gangRules is some of a gang's constraints, in the form that the solver takes.
type gangRules struct {
	// rules has one rule for each level of the tree.
	rules          []gang.Rule
	limit          network.Link
	excludedLeaves []int32
}

func (g *podGang) noRules() gangRules { return gangRules{rules: make([]gang.Rule, len(g.tree.Levels))} }

func (g *podGang) allRules() gangRules { return g.rulesWithout(-1) }

// rulesWithout returns the rules of all constraints but the one at an index.
func (g *podGang) rulesWithout(skipped int) gangRules {
	all := g.noRules()
	for i, constraint := range g.constraints {
		if i != skipped {
			constraint.apply(&all)
		}
	}
	return all
}

func (g *podGang) addConstraint(apply func(*gangRules), format string, args ...any) {
	g.constraints = append(g.constraints, gangConstraint{text: fmt.Sprintf(format, args...), apply: apply})
}

func (g *podGang) readConstraints(spec *headroomv1.Gang) error {
	if depth := g.tree.Depth(spec.GetRequiredLevel()); depth > 0 {
		g.addConstraint(func(all *gangRules) {
			for level := range depth {
				all.rules[level].One = true
			}
		}, "all in one %s", g.levelName(depth))
	}
	if g.tree.Disconnected {
		g.addConstraint(func(all *gangRules) { all.rules[0].One = true }, "all in one %s, since no link joins two", g.levelName(1))
	}
	constrained := map[int]bool{}
	for i, c := range spec.GetConstraints() {
		depth := g.tree.Depth(c.GetLevel())
		if constrained[depth] {
			return fmt.Errorf("constraints[%d].level: an earlier entry is for level %q too", i, g.levelName(depth))
		}
		constrained[depth] = true
		g.readLevelConstraint(c, depth)
	}
	limit, _ := network.ParseLink(0, spec.GetMaxLatency(), spec.GetMinBandwidth()) // manifest.Check has checked both.
	if limit.Latency > 0 {
		g.addConstraint(func(all *gangRules) { all.limit.Latency = limit.Latency }, "a latency of at most %s", spec.GetMaxLatency())
	}
	if limit.Bandwidth > 0 {
		g.addConstraint(func(all *gangRules) { all.limit.Bandwidth = limit.Bandwidth }, "a bandwidth of at least %s", spec.GetMinBandwidth())
	}
	return g.readSlices(spec.GetSlices())
}

func (g *podGang) readLevelConstraint(c *headroomv1.LevelConstraint, depth int) {
	level := g.levelName(depth)
	rule := func(apply func(*gang.Rule), format string, args ...any) {
		g.addConstraint(func(all *gangRules) { apply(&all.rules[depth-1]) }, format, args...)
	}
	within := "in all"
	if depth > 1 {
		within = "in each " + g.levelName(depth-1) + " used"
	}
	spread := c.GetType() == headroomv1.Distribution_DISTRIBUTION_SPREAD
	if spread {
		rule(func(r *gang.Rule) { r.Spread = true }, "")
	}
	if n := int(c.GetPartitions()); n > 0 {
		rule(func(r *gang.Rule) { r.Partitions = n }, "exactly %d of level %s %s", n, level, within)
	}
	if n := int(c.GetMin()); n > 0 {
		rule(func(r *gang.Rule) { r.Min = n }, "at least %d pods in each %s used", n, level)
	}
	if n := int(c.GetMax()); n > 0 {
		rule(func(r *gang.Rule) { r.Max = n }, "at most %d pods in each %s", n, level)
	}
	if n := int(c.GetFactor()); n > 0 {
		rule(func(r *gang.Rule) { r.Factor = n }, "a multiple of %d pods in each %s", n, level)
	}
	switch {
	case c.GetHard() && spread:
		rule(func(r *gang.Rule) { r.Max = 1 }, "one pod in each %s", level)
	case c.GetHard():
		rule(func(r *gang.Rule) { r.One = true }, "one %s %s", level, within)
	}
}

func (g *podGang) readSlices(list []*headroomv1.GangSlice) error {
	for i, s := range list {
		own := gang.Slice{Depth: g.tree.Depth(s.GetLevel()), Size: int(s.GetSize())}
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
		g.addConstraint(func(all *gangRules) { all.rules[own.Depth-1].Slice = own.Size }, "slices of %d within one %s each", own.Size, g.levelName(own.Depth))
	}
	slices.SortFunc(g.ranks.Slices, func(a, b gang.Slice) int { return b.Depth - a.Depth })
	return nil
}
