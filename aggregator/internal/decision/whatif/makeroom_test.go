package whatif_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// withBudgets gives every pod the same disruption budgets. Each number is how many evictions one budget allows.
func withBudgets(fleet *cache.Cache, allowed []int) *cache.Cache {
	for i, evictions := range allowed {
		meta := kubeobject.Meta{Namespace: "default", Name: fmt.Sprint("budget-", i)}
		fleet.SetKubeObject(&kubeobject.DisruptionBudget{Meta: meta, Selector: labels.Everything(), Allowed: evictions})
	}
	return fleet
}

// daemon returns a pod of a DaemonSet, which can never be moved.
func daemon(cpus int) *model.Pod {
	return ownedPod("DaemonSet/agent", scenario.Pod("agent").CPUs(cpus))
}

func movesOf(plan *whatif.MovePlan) []string { return describeMoves(plan.Moves) }

func TestMakeRoom(t *testing.T) {
	// The node "a" has 4 CPUs free and the node "b" has 10. Only the pods of "a" can move.
	crowded := []node{nodeIn("r1", "a", replica("x", 2), replica("y", 4), replica("z", 6)), nodeIn("r1", "b", daemon(6))}
	cpus := func(count int) placement.Query { return queryFor(scenario.Pod("new").CPUs(count)) }
	gang := placement.QueryFor()
	gang.Gangs = []*workload.Gang{{Workers: scenario.Pod("w").CPUs(14).With("count: 2").Spec(), RequiredLevel: "rack"}}
	onlyOnB := cpus(14)
	onlyOnB.Candidates = []string{"b"}
	for name, c := range map[string]struct {
		nodes      []node
		query      placement.Query
		limit      int
		budgets    []int
		wantMoves  []string
		wantPlaced bool
	}{
		"a pod that fits needs no move": {nodes: crowded, query: cpus(10), wantPlaced: true},
		"the smallest pod that is enough moves": {
			nodes:      []node{nodeIn("r1", "a", replica("x", 1), replica("y", 3), replica("z", 4)), nodeIn("r1", "b", daemon(8))},
			query:      cpus(10),
			wantMoves:  []string{"default/y from a to b"},
			wantPlaced: true,
		},
		"two pods move when no one pod is enough": {
			nodes:      crowded,
			query:      cpus(14),
			budgets:    []int{2},
			wantMoves:  []string{"default/z from a to b", "default/y from a to b"},
			wantPlaced: true,
		},
		"the moves together stay within a budget":                             {nodes: crowded, query: cpus(14), budgets: []int{1}},
		"the moves stay within the limit":                                     {nodes: crowded, query: cpus(14), limit: 1},
		"room is made only on a candidate":                                    {nodes: crowded, query: onlyOnB},
		"the moved pods must fit elsewhere together, and not only each alone": {nodes: crowded, query: cpus(16)},
		"the node that takes the fewest moves is cleared": {
			nodes:      []node{nodeIn("r1", "a", replica("x", 2), replica("y", 2)), nodeIn("r1", "b", replica("z", 6))},
			query:      cpus(16),
			wantMoves:  []string{"default/z from b to a"},
			wantPlaced: true,
		},
		"a gang gets its room in one rack": {
			// The node "c" is empty, but the other node of its rack cannot be cleared.
			nodes: []node{
				nodeIn("r1", "a"), nodeIn("r1", "b", replica("x", 4)),
				nodeIn("r2", "c"), nodeIn("r2", "d", daemon(14)),
			},
			query:      gang,
			wantMoves:  []string{"default/x from b to c"},
			wantPlaced: true,
		},
		"a pod with a rule that is not evaluated still gets a plan": {
			nodes:      []node{nodeIn("r1", "a", replica("x", 4)), nodeIn("r1", "b", daemon(4))},
			query:      queryFor(scenario.Pod("new").CPUs(16).With(`unevaluated_hard_rules: "volumes"`)),
			wantMoves:  []string{"default/x from a to b"},
			wantPlaced: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := whatif.MakeRoom(t.Context(), viewOf(withBudgets(cacheOf(c.nodes...), c.budgets)), c.query, c.limit)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.wantMoves, movesOf(plan)); diff != "" {
				t.Error(diff)
			}
			if plan.Advice.AllPlaced() != c.wantPlaced {
				t.Errorf("the workload is placed: %t, want %t", plan.Advice.AllPlaced(), c.wantPlaced)
			}
		})
	}
}

func TestPodThatCannotBeMovedIsCountedInAWarning(t *testing.T) {
	pod := scenario.Pod("p").CPUs(4)
	for name, c := range map[string]struct {
		pod     *model.Pod
		budgets []int
		want    reason.Immovable
	}{
		"of a DaemonSet":        {pod: ownedPod("DaemonSet/agent", pod), want: reason.DaemonOrStatic},
		"static":                {pod: ownedPod("Node/a", pod), want: reason.DaemonOrStatic},
		"without a controller":  {pod: ownedPod("", pod), want: reason.NoController},
		"with a budget of zero": {pod: replica("p", 4), budgets: []int{0}, want: reason.OverBudget},
		"with two budgets":      {pod: replica("p", 4), budgets: []int{5, 5}, want: reason.OverBudget},
		"with an annotation":    {pod: changed(replica("p", 4), protected), want: reason.Protected},
		"with local data":       {pod: changed(replica("p", 4), withLocalData), want: reason.HasLocalData},
		"of a higher priority":  {pod: changed(replica("p", 4), withPriority(1)), want: reason.HigherPriority},
		"with a volume":         {pod: ownedPod("Job/j", pod.With(`unevaluated_hard_rules: "volumes"`)), want: reason.HasUnevaluatedRules},
		"that selects its rack": {pod: ownedPod("Job/j", pod.With(`node_selector {key: "rack" value: "r1"}`)), want: reason.NoOtherPlace},
	} {
		t.Run(name, func(t *testing.T) {
			// The new pod needs all of the node "a", and the node "b" is empty.
			fleet := viewOf(withBudgets(cacheOf(nodeIn("r1", "a", c.pod), nodeIn("r2", "b")), c.budgets))
			query := queryFor(scenario.Pod("new").CPUs(16).With(`node_selector {key: "rack" value: "r1"}`))
			plan, err := whatif.MakeRoom(t.Context(), fleet, query, 0)
			if err != nil {
				t.Fatal(err)
			}
			want := []reason.Warning{reason.NoPlanFound{MaxMoves: 10}, reason.PodsStay{Pods: 1, Because: c.want}}
			if plan.Moves != nil || !slices.Equal(plan.Warnings, want) {
				t.Errorf("got the moves %v and the warnings %#v, want no move and %#v", movesOf(plan), plan.Warnings, want)
			}
		})
	}
}

func TestMakeRoomRefusesBadInput(t *testing.T) {
	pod := scenario.Pod("p")
	for want, c := range map[string]struct {
		query placement.Query
		limit int
	}{
		"maxMoves: -1":             {query: queryFor(pod), limit: -1},
		"maxMoves: 1001":           {query: queryFor(pod), limit: 1001},
		"room is made for one pod": {query: queryFor(pod, pod)},
	} {
		_, err := whatif.MakeRoom(t.Context(), viewOf(cacheOf(nodeIn("r1", "a"))), c.query, c.limit)
		if !errors.Is(err, whatif.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input that says %q", err, want)
		}
	}
}
