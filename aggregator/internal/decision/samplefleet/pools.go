package samplefleet

import (
	_ "embed"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Definitions is the fleet's topology and classes, in YAML.
//
//go:embed definitions.yaml
var Definitions string

const nodesPerRack, racksPerBlock = 10, 5

// pool is the nodes of one type, and what runs on them.
type pool struct {
	name    string
	racks   int
	machine sample.Machine
	jobs    []job
	// busy is the share of its GPUs, or else its CPUs, that is asked for at the start. growth is added each
	// week, and swing is what nights and weekends take off.
	busy, growth, swing float64
}

type job struct {
	sample.Pod
	// initCPUs is what an init container has, and use the share of its CPUs that the pod keeps busy.
	initCPUs int
	use      float64
}

func pod(namespace, name string, cpus, memory, gpus int) sample.Pod {
	return sample.Pod{Namespace: namespace, Name: name, CPUs: cpus, MemoryGiB: memory, GPUs: gpus}
}

var pools = []pool{
	{"h100", 5, sample.Machine{Cores: 24, MemoryGiB: 1024, GPUs: 4, GPUModel: "H100", GPUMemory: "80Gi"}, []job{
		{pod("research", "pretrain", 40, 768, 4), 0, 0.8}, {pod("research", "finetune", 22, 256, 2), 0, 0.6}, {pod("vision", "segment", 18, 192, 1), 0, 0.7},
	}, 0.58, 0.035, 0.06},
	{"a100", 4, sample.Machine{Cores: 16, MemoryGiB: 512, GPUs: 4, GPUModel: "A100", GPUMemory: "40Gi"}, []job{
		{pod("speech", "train", 28, 384, 4), 0, 0.75}, {pod("vision", "detect", 12, 128, 2), 0, 0.6}, {pod("notebooks", "lab", 8, 64, 1), 0, 0.1},
	}, 0.66, 0.004, 0.12},
	{"l4", 3, sample.Machine{Cores: 12, MemoryGiB: 128, GPUs: 2, GPUModel: "L4", GPUMemory: "24Gi"}, []job{
		{pod("serving", "rank", 8, 32, 1), 0, 0.55}, {pod("serving", "embed", 10, 48, 1), 0, 0.5},
	}, 0.62, 0.012, 0.18},
	{"cpu", 6, sample.Machine{Cores: 24, MemoryGiB: 192}, []job{
		{pod("batch", "etl", 28, 96, 0), 0, 0.85}, {pod("network", "router", 16, 16, 0), 0, 0.35}, {pod("batch", "build", 12, 48, 0), 20, 0.7},
	}, 0.6, 0.005, 0.1},
	{"mem", 2, sample.Machine{NUMANodes: 4, Cores: 8, MemoryGiB: 384, TopologyPolicy: "restricted"}, []job{
		{pod("data", "postgres", 12, 320, 0), 0, 0.4}, {pod("data", "cache", 6, 192, 0), 0, 0.2},
	}, 0.5, 0, 0},
}

func (j job) spec(name string) *headroomv1.PodSpec {
	spec := j.Spec()
	spec.Name = name
	if j.initCPUs > 0 {
		spec.InitContainers = []*headroomv1.ContainerSpec{{Name: "fetch", Limits: map[string]string{"cpu": fmt.Sprint(j.initCPUs), "memory": "1Gi"}}}
	}
	return spec
}

// newNode takes its number within the pool, and its rack's within the fleet.
func (p *pool) newNode(number, rack int) *headroomv1.NodeSnapshot {
	machine := p.machine
	name := fmt.Sprintf("sample-%s-%02d", p.name, number+1)
	machine.Labels = map[string]string{
		model.SampleLabel: "true", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "node.kubernetes.io/instance-type": p.name,
		"sample.headroom.dev/block": fmt.Sprint("block-", rack/racksPerBlock+1), "sample.headroom.dev/rack": fmt.Sprintf("rack-%02d", rack+1),
	}
	s := machine.Snapshot(name)
	for _, source := range []string{"cgroups", "cpu_manager", "device_manager", "kubelet_config", "memory_manager", "pci", "sysfs"} {
		s.Sources = append(s.Sources, &headroomv1.Source{Name: source, State: headroomv1.SourceState_SOURCE_STATE_OK})
	}
	return s
}
