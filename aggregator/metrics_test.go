package aggregator_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func shows(series string) exchange { return exchange{"GET /metrics", "", 200, "\n" + series + "\n"} }

func (s *server) countSeries(prefix string) int {
	_, page := s.call("GET", "/metrics", "")
	return strings.Count(page, "\n"+prefix)
}

func shapesOf(t *testing.T, specs ...string) (shapes []*headroomv1.PlacementRequest) {
	t.Helper()
	for _, spec := range specs {
		request, _, err := aggregator.ParseRequest([]byte(spec), "shape")
		if err != nil {
			t.Fatal(err)
		}
		shapes = append(shapes, request)
	}
	return shapes
}

func shape(name, limits string) string {
	return fmt.Sprintf("{name: %q, containers: [{limits: {memory: 1Gi, %s}}]}", name, limits)
}

func TestShapesAreCountedAsTheFleetChanges(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Shapes: shapesOf(t,
		placing(shape("wide", "cpu: 10"), shape("typo", "cpu: 1, class.headroom.dev/none: 1")),
		object("headroom.dev/v1", "PlacementRequest", "r", "spec: {gangs: [{name: team, workers: "+times(8, shape("worker", "cpu: 2, nvidia.com/gpu: 1"))+"}]}"),
	)})
	s.reportNode(1, machine("n1"))
	s.await(shows(`headroom_shape_pods{shape="wide",verdict="fits"} 2`)) // The totals have room for three.
	s.expect(shows(`headroom_shape_pods{shape="team",verdict="fits"} 4`), shows(`headroom_shape_pods{shape="wide",verdict="may_fail"} 0`),
		shows(`headroom_shape_counted{shape="typo"} 0`), shows(`headroom_computation_success{computation="shapes"} 0`))
	if s.countSeries(`headroom_shape_pods{shape="typo"`) > 0 {
		t.Error("a shape that could not be counted has a count")
	}
	s.reportNode(2, machine("n1", sample.Pod{Name: "p", CPUs: 10, MemoryGiB: 1}))
	s.await(shows(`headroom_shape_pods{shape="wide",verdict="fits"} 1`))
}

func TestBadShapesAreRefused(t *testing.T) {
	var many []string
	for i := range 33 {
		many = append(many, shape(fmt.Sprint("p", i), "cpu: 1"))
	}
	for want, shapes := range map[string][]*headroomv1.PlacementRequest{
		`two are named "p0"`:            shapesOf(t, placing(many[0]), placing(many[0])),
		`"p32" is past the limit of 32`: shapesOf(t, placing(many...)),
		"has no name":                   shapesOf(t, placing(shape("", "cpu: 1"))),
		"options.at":                    shapesOf(t, object("headroom.dev/v1", "PlacementRequest", "r", "spec: {options: {at: 2h ago}, pods: ["+many[0]+"]}")),
		"at least one pod":              {nil},
	} {
		if err := quiet().Serve(t.Context(), aggregator.ServeConfig{Shapes: shapes}); !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input with %q", err, want)
		}
	}
}

func TestClassesAreSummedByUnit(t *testing.T) {
	a := quiet()
	for name, block := range map[string]string{"a": "b1", "b": "b1", "c": "b2", "d": ""} {
		node := machine(name, sample.Pod{Name: name, CPUs: 16, MemoryGiB: 1})
		node.Labels = map[string]string{"network.topology.kubernetes.io/spine": "s"}
		if block != "" {
			node.Labels["network.topology.kubernetes.io/block"] = block
		}
		if err := a.AddSnapshot(node); err != nil {
			t.Fatal(err)
		}
	}
	s := serve(t, a, aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	const series = `headroom_class_unit_devices{class="nvidia.com/gpu",kind="Resource",level="%s",state="%s",topology="kubernetes",unit="%s"} %d`
	s.expect(
		shows(fmt.Sprintf(series, "spine", "total", "s", 16)), shows(fmt.Sprintf(series, "block", "free", "s/b1", 8)),
		// One NUMA node of each has no CPU left for its GPUs.
		shows(fmt.Sprintf(series, "block", "usable", "s/b1", 4)), shows(fmt.Sprintf(series, "block", "usable", "s/b2", 2)),
	)
	if got := s.countSeries("headroom_class_unit_devices{"); got != 3*4 {
		t.Errorf("%d series for three units", got)
	}
}

func TestRoomIsSplitByCauseAndUnknownIsLeftOut(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	node := machine("n1", sample.Pod{Name: "a", CPUs: 10, MemoryGiB: 1}, sample.Pod{Name: "b", CPUs: 10, MemoryGiB: 1})
	s.reportNode(1, node)
	s.await(shows(`headroom_fleet_free{cause="numa_fragments",resource="cpu",unit="core"} 10`))
	s.expect(shows(`headroom_fleet_free{cause="fits_current_pods",resource="cpu",unit="core"} 0`), shows(`headroom_fleet_allocated{resource="cpu",unit="core"} 20`))

	node.Kubelet.PodsKnown = false
	s.reportNode(2, node)
	s.await(shows(`headroom_fleet_unknown{resource="cpu",unit="core"} 30`))
	s.await(shows(`headroom_computation_success{computation="forecast"} 1`))
	for _, unknown := range []string{`headroom_fleet_allocated{resource="cpu"`, `headroom_fleet_free{cause="fits_current_pods",resource="cpu"`, "headroom_forecast_exhaustion"} {
		if s.countSeries(unknown) > 0 {
			t.Errorf("%s has a series, though it is unknown", unknown)
		}
	}
}

func TestOnlyTheLatestStaleNodesAreNamed(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.reportNode(1, machine("current"))
	start := time.Now().Add(-20 * time.Minute)
	for i := range 501 {
		s.tell(past{start.Add(time.Duration(i) * time.Second), 1, &headroomv1.NodeSnapshot{Name: fmt.Sprint("n", i)}}, true)
	}
	s.expect(shows(`headroom_fleet_nodes{report="stale"} 501`))
	const stale = "headroom_stale_node_last_seen_timestamp_seconds{"
	if all, oldest := s.countSeries(stale), s.countSeries(stale+`node="n0"`); all != 500 || oldest+s.countSeries(stale+`node="current"`) > 0 {
		t.Errorf("%d nodes are named, the oldest %d times", all, oldest)
	}
}
