package index_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

func namesIn(x *index.Index, set *index.NodeSet) (names []string) {
	for row := range x.Rows() {
		if set.Test(uint(row.Number)) {
			names = append(names, row.Name)
		}
	}
	return names
}

func TestSetsFollowChangesAndEarlierIndexesStay(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("b").Label("zone", "1"), scenario.Node("c").Cordoned())
	sets := func(x *index.Index) string {
		return fmt.Sprint(
			namesIn(x, x.WithLabel("zone", func(value string, _ bool) bool { return value == "1" })),
			namesIn(x, x.WithLabel("zone", func(_ string, found bool) bool { return !found })),
			namesIn(x, x.With(index.Cordoned)),
			namesIn(x, x.WithTaint(func(taint corev1.Taint) bool { return taint.Key == "repair" })),
		)
	}
	first := fleet.Snapshot().Index
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "[b] [c] [c] []"},
		{func() { scenario.Node("a").Label("zone", "1").AddTo(fleet.Writer) }, "[a b] [c] [c] []"},
		{func() { scenario.Node("b").Label("zone", "2").AddTo(fleet.Writer) }, "[a] [c] [c] []"},
		{func() { scenario.Node("c").Taint("repair", corev1.TaintEffectNoSchedule).AddTo(fleet.Writer) }, "[a] [c] [] [c]"},
		{func() { fleet.DeleteNode("a", scenario.Now) }, "[] [c] [] [c]"},
	} {
		step.change()
		if got := sets(fleet.Snapshot().Index); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
	if got := sets(first); got != "[b] [c] [c] []" {
		t.Errorf("the first index now has %s", got)
	}
}

func TestPodsWithAntiAffinityComeAndGo(t *testing.T) {
	lonely := scenario.Pod("lonely").With(`anti_affinity {topology_key: "zone" label_selector: ""}`)
	fleet := scenario.Fleet(scenario.Node("a").Running(lonely, scenario.Pod("plain")), scenario.Node("b").Running(lonely))
	list := func() (pods []string) {
		snapshot := fleet.Snapshot()
		for _, term := range snapshot.TermsMaybeSelecting(scenario.Pod("new").Bound()) {
			pods = append(pods, snapshot.Names()[term.Node]+" "+term.Name)
		}
		slices.Sort(pods)
		return pods
	}
	if diff := cmp.Diff([]string{"a default/lonely", "b default/lonely"}, list()); diff != "" {
		t.Error(diff)
	}
	fleet.ForgetPod("a", lonely.Bound())
	fleet.DeleteNode("b", scenario.Now)
	if got := list(); got != nil {
		t.Errorf("got %v, want none", got)
	}
}

func TestJournalSaysWhenItHasDroppedChanges(t *testing.T) {
	var journal index.Journal
	journal.Add("first")
	early := journal
	for range 1 << 14 {
		journal.Add("later")
	}
	if _, complete := journal.Since(1); complete {
		t.Error("the journal claims changes that it has dropped")
	}
	if names, complete := journal.Since(journal.End() - 2); !complete || len(names) != 2 {
		t.Errorf("got the last changes as %v, %v", names, complete)
	}
	if names, _ := early.Since(0); !slices.Equal(names, []string{"first"}) {
		t.Errorf("an earlier copy now has %v", names)
	}
}

func TestTablesGiveTheNodesOfAnyIndex(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
	indexes := []*index.Index{fleet.Snapshot().Index}
	for _, change := range []func(){
		func() { scenario.Node("a").Running(scenario.Pod("p")).AddTo(fleet.Writer) },
		func() { scenario.Node("c").AddTo(fleet.Writer) },
		func() { fleet.DeleteNode("b", scenario.Now) },
	} {
		change()
		indexes = append(indexes, fleet.Snapshot().Index)
	}
	overlay := fleet.Snapshot().Overlay()
	overlay.Delete("a")
	// The tables must also cope with an overlay, and with going back in time.
	indexes = append(indexes, overlay.Done(), indexes[3], indexes[0])

	var column index.Column[*model.Facts]
	var free index.FreeTable
	for step, x := range indexes {
		_ = column.Fill(x, x.All(), func(row *index.Row) (*model.Facts, error) { return row.Node.Facts, nil })
		free.Update(x, nil)
		if len(free.Rows()) != x.Len() {
			t.Fatalf("step %d: the table has %d rows for %d nodes", step, len(free.Rows()), x.Len())
		}
		for row := range x.Rows() {
			if column.Values()[row.Number] != row.Node.Facts {
				t.Errorf("step %d: the column has the value of another node %s", step, row.Name)
			}
			if x.Number(row.Name) != row.Number || x.Names()[row.Number] != row.Name {
				t.Errorf("step %d: node %s has two numbers", step, row.Name)
			}
			if free.Rows()[row.Number].Node != row.Node {
				t.Errorf("step %d: the table has another node %s", step, row.Name)
			}
		}
	}
}

func TestColumnComputesOnlyWantedNodesThatHaveChanged(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("b"), scenario.Node("c"), scenario.Node("unwanted"))
	var column index.Column[bool]
	for _, step := range []struct {
		change func()
		want   []string
	}{
		{func() {}, []string{"b", "c"}},
		{func() {}, nil},
		{func() { scenario.Node("c").Cordoned().AddTo(fleet.Writer) }, []string{"c"}},
		{func() { scenario.Node("a").AddTo(fleet.Writer) }, []string{"a"}},
		{func() { fleet.DeleteNode("b", scenario.Now) }, nil},
	} {
		step.change()
		x := fleet.Snapshot().Index
		var computed []string
		err := column.Fill(x, x.Named(slices.Values([]string{"a", "b", "c"})), func(row *index.Row) (bool, error) {
			computed = append(computed, row.Name)
			return true, nil
		})
		if err != nil || !slices.Equal(computed, step.want) {
			t.Errorf("computed %v, want %v (%v)", computed, step.want, err)
		}
	}
}

func TestStaleHasOnlyTheNodesWhoseExportersAreSilent(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a").Stale(), scenario.Node("b").OnlyReported(), scenario.Node("c").Stale(), scenario.Node("d"))
	stale := func() []string {
		x := fleet.Snapshot().Index
		return namesIn(x, x.Stale(scenario.StaleBefore))
	}
	if diff := cmp.Diff([]string{"a", "c"}, stale()); diff != "" {
		t.Error(diff)
	}
	scenario.Node("a").OnlyReported().AddTo(fleet.Writer)
	if diff := cmp.Diff([]string{"c"}, stale()); diff != "" {
		t.Errorf("after a report: %s", diff)
	}
}
