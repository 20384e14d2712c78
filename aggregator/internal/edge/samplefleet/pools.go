package samplefleet

import (
	_ "embed"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Definitions is the fleet's topology and classes, in YAML.
//
//go:embed definitions.yaml
var Definitions string

const (
	nodesPerRack  = 10
	racksPerBlock = 5
)

// pool is the nodes of one type, and what runs on them.
type pool struct {
	name    string
	racks   int
	machine sample.Machine
	jobs    []job
	// initialLoad is the share of the pool's GPUs that is requested at the start. A pool without GPUs counts its CPUs.
	initialLoad float64
	// weeklyGrowth is added to that share each week, and offPeakDrop is subtracted from it at weekends and partly at night.
	weeklyGrowth, offPeakDrop float64
}

type job struct {
	sample.Pod
	// initCPUs is the CPUs of the pod's init container, or 0 if the pod has none.
	initCPUs int
	// utilization is the share of its CPUs that the pod keeps busy.
	utilization float64
}

func pod(namespace, name string, cpus, memory, gpus int) sample.Pod {
	return sample.Pod{Namespace: namespace, Name: name, CPUs: cpus, MemoryGiB: memory, GPUs: gpus}
}

var pools = []pool{
	{
		name:    "h100",
		racks:   5,
		machine: sample.Machine{Cores: 24, MemoryGiB: 1024, GPUs: 4, GPUModel: "H100", GPUMemory: "80Gi"},
		jobs: []job{
			{Pod: pod("research", "pretrain", 40, 768, 4), utilization: 0.8},
			{Pod: pod("research", "finetune", 22, 256, 2), utilization: 0.6},
			{Pod: pod("vision", "segment", 18, 192, 1), utilization: 0.7},
		},
		initialLoad:  0.58,
		weeklyGrowth: 0.035,
		offPeakDrop:  0.06,
	},
	{
		name:    "a100",
		racks:   4,
		machine: sample.Machine{Cores: 16, MemoryGiB: 512, GPUs: 4, GPUModel: "A100", GPUMemory: "40Gi"},
		jobs: []job{
			{Pod: pod("speech", "train", 28, 384, 4), utilization: 0.75},
			{Pod: pod("vision", "detect", 12, 128, 2), utilization: 0.6},
			{Pod: pod("notebooks", "lab", 8, 64, 1), utilization: 0.1},
		},
		initialLoad:  0.66,
		weeklyGrowth: 0.004,
		offPeakDrop:  0.12,
	},
	{
		name:    "l4",
		racks:   3,
		machine: sample.Machine{Cores: 12, MemoryGiB: 128, GPUs: 2, GPUModel: "L4", GPUMemory: "24Gi"},
		jobs: []job{
			{Pod: pod("serving", "rank", 8, 32, 1), utilization: 0.55},
			{Pod: pod("serving", "embed", 10, 48, 1), utilization: 0.5},
		},
		initialLoad:  0.62,
		weeklyGrowth: 0.012,
		offPeakDrop:  0.18,
	},
	{
		name:    "cpu",
		racks:   6,
		machine: sample.Machine{Cores: 24, MemoryGiB: 192},
		jobs: []job{
			{Pod: pod("batch", "etl", 28, 96, 0), utilization: 0.85},
			{Pod: pod("network", "router", 16, 16, 0), utilization: 0.35},
			{Pod: pod("batch", "build", 12, 48, 0), initCPUs: 20, utilization: 0.7},
		},
		initialLoad:  0.6,
		weeklyGrowth: 0.005,
		offPeakDrop:  0.1,
	},
	{
		name:    "mem",
		racks:   2,
		machine: sample.Machine{NUMANodes: 4, Cores: 8, MemoryGiB: 384, TopologyPolicy: "restricted"},
		jobs: []job{
			{Pod: pod("data", "postgres", 12, 320, 0), utilization: 0.4},
			{Pod: pod("data", "cache", 6, 192, 0), utilization: 0.2},
		},
		initialLoad: 0.5,
	},
}

func (j job) spec(name string) *headroomv1.PodSpec {
	spec := j.Spec()
	spec.Name = name
	if j.initCPUs > 0 {
		limits := map[string]string{"cpu": fmt.Sprint(j.initCPUs), "memory": "1Gi"}
		spec.InitContainers = []*headroomv1.ContainerSpec{{Name: "fetch", Limits: limits}}
	}
	return spec
}

// newNode returns an empty node. number is the node's index in the pool, and rack is the rack's index in the fleet.
func (p *pool) newNode(number, rack int) *headroomv1.NodeSnapshot {
	machine := p.machine
	name := fmt.Sprintf("sample-%s-%02d", p.name, number+1)
	machine.Labels = map[string]string{
		model.SampleLabel:                  "true",
		"kubernetes.io/hostname":           name,
		"kubernetes.io/os":                 "linux",
		"node.kubernetes.io/instance-type": p.name,
		"sample.headroom.dev/block":        fmt.Sprint("block-", rack/racksPerBlock+1),
		"sample.headroom.dev/rack":         fmt.Sprintf("rack-%02d", rack+1),
	}
	s := machine.Snapshot(name)
	for _, source := range []string{"cgroups", "cpu_manager", "device_manager", "kubelet_config", "memory_manager", "pci", "sysfs"} {
		s.Sources = append(s.Sources, &headroomv1.Source{Name: source, State: headroomv1.SourceState_SOURCE_STATE_OK})
	}
	return s
}

// allocatable returns what one node of the pool has for pods.
func (p *pool) allocatable() sample.Pod {
	numa := max(2, p.machine.NUMANodes)
	return sample.Pod{
		CPUs:      2*numa*p.machine.Cores - 2,
		MemoryGiB: numa*p.machine.MemoryGiB - 1,
		GPUs:      numa * p.machine.GPUs,
	}
}
