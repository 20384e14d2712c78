package whatif_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestConsolidate(t *testing.T) {
	for name, c := range map[string]struct {
		nodes       []node
		budgets     []int
		query       whatif.ConsolidationQuery
		wantFreed   []string
		wantMoves   []string
		wantVerdict reason.Verdict
	}{
		"the node with the fewest pods is emptied, and no pod moves twice": {
			nodes:       []node{nodeIn("r1", "a", replica("x", 2), replica("y", 2)), nodeIn("r1", "b", replica("z", 6), daemon(1))},
			wantFreed:   []string{"b"},
			wantMoves:   []string{"default/z from b to a"},
			wantVerdict: reason.Fits,
		},
		"low priority comes before few pods": {
			nodes: []node{
				nodeIn("r1", "a", changed(replica("x", 2), withPriority(-1)), changed(replica("y", 2), withPriority(-1))),
				nodeIn("r1", "b", replica("z", 6)),
			},
			wantFreed:   []string{"a"},
			wantMoves:   []string{"default/x from a to b", "default/y from a to b"},
			wantVerdict: reason.Fits,
		},
		"filling an empty node gains nothing": {
			nodes:       []node{nodeIn("r1", "a", replica("x", 2)), nodeIn("r1", "b")},
			wantVerdict: reason.NoFit,
		},
		"protected pods and those of a higher priority stay": {
			nodes:       []node{nodeIn("r1", "a", changed(replica("x", 2), protected)), nodeIn("r1", "b", changed(replica("y", 2), withPriority(1)))},
			wantVerdict: reason.NoFit,
		},
		"a higher priority moves when told to": {
			nodes:       []node{nodeIn("r1", "a", changed(replica("x", 2), protected)), nodeIn("r1", "b", changed(replica("y", 2), withPriority(1)))},
			query:       whatif.ConsolidationQuery{Permissions: whatif.Permissions{whatif.MayMoveHigherPriority}},
			wantFreed:   []string{"b"},
			wantMoves:   []string{"default/y from b to a"},
			wantVerdict: reason.Fits,
		},
		"two nodes' pods do not get the same room": {
			nodes:       []node{nodeIn("r1", "a", replica("x", 9)), nodeIn("r1", "b", replica("y", 9)), nodeIn("r1", "c", changed(replica("z", 2), protected))},
			query:       whatif.ConsolidationQuery{Count: 2},
			wantFreed:   []string{"a"},
			wantMoves:   []string{"default/x from a to c"},
			wantVerdict: reason.NoFit,
		},
		"the moves together stay within a budget": {
			nodes:       []node{nodeIn("r1", "a", replica("x", 1)), nodeIn("r1", "b", replica("y", 1)), nodeIn("r1", "c", replica("z", 8))},
			budgets:     []int{1},
			wantFreed:   []string{"a"},
			wantMoves:   []string{"default/x from a to c"},
			wantVerdict: reason.Fits,
		},
		"a whole rack is emptied": {
			nodes: []node{
				nodeIn("r1", "a", replica("x", 4)), nodeIn("r1", "b", replica("y", 4)),
				nodeIn("r2", "c", changed(replica("z", 1), protected)),
			},
			query:       whatif.ConsolidationQuery{Level: "rack"},
			wantFreed:   []string{"r1"},
			wantMoves:   []string{"default/x from a to c", "default/y from b to c"},
			wantVerdict: reason.Fits,
		},
		"a gang counts whole against the limit": {
			nodes:       []node{nodeIn("r1", "a", changed(replica("x", 1), inGang)), nodeIn("r1", "b", changed(replica("y", 1), inGang))},
			query:       whatif.ConsolidationQuery{MaxMoves: 1},
			wantVerdict: reason.NoFit,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := whatif.Consolidate(t.Context(), viewOf(withBudgets(cacheOf(c.nodes...), c.budgets)), c.query)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.wantMoves, describeMoves(plan.Moves)); diff != "" {
				t.Error(diff)
			}
			if !slices.Equal(plan.Freed, c.wantFreed) || plan.Verdict != c.wantVerdict {
				t.Errorf("got %v emptied and the verdict %d, want %v and %d", plan.Freed, plan.Verdict, c.wantFreed, c.wantVerdict)
			}
		})
	}
}

func TestConsolidationGainsWhatTheDaemonSetsLeave(t *testing.T) {
	fleet := cacheOf(nodeIn("r1", "a", replica("x", 2), daemon(1)), nodeIn("r1", "b", replica("y", 4), replica("z", 4)), nodeIn("r1", "empty"))
	plan, err := whatif.Consolidate(t.Context(), viewOf(fleet), whatif.ConsolidationQuery{})
	if err != nil {
		t.Fatal(err)
	}
	want := []capacity.Change{{Resource: "cpu", Before: 16, After: 31}, {Resource: "memory", Before: 64 << 30, After: 127 << 30}}
	if diff := cmp.Diff(want, plan.Gains); diff != "" || plan.EmptyBefore != 1 {
		t.Errorf("%d nodes were empty before, want 1; gains: %s", plan.EmptyBefore, diff)
	}
}

func TestConsolidateRefusesBadInput(t *testing.T) {
	for want, query := range map[string]whatif.ConsolidationQuery{
		"count: -1":                     {Count: -1},
		"maxMoves: 1001":                {MaxMoves: 1001},
		`no topology has a level "row"`: {Level: "row"},
		"lies wholly within":            {Level: "rack", Nodes: named("a")},
	} {
		_, err := whatif.Consolidate(t.Context(), viewOf(cacheOf(nodeIn("r1", "a"), nodeIn("r1", "b"))), query)
		if !errors.Is(err, whatif.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input that says %q", err, want)
		}
	}
}
