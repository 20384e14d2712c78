package sample

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Fleet returns a few partly used nodes, each labelled as a sample.
func Fleet() []*headroomv1.NodeSnapshot {
	gpu := Machine{Cores: 24, MemoryGiB: 256, GPUs: 4, GPUModel: "H100", GPUMemory: "80Gi"}
	cpu := Machine{NUMANodes: 4, Cores: 8, MemoryGiB: 64, TopologyPolicy: "restricted"}
	return []*headroomv1.NodeSnapshot{
		node("sample-gpu-1", "block-1", gpu,
			Pod{Namespace: "ml", Name: "train", CPUs: 32, MemoryGiB: 128, GPUs: 2},
			Pod{Namespace: "ml", Name: "tune", CPUs: 24, MemoryGiB: 96, GPUs: 3}),
		node("sample-gpu-2", "block-1", gpu, Pod{Namespace: "ml", Name: "serve", CPUs: 8, MemoryGiB: 32, GPUs: 1}),
		node("sample-cpu-1", "block-2", cpu,
			Pod{Namespace: "data", Name: "database", CPUs: 12, MemoryGiB: 48},
			Pod{Namespace: "data", Name: "cache", CPUs: 6, MemoryGiB: 32},
			Pod{Namespace: "edge", Name: "router", CPUs: 12, MemoryGiB: 8}),
	}
}

func node(name, block string, machine Machine, pods ...Pod) *headroomv1.NodeSnapshot {
	machine.Labels = map[string]string{
		model.SampleLabel:                      "true",
		"kubernetes.io/hostname":               name,
		"kubernetes.io/os":                     "linux",
		"network.topology.kubernetes.io/spine": "sample-spine",
		"network.topology.kubernetes.io/block": "sample-" + block,
	}
	s := machine.Snapshot(name)
	for _, pod := range pods {
		if !Start(s, pod) {
			panic(fmt.Sprintf("sample pod %s does not fit %s", pod.Name, name))
		}
	}
	return s
}
