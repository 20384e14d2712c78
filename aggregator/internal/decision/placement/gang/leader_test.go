package gang

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/internal/seeded"
)

func TestLeaderIsPlacedAsWellAsByTryingEveryLeaf(t *testing.T) {
	placed := 0
	seeded.Check(t, func(t *rapid.T) {
		for range 30 {
			p := drawProblem(t)
			p.Size++
			p.Leader = nil
			takes := make([]int32, len(p.Capacity))
			beside := make([]int32, len(p.Capacity))
			var want []int
			search := &leaderSearch{Problem: p, workers: newBounds(withoutLeader(p))}
			solve := func(p Problem) scoredSolution { return search.scored(Solve(p, budget.Of(1e9))) }
			withLeaderOn := func(leaf int32) Problem {
				own := p
				own.Capacity = slices.Clone(p.Capacity)
				own.Leader = &leaf
				own.Pinned = append(slices.Clip(p.Pinned), Share{leaf, 1})
				own.Capacity[leaf] = beside[leaf]
				return own
			}
			for leaf, capacity := range p.Capacity {
				takes[leaf] = rapid.Int32Range(0, 2).Draw(t, "takes")
				beside[leaf] = rapid.Int32Range(0, capacity).Draw(t, "beside")
				if v := solve(withLeaderOn(int32(leaf))); takes[leaf] > 0 && v.Shares != nil && (want == nil || slices.Compare(v.score, want) < 0) {
					want = v.score
				}
			}
			got, leaf := SolveWithLeader(p, Leader{takes, func(leaf int32) int32 { return beside[leaf] }}, budget.Of(1e9))
			if !got.Proved || (got.Shares != nil) != (want != nil) || want != nil && !slices.Equal(solve(withLeaderOn(leaf)).score, want) {
				t.Fatalf("%+v with a leader on %v leaving %v: got %+v at leaf %d, want a worth of %v", p, takes, beside, got, leaf, want)
			}
			if want != nil {
				placed++
			}
		}
	})
	if placed < 300 {
		t.Errorf("only %d gangs could be placed", placed)
	}
}
