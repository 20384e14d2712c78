package index_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

func isCordoned(row *index.Row) (bool, error) { return row.Node.Cordoned, nil }

func TestColumnFollowsChangesThatTheJournalDoesNotList(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
	before := fleet.Snapshot()
	scenario.Node("a").Cordoned().AddTo(fleet.Writer)
	after := fleet.Snapshot()
	overlay := before.Overlay()
	overlay.Set(after.Get("a"))

	var column index.Column[bool]
	for _, step := range []struct {
		name  string
		index *index.Index
		want  []bool
	}{
		{name: "the present", index: after.Index, want: []bool{true, false}},
		{name: "an earlier snapshot", index: before.Index, want: []bool{false, false}},
		{name: "an overlay", index: overlay.Done(), want: []bool{true, false}},
		{name: "the snapshot under the overlay", index: before.Index, want: []bool{false, false}},
	} {
		if err := column.Fill(step.index, step.index.All(), isCordoned); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(column.Values(), step.want) {
			t.Errorf("%s: got %v, want %v", step.name, column.Values(), step.want)
		}
	}
}

func TestColumnGoesOnFromTheNodeThatFailed(t *testing.T) {
	x := scenario.Fleet(scenario.Node("a"), scenario.Node("b"), scenario.Node("c")).Snapshot().Index
	failure := errors.New("the caller has left")
	var column index.Column[bool]
	err := column.Fill(x, x.All(), func(row *index.Row) (bool, error) {
		if row.Name == "b" {
			return false, failure
		}
		return true, nil
	})
	if !errors.Is(err, failure) {
		t.Fatalf("got %v, want the failure", err)
	}
	var computed []string
	err = column.Fill(x, x.All(), func(row *index.Row) (bool, error) {
		computed = append(computed, row.Name)
		return true, nil
	})
	if err != nil || !slices.Equal(computed, []string{"b", "c"}) {
		t.Errorf("computed %v, want b and c (%v)", computed, err)
	}
}
