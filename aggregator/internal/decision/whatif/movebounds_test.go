package whatif_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/internal/seeded"
)

func drawBusyNode(t *rapid.T, rack, name string) node {
	n := nodeIn(rack, name)
	n.NodeBuilder = n.GPUs(4)
	for i := range rapid.IntRange(1, 4).Draw(t, "pods") {
		pod := scenario.Pod(fmt.Sprint(name, "-", i)).CPUs(rapid.IntRange(1, 4).Draw(t, "CPUs")).GPUs(rapid.IntRange(0, 1).Draw(t, "GPUs"))
		owner := rapid.SampledFrom([]string{"Deployment/web", "Deployment/web", "Job/batch", "Job/batch", "DaemonSet/agent"}).Draw(t, "owner")
		n.pods = append(n.pods, ownedPod(owner, pod))
	}
	return n
}

func TestBoundsDoNotChangeThePlan(t *testing.T) {
	plansWithMoves := 0
	seeded.Check(t, func(t *rapid.T) {
		var nodes []node
		for i := range rapid.IntRange(6, 9).Draw(t, "nodes") {
			nodes = append(nodes, drawBusyNode(t, fmt.Sprint("r", i%3), fmt.Sprint("n", i)))
		}
		budgets := rapid.SampledFrom([][]int{nil, nil, {1}, {3}}).Draw(t, "budgets")
		fleet := viewOf(withBudgets(cacheOf(nodes...), budgets))
		pod := scenario.Pod("new").CPUs(rapid.SampledFrom([]int{16, 14, 8}).Draw(t, "CPUs")).GPUs(rapid.SampledFrom([]int{4, 0}).Draw(t, "GPUs"))
		query := queryFor(pod.Count(rapid.IntRange(2, 3).Draw(t, "count")))
		if rapid.Bool().Draw(t, "is a gang") {
			query.Gangs = []*workload.Gang{{Workers: query.Pods[0], RequiredLevel: "rack"}}
			query.Pods = nil
		}
		limit := rapid.SampledFrom([]int{10, 4, 2}).Draw(t, "limit")
		describe := func(plan *whatif.MovePlan, err error) []string {
			if err != nil {
				t.Fatal(err)
			}
			plansWithMoves += min(1, len(plan.Moves))
			return append(movesOf(plan), fmt.Sprint(placesOf(plan.Advice), plan.Warnings))
		}

		want := describe(whatif.MakeRoomWithoutBounds(t.Context(), fleet, query, limit))
		if diff := cmp.Diff(want, describe(whatif.MakeRoom(t.Context(), fleet, query, limit))); diff != "" {
			t.Fatal(diff)
		}
	})
	if plansWithMoves == 0 {
		t.Error("no case needed a move")
	}
}

func TestPlanningStopsWhenItsCallerHasLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fleet := viewOf(cacheOf(nodeIn("r1", "a", replica("x", 4)), nodeIn("r1", "b", replica("y", 4))))
	query := queryFor(scenario.Pod("new").CPUs(16))
	for name, s := range map[string]whatif.Scenario{
		"adding nodes":   {Add: []whatif.NodeAddition{{Like: "a", Count: 90_000}}, Query: placement.QueryFor()},
		"removing nodes": {Remove: []whatif.NodeSelection{{Names: []string{"a"}}}},
		"buying":         {Query: query, Buy: true},
	} {
		if _, err := whatif.Apply(ctx, fleet, s); !errors.Is(err, context.Canceled) || errors.Is(err, whatif.ErrBadInput) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := whatif.MakeRoom(ctx, fleet, query, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("making room: got %v", err)
	}
}
