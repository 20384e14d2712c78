package topologies

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const rackLabel = "sakkara.topology.rack"

// twoRacks has nodes a and b in rack r1, and c in rack r2. Only c has an exporter, and d has no rack.
func twoRacks() *cluster.Cluster {
	c := cluster.New(func() time.Time { return scenario.Now }, time.Minute)
	for _, node := range []scenario.NodeBuilder{
		scenario.Node("a").Label(rackLabel, "r1"),
		scenario.Node("b").Label(rackLabel, "r1").Running(scenario.Pod("running").CPUs(8)),
		scenario.Node("c").Label(rackLabel, "r2").Stale(),
		scenario.Node("d"),
	} {
		node.AddTo(c.Fleet.Writer)
	}
	return c
}

func TestTreesHasEveryDetectedTopology(t *testing.T) {
	trees, err := New(twoRacks()).Trees(t.Context())
	var names []string
	for _, tree := range trees {
		names = append(names, tree.Name)
	}
	if diff := cmp.Diff([]string{"sakkara", "cluster"}, names); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestViewCountsAGangsWorkersOnlyOnTheNodesOfItsPart(t *testing.T) {
	query := &placement.Query{}
	query.Gangs = []*workload.Gang{{Workers: scenario.Pod("worker").CPUs(4).Spec()}}
	view, err := New(twoRacks()).View(t.Context(), Query{Unit: "r1", Workload: query})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, node := range view.Fits.Pods[0].Nodes {
		got[node.Node.Name] = node.Sure
	}
	if diff := cmp.Diff(map[string]int{"a": 4, "b": 2}, got); diff != "" {
		t.Error(diff)
	}
}

func TestViewWithoutAWorkloadCountsNothing(t *testing.T) {
	view, err := New(twoRacks()).View(t.Context(), Query{Topology: "cluster"})
	if err != nil {
		t.Fatal(err)
	}
	if view.Part.Tree.Name != "cluster" || view.Fits.Pods != nil || !view.StaleBefore.Equal(scenario.StaleBefore) {
		t.Errorf("got topology %s, fits %v, and stale before %v", view.Part.Tree.Name, view.Fits, view.StaleBefore)
	}
}

func TestLintChecksOnlyTheNamedTopology(t *testing.T) {
	result, err := New(twoRacks()).Lint(t.Context(), "sakkara")
	if err != nil || len(result.Groups) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	want := []topologyinfo.Finding{{Cause: topologyinfo.MissingLabel{Level: "rack", Label: rackLabel}, Nodes: []string{"d"}}}
	if diff := cmp.Diff(want, result.Groups[0].Findings) + cmp.Diff([]string{"sakkara"}, result.Topologies); diff != "" {
		t.Error(diff)
	}
}

func TestLocateUsesTheNamedTopology(t *testing.T) {
	located, err := New(twoRacks()).Locate("cluster", topologyinfo.NodeChoice{Names: []string{"d", "a"}})
	if diff := cmp.Diff([]int32{3, 0}, located.Leaves); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestReportedNodeMayBeStale(t *testing.T) {
	node, err := New(twoRacks()).ReportedNode("c")
	if err != nil || node.Name != "c" {
		t.Errorf("got %v, %v", node, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestFailuresHaveTheirKind(t *testing.T) {
	ctx := t.Context()
	s := New(twoRacks())
	unread := twoRacks()
	unread.SetWatchState(cluster.WatchState{Kind: "Nodes"})
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for name, c := range map[string]struct{ got, want error }{
		"an unknown topology to view":    {errorOf(s.View(ctx, Query{Topology: "absent"})), service.ErrNotFound},
		"an unknown topology to lint":    {errorOf(s.Lint(ctx, "absent")), service.ErrNotFound},
		"an unknown topology to measure": {errorOf(s.Locate("absent", topologyinfo.NodeChoice{})), service.ErrNotFound},
		"an unknown unit":                {errorOf(s.View(ctx, Query{Unit: "r9"})), service.ErrInvalid},
		"no nodes to measure":            {errorOf(s.Locate("", topologyinfo.NodeChoice{})), service.ErrInvalid},
		"an unknown node":                {errorOf(s.ReportedNode("absent")), service.ErrNotFound},
		"a node without a report":        {errorOf(s.ReportedNode("a")), service.ErrRefused},
		"the trees of an unread cluster": {errorOf(New(unread).Trees(ctx)), service.ErrUnavailable},
		"a node of an unread cluster":    {errorOf(New(unread).ReportedNode("absent")), service.ErrUnavailable},
		"a caller who has gone":          {errorOf(s.Trees(cancelled)), context.Canceled},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestUnknownTopologyIsAnsweredWithTheKnownOnes(t *testing.T) {
	_, err := New(twoRacks()).View(t.Context(), Query{Topology: "absent"})
	const want = `there is no topology "absent"; the fleet has sakkara, cluster`
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
