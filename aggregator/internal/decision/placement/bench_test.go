package placement

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/decision/scenario"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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
	fleet := Fleet{Snapshot: nodeCache.Snapshot(), Shapes: NewShapeCache()}
	pod := scenario.Pod("p").CPUs(8).GPUs(1).With(`tolerations {operator: "Exists"}`)
	for name, message := range map[string]*headroomv1.PlacementRequest{
		"one pod":           {Pods: []*headroomv1.PodSpec{pod.Spec()}},
		"a node selector":   {Pods: []*headroomv1.PodSpec{pod.With(`node_selector {key: "zone" value: "1"}`).Spec()}},
		"16 pods in a rack": {Gangs: []*headroomv1.Gang{{Workers: pod.With(`count: 16`).Spec(), RequiredLevel: "rack"}}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				advice := must(Advise(b.Context(), must(NewRequest(fleet, message))))
				if advice.GetVerdict() != fits {
					b.Fatal(advice)
				}
			}
		})
	}
}
