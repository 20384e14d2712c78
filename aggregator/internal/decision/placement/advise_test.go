package placement_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestRanking(t *testing.T) {
	split := []sample.Pod{resident("a", 12, 0), resident("b", 12, 0)}
	f := fleetOf(t, node("empty", ""), node("busy", "", resident("a", 8, 0)), node("scattered", "best-effort", split...), node("stale", ""))
	if err := f.SetObject("bare", &model.Object{Allocatable: amount.Map{"pods": 9, "cpu": 6000, "memory": 1 << 30}}); err != nil {
		t.Fatal(err)
	}
	for strategy, want := range map[string][]string{
		"STRATEGY_UNSPECIFIED": {"busy", "empty", "scattered", "bare", "stale"},
		"STRATEGY_SPREAD":      {"empty", "busy", "scattered", "bare", "stale"},
	} {
		advice := advise(t, f, pod(6, 0, "")+"options {strategy: "+strategy+"}")
		ranked := slices.Concat(advice.GetPlacements(), advice.GetAlternatives())
		if diff := cmp.Diff(want, nodesOf(ranked...)); diff != "" {
			t.Fatalf("%s: %s", strategy, diff)
		}
		scattered := ranked[2]
		bare := ranked[3]
		stale := ranked[4]
		if scattered.GetScore().GetAlignment() != 50 || scattered.GetContainers()[0].GetNumaDistance() != 21 {
			t.Errorf("%s: got %v, want half the alignment score and the remote distance", strategy, scattered)
		}
		if bare.GetBasis() != headroomv1.Basis_BASIS_TOTALS || bare.GetVerdict() != fits {
			t.Errorf("got %v, want a fit on totals", bare)
		}
		if stale.GetVerdict() != mayFail || stale.GetDoubts()[0].GetCause() != headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT {
			t.Errorf("got %v, want a stale report", stale)
		}
	}
}

func TestLeastNUMAPrefersOneNUMANodeToAFullerNode(t *testing.T) {
	// Each container fits on one NUMA node of either node, but only the empty node has one NUMA node for both.
	f := fleetOf(t, node("busy", "", resident("a", 6, 0), resident("b", 10, 0)), node("empty", ""))
	twoContainers := pod(6, 0, `containers {name: "second" limits {key: "cpu" value: "6"} limits {key: "memory" value: "1Gi"}}`)
	for strategy, want := range map[string]string{"STRATEGY_PACK": "busy", "STRATEGY_LEAST_NUMA": "empty"} {
		advice := advise(t, f, twoContainers+"options {strategy: "+strategy+"}")
		if got := nodesOf(advice.GetPlacements()...); !slices.Equal(got, []string{want}) || len(advice.GetAlternatives()) != 1 {
			t.Errorf("%s: got %v, want %s and one alternative", strategy, advice, want)
		}
	}
}

func TestSchedulerRules(t *testing.T) {
	taint := func(effect string) func(snapshot) {
		return func(s snapshot) { s.Scheduling.Taints = []*headroomv1.Taint{{Key: "k", Value: "v", Effect: effect}} }
	}
	port := func(s snapshot) { s.Pods[0].HostPorts = []*headroomv1.HostPort{{Port: 80, Ip: "10.0.0.1"}} }
	listens := func(fields string) string { return "containers {host_ports {port: 80 " + fields + "}}" }
	cordon := func(s snapshot) { s.Scheduling.Cordoned = true }
	for name, c := range map[string]struct {
		change       func(snapshot)
		fields, want string
	}{
		"cordoned":             {cordon, "", "CORDONED"},
		"cordoned, but named":  {cordon, `node_name: "n"`, "FITS"},
		"not ready":            {func(s snapshot) { s.Scheduling.NotReady = true }, "", "NOT_READY"},
		"tainted":              {taint("NoSchedule"), "", "TAINT"},
		"tolerated":            {taint("NoSchedule"), `tolerations {key: "k" value: "v"}`, "FITS"},
		"tolerated otherwise":  {taint("NoSchedule"), `tolerations {key: "k" value: "w"}`, "TAINT"},
		"softly tainted":       {taint("PreferNoSchedule"), "", "FITS"},
		"evicting, and named":  {taint("NoExecute"), `node_name: "n"`, "TAINT"},
		"another node's name":  {nil, `node_name: "m"`, "NODE_SELECTOR"},
		"selected":             {nil, `node_selector {key: "rack" value: "n"}`, "FITS"},
		"not selected":         {nil, `node_selector {key: "rack" value: "m"}`, "NODE_SELECTOR"},
		"affinity":             {nil, `node_affinity {match_expressions {key: "rack" operator: "NotIn" values: "n"}}`, "NODE_SELECTOR"},
		"labels unknown":       {func(s snapshot) { s.Scheduling = nil }, `node_selector {key: "zone" value: "z"}`, "MAY_FAIL"},
		"port taken":           {port, listens(""), "HOST_PORT"},
		"port on another ip":   {port, listens(`ip: "10.0.0.2"`), "FITS"},
		"port of another kind": {port, listens(`protocol: "UDP"`), "FITS"},
		"port, twice":          {nil, listens("") + " count: 2", "HOST_PORT"},
		"under pressure": {
			func(s snapshot) {
				s.Scheduling.Taints = []*headroomv1.Taint{{Key: "node.kubernetes.io/disk-pressure", Effect: "NoSchedule"}}
			},
			`tolerations {operator: "Exists"}`, "MAY_FAIL",
		},
		"an unsafe sysctl": {nil, `unmodelled_features: "sysctls"`, "MAY_FAIL"},
		"no slot":          {func(s snapshot) { s.Kubelet.Allocatable["pods"] = "1" }, "", "NODE_TOTALS"},
	} {
		t.Run(name, func(t *testing.T) {
			s := node("n", "", resident("a", 2, 0))
			if c.change != nil {
				c.change(s)
			}
			advice := advise(t, fleetOf(t, s), pod(2, 0, c.fields))
			got := advice.GetVerdict().String()
			if advice.GetVerdict() == noFit {
				got = advice.GetRejections()[0].GetCause().String()
			}
			if !strings.HasSuffix(got, "_"+c.want) {
				t.Errorf("got %v, want %s", advice, c.want)
			}
		})
	}
}

func TestRefusalGivesCausesAndTheNearestMiss(t *testing.T) {
	f := fleetOf(t,
		node("a", "", resident("x", 8, 0), resident("y", 8, 0)),
		node("b", "", resident("small", 2, 0), resident("large", 14, 0)))
	want := &headroomv1.Advice{}
	if err := prototext.Unmarshal([]byte(`verdict: VERDICT_NO_FIT unplaced: 1
		rejections {cause: REJECTION_CAUSE_NUMA_FRAGMENTED kubelet_reason: "TopologyAffinityError" resource: "cpu" node_count: 2
			message: "needs 14 CPUs on one NUMA node; the best has 12" needed: "14" available: "12" nodes: ["b", "a"]}
		rejections {cause: REJECTION_CAUSE_UNKNOWN_NODE node_count: 1 message: "the fleet has no node of this name" nodes: "c"}
		nearest_miss {node: "b" smaller {container: "app" resource: "cpu" asked: "14" fits: "12"} pods_to_free: "ns/small"
			message: "needs 14 CPUs on one NUMA node; b has 12. It would fit with cpu at 12, not 14, in container app, or without ns/small"}`), want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, advise(t, f, pod(14, 0, "")+`options {candidates: ["c", "b", "a", "b"]}`), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestSeveralPods(t *testing.T) {
	f := fleetOf(t, node("a", ""), node("b", ""))
	for name, c := range map[string]struct {
		text    string
		verdict headroomv1.Verdict
		nodes   []string
	}{
		"packed":             {pod(12, 0, "count: 3"), fits, []string{"a", "a", "b"}},
		"spread":             {pod(2, 0, "count: 3") + "options {strategy: STRATEGY_SPREAD}", fits, []string{"a", "b", "a"}},
		"one too many":       {pod(12, 0, "count: 5"), noFit, []string{"a", "a", "b", "b"}},
		"on every node":      {pod(2, 0, "every_node: true"), fits, []string{"a", "b"}},
		"on selected nodes":  {pod(2, 0, `every_node: true node_selector {key: "rack" value: "b"}`), fits, []string{"b"}},
		"never, after a fit": {pod(2, 0, "") + pod(18, 0, ""), noFit, []string{"a"}},
		"another order does": {pod(12, 0, "count: 2") + pod(12, 0, `node_name: "a"`), fits, []string{"a", "b", "a"}},
	} {
		advice := advise(t, f, c.text)
		if got := nodesOf(advice.GetPlacements()...); advice.GetVerdict() != c.verdict || !slices.Equal(got, c.nodes) {
			t.Errorf("%s: got %v on %v, want %v on %v", name, advice.GetVerdict(), got, c.verdict, c.nodes)
		}
	}
}

func TestStaleNodeIsRefusedOnlyForWhatCannotHaveChanged(t *testing.T) {
	f := fleetOf(t, node("stale", "", resident("a", 14, 0), resident("b", 16, 0)))
	for text, want := range map[string]headroomv1.Verdict{
		pod(4, 0, ""): mayFail, pod(31, 0, ""): noFit, pod(12, 0, "count: 2"): mayFail, pod(12, 0, "count: 3"): noFit,
	} {
		if got := advise(t, f, text); got.GetVerdict() != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestNodeThatTheWatchedClusterLacksIsRefused(t *testing.T) {
	f := fleetOf(t, node("n", ""))
	advice := answer(request(t, placement.Fleet{Snapshot: f.Snapshot(), Watching: true}, pod(2, 0, "")))
	if advice.Verdict != noFit {
		t.Errorf("got %v", advice)
	}
}

func TestOrderOfUnlikePodsIsNotTakenForGranted(t *testing.T) {
	f := fleetOf(t, node("n", ""))
	small := pod(4, 0, "count: 2")
	large := pod(10, 0, "count: 2")
	if got := advise(t, f, small+large); got.GetVerdict() != fits || !strings.Contains(fmt.Sprint(got.GetWarnings()), "in another order") {
		t.Errorf("small first: got %v", got)
	}
	if got := advise(t, f, large+small); got.GetVerdict() != fits || !strings.Contains(fmt.Sprint(got.GetWarnings()), "in another order") {
		t.Errorf("large first: got %v", got)
	}
	if got := advise(t, f, pod(10, 0, "count: 9")).GetNearestMiss().GetMessage(); !strings.Contains(got, "One more pod would fit") {
		t.Errorf("the nearest miss promises too much: %s", got)
	}
}

func TestPodBelowItsContainersIsRefused(t *testing.T) {
	pod := scenario.Pod("p").CPUs(4).With(`requests {key: "cpu" value: "1"}`)
	_, err := placement.NewRequest(placement.Fleet{Snapshot: fleetOf(t).Snapshot()}, placement.QueryFor(pod.Spec()))
	if err == nil || !strings.Contains(err.Error(), "cpu, 1, is below the 4") {
		t.Errorf("got %v", err)
	}
}

func TestExplanationAndWarnings(t *testing.T) {
	advice := advise(t, fleetOf(t, node("n", "", resident("a", 8, 0))), pod(8, 2, `name: "p" unevaluated_rules: "pod affinity"`)+`options {explain: "n"}`)
	steps := strings.Join(advice.GetExplanation(), "\n")
	for _, want := range []string{"needs 8 CPUs, ideally on one NUMA node. Free by NUMA node: 0 has 6, 1 has 16", "chooses NUMA node 1", "gets CPUs 8-11,24-27", "p on n: FITS"} {
		if !strings.Contains(steps, want) {
			t.Errorf("the explanation lacks %q:\n%s", want, steps)
		}
	}
	if diff := cmp.Diff([]string{"p: not evaluated: pod affinity"}, advice.GetWarnings()); diff != "" {
		t.Error(diff)
	}
}

func TestAdviceStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	leave()
	nodes := fleetOf(t, node("n", ""))
	r := request(t, placement.Fleet{Snapshot: nodes.Snapshot()}, pod(1, 0, ""))
	_, adviseErr := placement.Advise(ctx, r)
	_, fitsErr := placement.CountFits(ctx, r)
	if !errors.Is(adviseErr, context.Canceled) || !errors.Is(fitsErr, context.Canceled) {
		t.Errorf("got %v and %v", adviseErr, fitsErr)
	}
}

func drawPod(t *rapid.T, name string) sample.Pod {
	return resident(name, rapid.IntRange(1, 18).Draw(t, "cpus"), rapid.IntRange(0, 2).Draw(t, "gpus"))
}

func drawNodes(t *rapid.T) (nodes []snapshot) {
	for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
		s := node(fmt.Sprint("n", i), rapid.SampledFrom([]string{"none", "best-effort", "restricted", "single-numa-node"}).Draw(t, "policy"))
		for j := range rapid.IntRange(0, 4).Draw(t, "pods") {
			sample.Start(s, drawPod(t, fmt.Sprint("p", j)))
		}
		nodes = append(nodes, s)
	}
	return nodes
}

func TestCountIsHowManyStartOneAfterAnother(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes := drawNodes(t)
		p := drawPod(t, "new")
		f := fleetOf(t, nodes...)
		counted := must(placement.CountFits(context.Background(), request(t, placement.Fleet{Snapshot: f.Snapshot()}, pod(p.CPUs, p.GPUs, "")))).Pods[0]
		started := 0
		for _, s := range nodes {
			for sample.Start(s, p) {
				started++
			}
		}
		if started < counted.Sure || started > counted.Possible {
			t.Fatalf("%d started, but the count was %v", started, counted)
		}
		if advice := advise(t, f, pod(p.CPUs, p.GPUs, fmt.Sprint("count: ", counted.Possible+1))); advice.GetVerdict() != noFit {
			t.Fatalf("one more than %v got %v", counted, advice)
		}
	})
}

func TestAnswerIgnoresTheOrderOfArrivalAndItsNearestMissFits(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes := drawNodes(t)
		p := drawPod(t, "new")
		f := fleetOf(t, nodes...)
		advice := advise(t, f, pod(p.CPUs, p.GPUs, ""))
		if other := advise(t, fleetOf(t, rapid.Permutation(nodes).Draw(t, "order")...), pod(p.CPUs, p.GPUs, "")); !proto.Equal(advice, other) {
			t.Fatalf("%v, but in another order %v", advice, other)
		}
		if miss := advice.GetNearestMiss(); len(miss.GetSmaller()) > 0 {
			spec := p.Spec()
			for _, cut := range miss.GetSmaller() {
				spec.Containers[0].Limits[cut.GetResource()] = cut.GetFits()
			}
			if got := advise(t, f, fmt.Sprintf("pods {%s} options {candidates: %q}", prototext.Format(spec), miss.GetNode())); got.GetVerdict() != fits {
				t.Fatalf("cut as %v says, the pod got %v", miss, got)
			}
		}
	})
}

func TestSharedDecisionsEqualThoseOfEachNode(t *testing.T) {
	selector := must(class.NewSelector("", []class.SelectorTerm{{{Key: "memory", Operator: "Gt", Values: []string{"4G"}}}}, nil))
	seeded.Check(t, func(t *rapid.T) {
		var nodes []snapshot
		for _, s := range drawNodes(t) {
			for range 4 {
				twin := proto.CloneOf(s)
				twin.Name = fmt.Sprint("n", len(nodes))
				twin.Kubelet.Allocatable["cpu"] = rapid.SampledFrom([]string{"30", "30", "20", "9"}).Draw(t, "allocatable")
				twin.Scheduling.Cordoned = rapid.IntRange(0, 7).Draw(t, "cordoned") == 7
				for _, d := range twin.GetDevices() {
					d.Attributes["memory"] = rapid.SampledFrom([]string{"8G", "8G", "8G", "4G"}).Draw(t, "memory")
				}
				nodes = append(nodes, twin)
			}
		}
		f := fleetOf(t, nodes...)
		p := drawPod(t, "new")
		f.Define(&model.Definition{Ref: model.Ref{Name: "large"}, Manifest: []byte("{}"), Class: &class.Class{Kind: class.ResourceClass, Name: "large", Selector: selector}})
		text := pod(p.CPUs, p.GPUs, fmt.Sprint("count: ", rapid.IntRange(1, 6).Draw(t, "count")))
		if rapid.Bool().Draw(t, "by class") {
			text = strings.ReplaceAll(text, sample.GPU, "large")
		}
		text += "options {" + rapid.SampledFrom([]string{"", "max_alternatives: 0", "strategy: STRATEGY_SPREAD", "strategy: STRATEGY_LEAST_FRAGMENTATION", "alignment: ALIGNMENT_SINGLE_NUMA"}).Draw(t, "options") + "}"
		slow := request(t, placement.Fleet{Snapshot: f.Snapshot()}, text)
		slow.AskEveryNode()
		if diff := cmp.Diff(answer(slow), advise(t, f, text), protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestNearestMissPrefersANodeThatTheRequestHasNotFilled(t *testing.T) {
	nodes := []scenario.NodeBuilder{scenario.Node("z").Running(scenario.Pod("old").CPUs(16))}
	for i := range 5 {
		nodes = append(nodes, scenario.Node(fmt.Sprint("a", i)))
	}
	miss := advise(t, scenario.Fleet(nodes...), pod(16, 0, "count: 6")).GetNearestMiss()
	if !slices.Equal(miss.GetPodsToFree(), []string{"default/old"}) {
		t.Errorf("got %v", miss)
	}
}
