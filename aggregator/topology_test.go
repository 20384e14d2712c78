package aggregator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// cabled is a node of 8 CPUs. more goes into its metadata.
func cabled(name, labels, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}, %s}, status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}}\n", name, labels, more)
}

func fabric(name, spec string) string {
	return object("headroom.dev/v1", "Topology", name, "spec: {"+spec+"}")
}

var twoTiers = fabric("net", "levels: [{nodeLabel: block, hops: 4, latency: 5us}, {nodeLabel: rack, hops: 2, latency: 2us, bandwidth: 400Gbps}]")

func outline(u *headroomv1.TopologyUnit, describe func(*headroomv1.TopologyUnit) string) []string {
	lines := []string{u.GetPath() + ": " + describe(u)}
	for _, child := range u.GetUnits() {
		lines = append(lines, outline(child, describe)...)
	}
	return lines
}

func TestTopologySumsTheRoomInEachUnit(t *testing.T) {
	a := fleetWith(t, twoTiers+cabled("a", "block: b1, rack: r1", "")+cabled("c", "block: b1", "")+cabled("d", "block: b1", "")+
		strings.Replace(cabled("b", "block: b1, rack: r1", ""), "status:", "spec: {unschedulable: true}, status:", 1)+cabled("e", "block: b2, rack: r1", "")+
		object("v1", "Pod", "p", "spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 2500m}}}]}")+
		slice("e", "", gpu("g0", "8G", ""), gpu("g1", "8G", ""))+allocated("claim", "e", "g0", ""))
	got, err := a.Topologies().GetTopology(t.Context(), &headroomv1.GetTopologyRequest{Name: "net", Depth: "rack"})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		": 5-1 nodes, 29500m/40, 1/2", "b1: 4-1 nodes, 21500m/32, /", "b1/r1: 2-1 nodes, 5500m/16, /", "b1/?: 2-0 nodes, 16/16, /",
		"b2: 1-0 nodes, 8/8, 1/2", "b2/r1: 1-0 nodes, 8/8, 1/2",
	}
	lines := outline(got.GetRoot(), func(u *headroomv1.TopologyUnit) string {
		free := u.GetFree()
		all := u.GetAllocatable()
		return fmt.Sprintf("%d-%d nodes, %s/%s, %s/%s", u.GetNodes(), u.GetUnavailableNodes(), free["cpu"], all["cpu"], free["d.io"], all["d.io"])
	})
	if diff := cmp.Diff(want, lines) + cmp.Diff([]string{"node"}, got.GetHiddenLevels()); diff != "" {
		t.Error(diff)
	}
	if rack := got.GetLevels()[1]; rack.GetUnits() != 2 || rack.GetUnlabelledNodes() != 2 || rack.GetLink().GetBandwidth() != "400Gbps" {
		t.Errorf("got %v", rack)
	}
}

func TestTopologyCountsWhatKubeletsWouldAdmit(t *testing.T) {
	// Each node has 30 CPUs for pods, but at most 16 on a NUMA node.
	node := func(name, rack string) *headroomv1.NodeSnapshot {
		return sample.Machine{Cores: 8, MemoryGiB: 64, Labels: map[string]string{"block": "b", "rack": rack}}.Snapshot(name)
	}
	a := fleetWith(t, twoTiers, node("a", "r1"), node("b", "r1"), node("c", "r2"))
	pod := &headroomv1.PodSpec{Containers: []*headroomv1.ContainerSpec{{Name: "c", Limits: map[string]string{"cpu": "10", "memory": "1Gi"}}}}
	for _, workload := range []*headroomv1.PlacementRequest{{Pods: []*headroomv1.PodSpec{pod}}, {Gangs: []*headroomv1.Gang{{Workers: pod}}}} {
		got, err := a.Topologies().CountTopologyFits(t.Context(), &headroomv1.CountTopologyFitsRequest{Name: "net", Unit: "b", Depth: "2", Workload: workload})
		if err != nil {
			t.Fatal(err)
		}
		lines := outline(got.GetRoot(), func(u *headroomv1.TopologyUnit) string { return fmt.Sprint(u.GetFits()[0].GetCount()) })
		if diff := cmp.Diff([]string{"b: 6", "b/r1: 4", "b/r2: 2"}, lines); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLargeTopologyIsDrawnOnlyAsDeepAsCanBeRead(t *testing.T) {
	objects := twoTiers
	for i := range 210 {
		objects += cabled(fmt.Sprint("n", i), fmt.Sprintf("block: b%d, rack: r%d", i/70, i/2), "")
	}
	a := fleetWith(t, objects)
	for _, c := range []struct {
		name, unit, depth string
		rows              int
	}{{"net", "", "", 1 + 3}, {"net", "b1", "", 1 + 35}, {"net", "b1/r35", "", 1 + 2}, {"net", "", "9", 1 + 3 + 105 + 210}, {"cluster", "", "", 1}} {
		got, err := a.Topologies().GetTopology(t.Context(), &headroomv1.GetTopologyRequest{Name: c.name, Unit: c.unit, Depth: c.depth})
		if rows := len(outline(got.GetRoot(), (*headroomv1.TopologyUnit).GetName)); err != nil || rows != c.rows {
			t.Errorf("%+v: got %d rows, %v", c, rows, err)
		}
	}
	if _, err := a.Topologies().GetDistances(t.Context(), &headroomv1.GetDistancesRequest{LabelSelector: "rack"}); !strings.Contains(fmt.Sprint(err), "210 nodes are past the limit of 200") {
		t.Errorf("got %v", err)
	}
}

func TestTopologyLint(t *testing.T) {
	switches := func(json string) string { return "annotations: {network.qos.kubernetes.io/switches: '" + json + "'}" }
	sound := cabled("a", "block: b1, rack: r1", switches(`{"b1": {"latency": "5us"}, "r1": {"latency": "1us"}}`)) + cabled("b", "block: b1, rack: r1", "")
	for name, c := range map[string]struct {
		objects string
		want    []string
	}{
		"clean":         {twoTiers, nil},
		"two parents":   {twoTiers + cabled("c", "block: b2, rack: r1", ""), []string{"net SEVERAL_PARENTS warning [c a b]"}},
		"missing label": {twoTiers + cabled("c", "rack: r1", "") + cabled("d", "", ""), []string{"net MISSING_LABEL warning [c d]", "net MISSING_LABEL warning [d]"}},
		"levels' latency": {
			fabric("net", "levels: [{nodeLabel: block, latency: 1us}, {nodeLabel: kubernetes.io/os}, {nodeLabel: rack, latency: 2us}]"),
			[]string{"net LATENCY_FALLS error []", "net MISSING_LABEL warning [a b]"},
		},
		"switches' latency": {
			twoTiers + cabled("c", "block: b1, rack: r1", switches(`{"b1": {"latency": "1us"}, "r1": {"latency": "2us"}}`)), []string{"net LATENCY_FALLS error [c]"},
		},
		"unreadable annotation": {twoTiers + cabled("c", "block: b1, rack: r1", switches(`{"b1": `)), []string{" UNREADABLE_ANNOTATION error [c]"}},
		"tree and fleet differ": {
			fabric("tree", "notes: [settled], levels: [{name: switch}], tree: [{name: s, nodes: [a, 'x[1-2]']}]"),
			[]string{"tree IMPORT_NOTE warning []", "tree NOT_IN_FLEET warning [x1 x2]", "tree NOT_IN_TREE warning [b]"},
		},
		"a zone is missed once": {
			cabled("c", "topology.kubernetes.io/zone: z, nvidia.com/gpu.clique: q", ""), []string{"nvlink MISSING_LABEL warning [a b]", "nvlink MISSING_LABEL warning [a b]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			lint, err := fleetWith(t, sound+c.objects).Topologies().LintTopologies(t.Context(), &headroomv1.LintTopologiesRequest{})
			var got []string
			for _, f := range lint.GetFindings() {
				grade := map[bool]string{true: "warning", false: "error"}[f.GetWarning()]
				got = append(got, fmt.Sprintf("%s %s %s %v", f.GetTopology(), strings.TrimPrefix(f.GetCause().String(), "FINDING_CAUSE_"), grade, f.GetNodes()))
			}
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}

func TestDistancesBetweenNodes(t *testing.T) {
	a := fleetWith(t, twoTiers+fabric("islands", "disconnected: true, levels: [{name: switch}], tree: [{name: s1, nodes: [a]}, {name: s2, nodes: [d]}]")+
		cabled("a", "block: b1, rack: r1", "")+cabled("b", "block: b1, rack: r2", "")+cabled("c", "block: b1, rack: r1", "")+cabled("d", "block: b1", ""))
	for _, c := range []struct {
		request *headroomv1.GetDistancesRequest
		want    []string
	}{
		{&headroomv1.GetDistancesRequest{LabelSelector: "rack"}, []string{"net", "a-c rack b1/r1 2 2us 400Gbps", "a-b block b1 4 5us", "c-b block b1 4 5us"}},
		{&headroomv1.GetDistancesRequest{Nodes: []string{"d", "a"}}, []string{"islands", "d-a 0 disconnected"}},
		{&headroomv1.GetDistancesRequest{Nodes: []string{"d", "a"}, Topology: "net"}, []string{"net", "d-a block b1 0 uncertain"}},
	} {
		distances, err := a.Topologies().GetDistances(t.Context(), c.request)
		got := []string{distances.GetTopology()}
		for _, p := range distances.GetPairs() {
			words := []string{p.GetFrom() + "-" + p.GetTo(), p.GetLevel(), p.GetUnit(), fmt.Sprint(p.GetLink().GetHops()), p.GetLink().GetLatency(), p.GetLink().GetBandwidth()}
			words = append(words, map[bool]string{true: "uncertain"}[p.GetUncertain()], map[bool]string{true: "disconnected"}[p.GetDisconnected()])
			got = append(got, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
		}
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestBadTopologyQuestions(t *testing.T) {
	ask := fleetWith(t, twoTiers+fabric("few", "nodes: [a]")+cabled("a", "block: b1, rack: r1", "")+cabled("b", "", "")).Topologies()
	failure := func(_ any, err error) error { return err }
	draw := func(name, unit, depth string) error {
		return failure(ask.GetTopology(t.Context(), &headroomv1.GetTopologyRequest{Name: name, Unit: unit, Depth: depth}))
	}
	measure := func(topology, selector string, nodes ...string) error {
		return failure(ask.GetDistances(t.Context(), &headroomv1.GetDistancesRequest{Topology: topology, LabelSelector: selector, Nodes: nodes}))
	}
	for want, err := range map[string]error{
		`no topology "ib"; the fleet has few, net, cluster`: draw("ib", "", ""),
		`no level "row"; its levels are block, rack, node`:  draw("net", "", "row"),
		`no level "-1"`:                        draw("net", "", "-1"),
		"its whole path, such as b1/r1":        draw("net", "r1", ""),
		`no topology "eth"`:                    measure("eth", "", "a", "b"),
		`few leaves out node "b"`:              measure("few", "", "a", "b"),
		`the fleet has no node "z"`:            measure("", "", "a", "z"),
		`"a" is given twice`:                   measure("", "", "a", "a"),
		"needs two nodes, and this gives 1":    measure("", "rack"),
		"labelSelector: give either":           measure("", "rack", "a"),
		"labelSelector: unable to parse":       measure("", "a=("),
		`only the totals of node "a"`:          failure(ask.GetDistancesWithin(t.Context(), &headroomv1.GetDistancesWithinRequest{Name: "a"})),
		"needs at least one":                   failure(ask.CountTopologyFits(t.Context(), &headroomv1.CountTopologyFitsRequest{Name: "net"})),
		`no topology "lan"; the fleet has few`: failure(ask.LintTopologies(t.Context(), &headroomv1.LintTopologiesRequest{Topology: "lan"})),
	} {
		if code := status.Code(err); !slices.Contains([]codes.Code{codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition}, code) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTopologyRoutes(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	const request = `{"pods": [{"containers": [{"limits": {"cpu": 8, "memory": "1Gi", "nvidia.com/gpu": 2}}]}]}`
	s.expect([]exchange{
		{"GET /v1/topologies", "", 200, `{"topologies":[{"name":"kubernetes"`},
		{"GET /v1/topologies/kubernetes?unit=sample-spine/sample-block-2&depth=node", "", 200, `"path":"sample-spine/sample-block-2/sample-cpu-1"`},
		{"GET /v1/topologies/%ff", "", 404, "no topology"},
		{"POST /v1/topologies/kubernetes/fits?depth=0", request, 200, `"count":4`},
		{"POST /v1/topologies/kubernetes/fits", `{"pod": []}`, 400, "pod: unknown field"},
		{"POST /v1/topologies/kubernetes/fits", "", 400, "empty"},
		{"GET /v1/topology-findings", "", 200, `"findings":[]`},
		{"GET /v1/distances?nodes=sample-gpu-1&nodes=sample-gpu-2", "", 200, `"level":"block"`},
		{"GET /v1/nodes/sample-gpu-1/distances?devices=gpu0&devices=gpu7", "", 200, "DEVICE_PATH_ACROSS_SOCKETS"},
		{"GET /v1/nodes/none/distances", "", 404, "no node"},
	}...)
}
