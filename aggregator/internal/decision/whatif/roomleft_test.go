package whatif_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestWhatIfSaysWhatRoomIsLeft(t *testing.T) {
	gpuNode := func(name string, pods ...*model.Pod) node {
		n := nodeIn("r1", name, pods...)
		n.NodeBuilder = n.GPUs(8)
		return n
	}
	cordoned := gpuNode("cordoned")
	cordoned.NodeBuilder = cordoned.Cordoned()
	fleet := cacheOf(gpuNode("a", ofDeployment(scenario.Pod("x").GPUs(2))), gpuNode("b"), gpuNode("c"), cordoned)
	outcome, err := whatif.Apply(t.Context(), viewOf(fleet), whatif.Scenario{
		Remove: []whatif.NodeSelection{named("a")},
		Query:  queryFor(scenario.Pod("large").GPUs(4), scenario.Pod("small").GPUs(1).Count(3)),
	})
	if err != nil {
		t.Fatal(err)
	}
	wantFree := []capacity.Change{
		{Resource: "cpu", Before: 47, After: 27},
		{Resource: "memory", Before: 191 << 30, After: 123 << 30},
		{Resource: sample.GPU, Before: 22, After: 7},
	}
	if diff := cmp.Diff(wantFree, outcome.Free); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]whatif.MoreCopies{{Pod: "large", Count: 1}, {Pod: "small", Count: 7}}, outcome.MoreCopies); diff != "" {
		t.Error(diff)
	}
}

func TestRoomLeftCountsThePodsThatAreEvictedForTheWorkload(t *testing.T) {
	fleet := viewOf(cacheOf(nodeIn("r1", "a", replica("victim", 12))))
	outcome, err := whatif.Apply(t.Context(), fleet, whatif.Scenario{Query: queryFor(scenario.Pod("urgent").CPUs(6).Priority(10))})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(capacity.Change{Resource: "cpu", Before: 4, After: 10}, outcome.Free[0]); diff != "" {
		t.Error(diff)
	}
}
