package numa

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// demandFor needs an amount from NUMA nodes that have so much free.
func demandFor(amount int64, free ...int64) Demand {
	need := Need{Resource: "cpu", Amount: amount}
	for node, n := range free {
		need.Available = append(need.Available, LocalAmount{Nodes: One(node), Amount: n})
	}
	return Demand{Candidates: First(len(free)), Needs: []Need{need}}
}

func TestNarrowest(t *testing.T) {
	withOtherSet := demandFor(8, 4, 4)
	withOtherSet.OtherSets = []Mask{0b100}
	for name, c := range map[string]struct {
		demand    Demand
		including Mask
		want      Mask
	}{
		"one high node beats two low nodes":     {demand: demandFor(4, 2, 2, 4), want: 0b100},
		"the lowest of equally narrow sets":     {demand: demandFor(4, 2, 2, 2), want: 0b011},
		"a required node widens the set":        {demand: demandFor(4, 0, 2, 4), including: 0b001, want: 0b101},
		"no set has enough":                     {demand: demandFor(9, 4, 4), want: 0},
		"a listed set that is narrower":         {demand: withOtherSet, want: 0b100},
		"a listed set that lacks required node": {demand: withOtherSet, including: 0b001, want: 0b011},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.demand.Narrowest(c.including, budget.Of(1000)); got != c.want {
				t.Errorf("got %b, want %b", got, c.want)
			}
		})
	}
}

func TestSubsetsRiseAndHaveEnough(t *testing.T) {
	got := slices.Collect(demandFor(4, 1, 3, 2, 2).Subsets(2, 0, budget.Of(1000)))
	want := []Mask{0b0011, 0b0110, 0b1010, 0b1100}
	if !slices.Equal(got, want) {
		t.Errorf("got %b, want %b", got, want)
	}
}

func TestSearchStopsWhenItsBudgetRunsOut(t *testing.T) {
	steps := budget.Of(2)
	got := demandFor(4, 1, 1, 1, 1).Narrowest(0, steps)
	if got != 0 || !steps.Exhausted() {
		t.Errorf("got %b with exhausted=%v, want no set and an exhausted budget", got, steps.Exhausted())
	}
}

func TestAmountLocalToSeveralNodesCountsOnce(t *testing.T) {
	need := Need{Available: []LocalAmount{{Nodes: 0b011, Amount: 2}, {Nodes: 0b100, Amount: 1}}}
	for nodes, want := range map[Mask]int64{0b001: 2, 0b011: 2, 0b110: 3} {
		if got := need.In(nodes); got != want {
			t.Errorf("in %b: got %d, want %d", nodes, got, want)
		}
	}
}

func TestDistances(t *testing.T) {
	distances := Distances{{10, 12, 32}, {12, 10, 20}, {32, 20, 10}}
	if got := distances.Longest(0b110); got != 20 {
		t.Errorf("longest: got %d, want 20", got)
	}
	if got := distances.Sum(0b011); got != 44 {
		t.Errorf("sum: got %d, want 44", got)
	}
	if got := Distances(nil).Longest(0b011); got != 0 {
		t.Errorf("longest of unknown distances: got %d, want 0", got)
	}
}
