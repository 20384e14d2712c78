package rules

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func withShare(name, fields string) scenario.PodBuilder {
	return scenario.Pod(name).With("gpu_share {" + fields + "}")
}

func fraction(part float64) scenario.PodBuilder {
	return withShare("p", fmt.Sprint("fraction: ", part))
}

func sharing(group, fields string) scenario.PodBuilder {
	return withShare("on-"+group, fields).Label("runai-gpu-group", group)
}

func reserving(group string) scenario.PodBuilder {
	return scenario.Pod("reserves-"+group).GPUs(1).Label("runai-gpu-group", group)
}

func TestGPUSharing(t *testing.T) {
	oneGPU := plainNode.GPUs(1)
	twoGPUs := plainNode.GPUs(2)
	// KAI counts 16,300 MiB of this GPU.
	labelled := oneGPU.Label("nvidia.com/gpu.memory", "16384")
	noRoom := NoRoomForGPUShare{Need: 1, Have: 0}
	checkRule(t, GPUSharing{}, map[string]ruleCase{
		"a node without a GPU": {node: plainNode, pod: fraction(0.5), want: NoGPUToShare{}},
		"a free GPU":           {node: oneGPU, pod: fraction(0.5), want: nil},
		"the GPU is taken whole": {
			node: oneGPU.Running(scenario.Pod("train").GPUs(1)),
			pod:  fraction(0.1),
			want: noRoom,
		},
		"the rest of a shared GPU": {
			node: oneGPU.Running(reserving("a"), sharing("a", "fraction: 0.71")),
			pod:  fraction(0.29),
			want: nil,
		},
		"more than the rest": {
			node: oneGPU.Running(reserving("a"), sharing("a", "fraction: 0.72")),
			pod:  fraction(0.29),
			want: noRoom,
		},
		"the rests of two GPUs do not add up": {
			node: twoGPUs.Running(reserving("a"), sharing("a", "fraction: 0.6"), reserving("b"), sharing("b", "fraction: 0.6")),
			pod:  fraction(0.5),
			want: noRoom,
		},
		"a running share counts without its reservation pod": {
			node: oneGPU.Running(sharing("a", "fraction: 0.6")),
			pod:  fraction(0.5),
			want: noRoom,
		},
		"a running share on two GPUs": {
			node: twoGPUs.Running(
				reserving("a"), reserving("b"),
				withShare("both", "fraction: 0.6 devices: 2").Label("runai-gpu-group/a", "a").Label("runai-gpu-group/b", "b"),
			),
			pod:  fraction(0.5),
			want: noRoom,
		},
		"a terminating share": {
			node: oneGPU.Running(reserving("a"), sharing("a", "fraction: 0.6").Terminating()),
			pod:  fraction(0.5),
			want: SharedGPUUseUnknown{},
		},
		"a reservation whose pods are not known": {
			node: oneGPU.Running(reserving("a")),
			pod:  fraction(0.5),
			want: SharedGPUUseUnknown{},
		},
		"each share needs a GPU of its own": {
			node: twoGPUs.Running(scenario.Pod("train").GPUs(1)),
			pod:  withShare("p", "fraction: 0.1 devices: 2"),
			want: NoRoomForGPUShare{Need: 2, Have: 1},
		},
		"the second half":   {node: oneGPU, assumed: []scenario.PodBuilder{fraction(0.5)}, pod: fraction(0.5), want: nil},
		"a third half":      {node: oneGPU, assumed: []scenario.PodBuilder{fraction(0.5), fraction(0.5)}, pod: fraction(0.5), want: noRoom},
		"after a whole one": {node: oneGPU, assumed: []scenario.PodBuilder{plainPod.GPUs(1)}, pod: fraction(0.5), want: noRoom},
		"memory beside a fraction": {
			node: labelled.Running(reserving("a"), sharing("a", "fraction: 0.5")),
			pod:  withShare("p", "memory_mib: 8150"),
			want: nil,
		},
		"too much memory beside a fraction": {
			node: labelled.Running(reserving("a"), sharing("a", "fraction: 0.5")),
			pod:  withShare("p", "memory_mib: 8151"),
			want: noRoom,
		},
		"more memory than a GPU has": {
			node: labelled,
			pod:  withShare("p", "memory_mib: 16384"),
			want: GPUMemoryTooSmall{NeedMiB: 16384, HaveMiB: 16300},
		},
		"memory without the label": {node: oneGPU, pod: withShare("p", "memory_mib: 2000"), want: GPUMemoryUnknown{}},
		"a whole GPU after a share": {
			node:    oneGPU,
			cluster: Cluster{SharesGPUs: true},
			assumed: []scenario.PodBuilder{fraction(0.1)},
			pod:     plainPod.GPUs(1),
			want:    GPUsAreShared{},
		},
		"a whole GPU beside two shares": {
			node:    twoGPUs,
			cluster: Cluster{SharesGPUs: true},
			assumed: []scenario.PodBuilder{fraction(0.5), fraction(0.5)},
			pod:     plainPod.GPUs(1),
			want:    nil,
		},
	})
}
