package gang

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/internal/seeded"
)

// problem has a level for each label.
func problem(levels int, paths [][]string, capacities []int32, size int, rules ...Rule) Problem {
	t := &network.Topology{}
	for level := range levels + 1 {
		t.Levels = append(t.Levels, network.Level{Label: fmt.Sprint(level)})
	}
	var members []network.Member
	for i, path := range paths {
		m := network.Member{Name: fmt.Sprint("n", i), Labels: map[string]string{}}
		for level, unit := range path {
			m.Labels[fmt.Sprint(level)] = unit
		}
		members = append(members, m)
	}
	p := Problem{Tree: network.NewTree(t, members), Rules: rules, Size: size, Capacity: make([]int32, len(capacities))}
	for i, capacity := range capacities {
		p.Capacity[p.Tree.Leaves[i]] = capacity
	}
	return p
}

func inRacks(racks [][]int32, size int, rules ...Rule) Problem {
	var paths [][]string
	for rack, capacities := range racks {
		paths = append(paths, slices.Repeat([][]string{{fmt.Sprint("r", rack)}}, len(capacities))...)
	}
	return problem(1, paths, slices.Concat(racks...), size, rules...)
}

func counts(p Problem, shares []Share) []int {
	all := make([]int, len(p.Capacity))
	for _, s := range shares {
		all[s.Unit] = s.Count
	}
	return all
}

var spread = Rule{Spread: true}

// The first six are the examples of Sakkara's proposal, and the next three are refused by its solver.
func TestSakkaraCases(t *testing.T) {
	two := Rule{Spread: true, Partitions: 2}
	for name, c := range map[string]struct {
		problem Problem
		want    []int
	}{
		"ideal":   {inRacks([][]int32{{8, 8, 8}, {8, 8, 8}}, 8, Rule{}, spread), []int{3, 3, 2, 0, 0, 0}},
		"uneven":  {inRacks([][]int32{{8, 3, 0}, {2, 2, 2}}, 8, Rule{}, spread), []int{5, 3, 0, 0, 0, 0}},
		"spill":   {inRacks([][]int32{{3, 0, 3}, {1, 0, 1}}, 8, Rule{}, spread), []int{3, 0, 3, 1, 0, 1}},
		"demo":    {inRacks([][]int32{{4, 4}, {4, 4}}, 6, spread, Rule{}), []int{3, 0, 3, 0}},
		"story B": {inRacks([][]int32{{5, 1, 3}, {3, 2, 2, 3}}, 6, Rule{}, Rule{Spread: true, Min: 2, Max: 4}), []int{0, 0, 0, 2, 2, 2, 0}},
		"story A": {inRacks([][]int32{{5, 1, 2}, {2, 2, 2}, {0, 2, 3}}, 8, two, Rule{}), []int{4, 0, 0, 0, 0, 0, 0, 2, 2}},

		"an empty rack":       {inRacks([][]int32{{0}, {8}, {8}}, 8, two, Rule{}), []int{0, 4, 4}},
		"two small racks":     {inRacks([][]int32{{1}, {2}, {8}, {8}}, 8, two, Rule{}), []int{0, 0, 4, 4}},
		"a range that splits": {inRacks([][]int32{{4, 4}}, 5, Rule{}, Rule{Min: 2, Max: 4}), []int{3, 2}},

		"a whole rack stays free": {inRacks([][]int32{{16}, {4}}, 4, Rule{}, Rule{}), []int{0, 4}},
		"and the largest node":    {inRacks([][]int32{{8, 5, 5, 3}}, 10, Rule{}, Rule{}), []int{0, 5, 5, 0}},
	} {
		got := Solve(c.problem, budget.Of(1e6))
		if !got.Proved || !slices.Equal(counts(c.problem, got.Shares), c.want) {
			t.Errorf("%s: got %v, want %v", name, counts(c.problem, got.Shares), c.want)
		}
	}
}

func drawProblem(t *rapid.T) Problem {
	levels := rapid.IntRange(0, 3).Draw(t, "levels")
	nodes := rapid.IntRange(1, 7).Draw(t, "nodes")
	paths := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), levels, levels), nodes, nodes).Draw(t, "paths")
	rules := rapid.SliceOfN(rapid.SampledFrom([]Rule{
		{}, {}, {}, {}, spread, spread, {One: true}, {Spread: true, Max: 1}, {Max: 3}, {Partitions: 2}, {Spread: true, Partitions: 2}, {Partitions: 1},
		{Min: 2, Max: 4}, {Spread: true, Min: 2}, {Factor: 2}, {Spread: true, Slice: 2},
	}), levels+1, levels+1).Draw(t, "rules")
	p := problem(levels, paths, rapid.SliceOfN(rapid.Int32Range(0, 4), nodes, nodes).Draw(t, "rooms"), rapid.IntRange(1, 9).Draw(t, "size"), rules...)
	for range max(0, min(p.Size, rapid.IntRange(-3, 2).Draw(t, "pinned"))) {
		p.Pinned = append(p.Pinned, Share{rapid.Int32Range(0, int32(nodes-1)).Draw(t, "leaf"), 1})
	}
	if p.Pinned != nil && rapid.Bool().Draw(t, "leader") {
		p.Leader = &p.Pinned[0].Unit
	}
	if rapid.IntRange(0, 4).Draw(t, "apart") == 4 {
		p.Apart = func(u *network.Unit) bool { return u.Name == "b" }
	}
	return p
}

// judge returns the objective and then the rooms of the used units above the leaves, or nil for a placement that breaks a rule.
func judge(p Problem, leaves []Share) []int {
	spans := Spans(p.Tree, leaves)
	capacities := make([]int, len(p.Rules)-1)
	for level, rule := range p.Rules {
		used := map[int32]int{}
		for _, s := range spans[level+1] {
			unit := p.Tree.Units[level+1][s.Unit]
			workers := s.Count
			used[unit.Parent]++
			if p.Leader != nil && unit.FirstLeaf <= *p.Leader && *p.Leader < unit.EndLeaf {
				workers--
			}
			if s.Count < rule.Min || rule.Max > 0 && s.Count > rule.Max || s.Count%max(1, rule.Factor) != 0 || workers%max(1, rule.Slice) != 0 {
				return nil
			}
			for _, capacity := range p.Capacity[unit.FirstLeaf:unit.EndLeaf] {
				if level < len(capacities) {
					capacities[level] += int(capacity)
				}
			}
		}
		for parent, units := range used {
			if rule.Partitions > 0 && units != rule.Partitions || units > 1 && (rule.One || p.Apart != nil && p.Apart(&p.Tree.Units[level][parent])) {
				return nil
			}
		}
	}
	return append(p.Objective(leaves), capacities...)
}

// every calls each with every way to put the gang in the room.
func every(p Problem, leaf int32, left int, shares []Share, each func([]Share)) {
	if int(leaf) == len(p.Capacity) {
		if left == 0 {
			each(shares)
		}
		return
	}
	pinned := len(slices.DeleteFunc(slices.Clone(p.Pinned), func(s Share) bool { return s.Unit != leaf }))
	for count := pinned; count <= min(left, pinned+int(p.Capacity[leaf])); count++ {
		more := shares
		if count > 0 {
			more = append(slices.Clip(shares), Share{leaf, count})
		}
		every(p, leaf+1, left-count, more, each)
	}
}

func TestSolveAgreesWithExhaustiveSearch(t *testing.T) {
	placed := 0
	seeded.Check(t, func(t *rapid.T) {
		for range 60 {
			p := drawProblem(t)
			var best []int
			valid := map[string]bool{}
			every(p, 0, p.Size, nil, func(shares []Share) {
				if cost := judge(p, shares); cost != nil {
					valid[fmt.Sprint(shares)] = true
					if best == nil || slices.Compare(cost, best) < 0 {
						best = cost
					}
				}
			})
			got := Solve(p, budget.Of(1e6))
			if !got.Proved || (got.Shares != nil) != (best != nil) || best != nil && (!valid[fmt.Sprint(got.Shares)] || !slices.Equal(judge(p, got.Shares), best)) {
				t.Fatalf("%+v: got %+v at %v, want a cost of %v", p, got, judge(p, got.Shares), best)
			}
			if best != nil {
				placed++
			}
			// With too few steps an answer may be worse, or missing under strict rules, but never wrong.
			hurried := Solve(p, budget.Of(rapid.IntRange(0, 100).Draw(t, "steps")))
			monotone := !slices.ContainsFunc(p.Rules, func(r Rule) bool { return !r.Monotone() })
			if hurried.Shares != nil && !valid[fmt.Sprint(hurried.Shares)] || hurried.Shares == nil && best != nil && (hurried.Proved || monotone) ||
				hurried.Proved && best != nil && !slices.Equal(judge(p, hurried.Shares), best) {
				t.Fatalf("%+v: in a hurry got %+v", p, hurried)
			}
		}
	})
	if placed < 1000 {
		t.Errorf("only %d gangs could be placed", placed)
	}
}

func TestLargest(t *testing.T) {
	for want, p := range map[string]Problem{
		"[0 0 2 3]": inRacks([][]int32{{2, 2}, {2, 3}}, 8, Rule{One: true}, Rule{}),
		"[0 0 0 3]": inRacks([][]int32{{2, 2}, {2, 3}}, 8, Rule{}, Rule{Factor: 3}),
	} {
		if got := fmt.Sprint(counts(p, Largest(p, budget.Of(1e6)).Shares)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHugeGangOnSixteenLevelsIsPlaced(t *testing.T) {
	const nodes = 20_000
	var paths [][]string
	for i := range nodes {
		paths = append(paths, nil)
		for level := range network.MaxLevels {
			paths[i] = append(paths[i], fmt.Sprint(i>>(network.MaxLevels-level)))
		}
	}
	p := problem(network.MaxLevels, paths, slices.Repeat([]int32{8}, nodes), 100_000, make([]Rule, network.MaxLevels+1)...)
	if got := Solve(p, budget.Of(1e6)); len(got.Shares) != 100_000/8 || got.Proved {
		t.Errorf("got %d nodes, proved %v", len(got.Shares), got.Proved)
	}
}
