package diagnosis

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

type fakeHealth struct{ away, storeFault, writeFault error }

func (f fakeHealth) CheckStore() error { return f.away }
func (f fakeHealth) StoreFault() error { return f.storeFault }
func (f fakeHealth) WriteFault() error { return f.writeFault }

func TestAggregatorsProblemsComeFirstAndThenThoseOfTheMostNodes(t *testing.T) {
	c := servicetest.ClusterOf(
		scenario.Node("a-stale").Stale(),
		scenario.Node("b-bare").Cordoned(),
		scenario.Node("c-bare"),
		scenario.Node("foreign").OnlyReported(),
		scenario.Node("host").LinuxHost(),
		scenario.Node("sound").Exporter(sample.Machine{Cores: 4, MemoryGiB: 32}),
	)
	failing := cluster.WatchState{Kind: "ResourceSlices", Optional: true, Fault: "forbidden"}
	c.SetWatchState(cluster.WatchState{Kind: "Nodes", Synced: true})
	c.SetWatchState(failing)
	servicetest.AddHold(c, servicetest.Hold("h", scenario.Pod("p"), "b-bare", "b-bare", "c-bare"))
	readOnly := errors.New("read-only")
	want := Diagnosis{NodeCount: 6, Problems: []Problem{
		{Cause: WatchFault{Watch: failing}},
		{Cause: DatabaseWriteFault{Err: readOnly}},
		{Cause: LostPlace{Hold: "h", Cause: rules.Cordoned{}}, Nodes: []string{"b-bare"}},
		{Cause: NoExporter{}, Nodes: []string{"b-bare", "c-bare"}},
		{Cause: StaleReport{}, Nodes: []string{"a-stale"}},
		{Cause: UnknownNode{}, Nodes: []string{"foreign"}},
	}}
	got := New(c, fakeStore{}, fakeHealth{writeFault: readOnly}, "").Diagnose()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(DatabaseWriteFault{})); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsCalledMissingBeforeTheClusterHasBeenRead(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a").OnlyReported())
	c.SetWatchState(cluster.WatchState{Kind: "Nodes"})
	servicetest.AddHold(c, servicetest.Hold("h", scenario.Pod("p"), "unread"))
	if diff := cmp.Diff(Diagnosis{NodeCount: 1}, New(c, fakeStore{}, fakeHealth{}, "").Diagnose()); diff != "" {
		t.Error(diff)
	}
}

func TestPostgresThatIsAwayIsOneProblem(t *testing.T) {
	refused := errors.New("connection refused")
	health := fakeHealth{away: service.ErrUnavailable, storeFault: refused, writeFault: errors.New("read-only")}
	got := New(servicetest.ClusterOf(), fakeStore{}, health, "").Diagnose().Problems
	if diff := cmp.Diff([]Problem{{Cause: DatabaseFault{Err: refused}}}, got, cmpopts.EquateComparable(DatabaseFault{})); diff != "" {
		t.Error(diff)
	}
}
