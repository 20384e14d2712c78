package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestCopyCounterStopsAtEachCallsLimit(t *testing.T) {
	n := fleetOf(t, node("n", "")).Snapshot().Get("n")
	counter := placement.NewCopyCounter(scenario.Pod("p").CPUs(4).PodSet().Shape)
	// The NUMA nodes have 14 and 16 CPUs, so they take three and four copies.
	for _, step := range []struct{ limit, want int }{{limit: 5, want: 5}, {limit: 100, want: 7}, {limit: 2, want: 2}} {
		if got := counter.Count(n, step.limit); got != step.want {
			t.Errorf("got %d copies under a limit of %d, want %d", got, step.limit, step.want)
		}
	}
}
