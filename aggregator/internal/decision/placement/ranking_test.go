package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const largeGPUs = `{apiVersion: headroom.dev/v1, kind: ResourceClass, metadata: {name: large},
  spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [4G]}]}]}}`

// nodeWithGPUs returns a node whose four GPUs have some amounts of memory.
func nodeWithGPUs(name string, memory [4]string) snapshot {
	s := node(name, "")
	for i, device := range s.GetDevices() {
		device.Attributes["memory"] = memory[i]
	}
	return s
}

// rankingOf returns the first pod's node, and then the alternatives.
func rankingOf(advice *headroomv1.Advice) []string {
	return nodesOf(slices.Concat(advice.GetPlacements(), advice.GetAlternatives())...)
}

func TestWhichNodesAreRankedAndInWhatOrder(t *testing.T) {
	machine := sample.Machine{Cores: 8, MemoryGiB: 32}

	byMemory := fleetOf(t,
		nodeWithGPUs("a", [4]string{"80G", "80G", "80G", "80G"}),
		nodeWithGPUs("b", [4]string{"16G", "16G", "16G", "16G"}),
		nodeWithGPUs("c", [4]string{"4G", "4G", "4G", "4G"}))
	define(byMemory, largeGPUs)

	far := node("far", "best-effort")
	far.Machine.NumaNodes[0].Distances[1] = 32
	far.Machine.NumaNodes[1].Distances[0] = 32

	apart := node("apart", "")
	for i, device := range apart.GetDevices() {
		device.Attributes["pcieRoot"] = fmt.Sprintf("pci0000:%02x", i)
	}

	small := node("small", "")
	small.Kubelet.Allocatable["cpu"] = "4"

	for name, c := range map[string]struct {
		fleet   *cache.Cache
		request string
		want    []string
	}{
		"a fresh node with only totals comes before a stale node, when both may fail": {
			fleet:   scenario.Fleet(scenario.Node("a").Stale(), scenario.Node("b")),
			request: pod(2, 0, `unmodelled_features: "sysctls"`),
			want:    []string{"b", "a"},
		},
		"a sure fit on totals comes before a doubtful fit on a modelled kubelet": {
			fleet: scenario.Fleet(
				scenario.Node("a").Exporter(machine).Taint(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
				scenario.Node("b")),
			request: pod(2, 0, `tolerations {operator: "Exists"}`),
			want:    []string{"b", "a"},
		},
		"a real node comes before a sample in the same state": {
			fleet:   scenario.Fleet(scenario.Node("a").Exporter(machine).Label(model.SampleLabel, "true"), scenario.Node("b").Exporter(machine)),
			request: pod(2, 0, ""),
			want:    []string{"b", "a"},
		},
		"the smallest GPU of the class comes first": {
			fleet:   byMemory,
			request: `pods {containers {name: "app" limits {key: "large" value: "1"}}}`,
			want:    []string{"b", "a"},
		},
		"least-numa prefers NUMA nodes that are close together": {
			fleet:   fleetOf(t, far, node("near", "best-effort")),
			request: pod(20, 0, "") + "options {strategy: STRATEGY_LEAST_NUMA}",
			want:    []string{"near", "far"},
		},
		"only one node has two GPUs under one PCIe root": {
			fleet:   fleetOf(t, apart, node("together", "")),
			request: pod(2, 2, "") + "options {alignment: ALIGNMENT_PCIE_ROOT}",
			want:    []string{"together"},
		},
		"free CPUs do not make up for a small allocatable": {
			fleet:   fleetOf(t, small, node("whole", "")),
			request: pod(6, 0, ""),
			want:    []string{"whole"},
		},
		"a stale node that is no candidate is left out": {
			fleet:   fleetOf(t, node("a", ""), node("stale", "")),
			request: pod(2, 0, "") + `options {candidates: "a"}`,
			want:    []string{"a"},
		},
		"a node that is not ready is left out": {
			fleet:   scenario.Fleet(scenario.Node("a").NotReady(), scenario.Node("b")),
			request: pod(2, 0, ""),
			want:    []string{"b"},
		},
		"a node must match both the labels and the fields of an affinity term": {
			fleet: scenario.Fleet(scenario.Node("a").Label("zone", "z"), scenario.Node("b").Label("zone", "z")),
			request: pod(2, 0, `node_affinity {match_expressions {key: "zone" operator: "In" values: "z"}
				match_fields {key: "metadata.name" operator: "In" values: "b"}}`),
			want: []string{"b"},
		},
		"a port that is taken on all addresses is taken on each address": {
			fleet:   scenario.Fleet(scenario.Node("a").Running(scenario.Pod("web").HostPort("", 80, "")), scenario.Node("b")),
			request: pod(2, 0, `containers {host_ports {port: 80 ip: "10.0.0.1"}}`),
			want:    []string{"b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, rankingOf(advise(t, c.fleet, c.request))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPackScoresTheShareOfEachRequestedResource(t *testing.T) {
	advice := advise(t, scenario.Fleet(scenario.Node("n")), pod(4, 0, ""))
	// The pod takes 4 of 16 CPUs and 1 of 64 GiB. Its slot among the node's 110 pods does not count.
	want := map[string]float64{"cpu": 25, "memory": 1.56}
	if diff := cmp.Diff(want, advice.GetPlacements()[0].GetScore().GetParts()); diff != "" {
		t.Error(diff)
	}
}

// eightAndSix has two empty nodes that are named for their CPUs.
func eightAndSix(t *testing.T) *cache.Cache {
	t.Helper()
	f := cache.New()
	for name, cpus := range map[string]int64{"eight": 8, "six": 6} {
		allocatable := amount.Map{amount.Pods: 110, amount.CPU: cpus * amount.PerCPU, amount.Memory: 64 << 30}
		if err := f.SetObject(name, &model.Object{Allocatable: allocatable}); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func TestQuestionsThatShareAShapeCacheKeepTheirOwnStrategy(t *testing.T) {
	f := eightAndSix(t)
	shapes := placement.NewShapeCache()
	for _, step := range []struct {
		strategy string
		// waitingCPUs is the size of the only pod that waits for a node. The new pod has 2 CPUs.
		waitingCPUs int
		want        string
	}{
		{strategy: "PACK", waitingCPUs: 6, want: "six"},
		{strategy: "SPREAD", waitingCPUs: 6, want: "eight"},
		// Least-fragmentation chooses the node after which the most pods like the waiting one still fit.
		{strategy: "LEAST_FRAGMENTATION", waitingCPUs: 6, want: "eight"},
		{strategy: "LEAST_FRAGMENTATION", waitingCPUs: 8, want: "six"},
	} {
		f.SetWaiting("default/waiting", scenario.Pod("waiting").CPUs(step.waitingCPUs).Bound())
		text := pod(2, 0, "") + "options {max_alternatives: 0 strategy: STRATEGY_" + step.strategy + "}"
		advice := answer(request(t, placement.Fleet{Snapshot: f.Snapshot(), Shapes: shapes}, text))
		if got := rankingOf(advice); !slices.Equal(got, []string{step.want}) {
			t.Errorf("%s beside a waiting pod of %d CPUs: got %v, want %s", step.strategy, step.waitingCPUs, got, step.want)
		}
	}
}
