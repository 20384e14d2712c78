package placement_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// BenchmarkRefusal has the search for the largest smaller request, and for the gate that refuses.
func BenchmarkRefusal(b *testing.B) {
	var nodes []scenario.NodeBuilder
	for i := range 5000 {
		nodes = append(nodes, scenario.Node(fmt.Sprint("n", i)).Exporter(sample.Machine{Cores: 16, MemoryGiB: 256, GPUs: 4}))
	}
	fleet := placement.Fleet{Snapshot: scenario.Fleet(nodes...).Snapshot(), Shapes: placement.NewShapeCache()}
	for name, cpus := range map[string]int{"by the kubelet": 40, "by the scheduler": 100} {
		query := placement.QueryFor(scenario.Pod("p").CPUs(cpus).Spec())
		query.LargestMiss = true
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r := must(placement.NewRequest(fleet, query))
				if must(placement.RefusingGate(b.Context(), r, must(placement.Advise(b.Context(), r)))) == 0 {
					b.Fatal("no gate refuses the pod")
				}
			}
		})
	}
}

func BenchmarkAdvise(b *testing.B) {
	var nodes []scenario.NodeBuilder
	for i := range 5000 {
		node := scenario.Node(fmt.Sprint("n", i)).
			Exporter(sample.Machine{Cores: 16, MemoryGiB: 256, GPUs: 4}).
			Label("zone", fmt.Sprint(i%2)).
			Label("rack", fmt.Sprint(i/20)).
			Taint(sample.GPU, corev1.TaintEffectNoSchedule)
		nodes = append(nodes, node.Label("block", fmt.Sprint(i/500)))
	}
	nodeCache := scenario.Fleet(nodes...)
	defineFabric(nodeCache)
	fleet := placement.Fleet{Snapshot: nodeCache.Snapshot(), Shapes: placement.NewShapeCache()}
	pod := scenario.Pod("p").CPUs(8).GPUs(1).With(`tolerations {operator: "Exists"}`)
	gang := &workload.Gang{Workers: pod.With(`count: 16`).Spec(), RequiredLevel: "rack"}
	for name, query := range map[string]placement.Query{
		"one pod":           placement.QueryFor(pod.Spec()),
		"a node selector":   placement.QueryFor(pod.With(`node_selector {key: "zone" value: "1"}`).Spec()),
		"16 pods in a rack": {Workload: workload.Workload{Gangs: []*workload.Gang{gang}}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				advice := must(placement.Advise(b.Context(), must(placement.NewRequest(fleet, query))))
				if advice.Verdict != reason.Fits {
					b.Fatal(advice)
				}
			}
		})
	}
}
