package aggregator_test

import (
	"cmp"
	"fmt"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// countedNode is a node without an exporter. metadata and the two lists of resources are YAML.
func countedNode(metadata, capacity, allocatable string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: a, %s}, "+
		"status: {capacity: {%s}, allocatable: {cpu: 8, memory: 32Gi, pods: 110, %s}}}\n", metadata, capacity, allocatable)
}

func gpuPod(name, annotations, limits string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}}, "+
		"spec: {nodeName: a, containers: [{name: app, resources: {limits: {%s}}}]}}\n", name, annotations, limits)
}

func TestSlotsAreNotGPUs(t *testing.T) {
	const labels = `labels: {nvidia.com/gpu.count: "2", nvidia.com/gpu.replicas: "4"}`
	for name, c := range map[string]struct{ objects, resource, want string }{
		"time slicing": {
			objects: countedNode(labels, "", "nvidia.com/gpu: 8") + gpuPod("p", "", "nvidia.com/gpu: 1"),
			want:    "total: 2 shared: 1 free: 1 spare: 0.75 slots: 8 free_slots: 7",
		},
		"under the name for shared GPUs": {
			objects:  countedNode(labels, "", "nvidia.com/gpu.shared: 8"),
			resource: "nvidia.com/gpu.shared",
			want:     "total: 2 free: 2 slots: 8 free_slots: 8",
		},
		"on GKE": {
			objects: countedNode(`labels: {cloud.google.com/gke-max-shared-clients-per-gpu: "3"}`, "", "nvidia.com/gpu: 6"),
			want:    "total: 2 free: 2 slots: 6 free_slots: 6",
		},
		"one of two has failed": {
			objects: countedNode(labels, "nvidia.com/gpu: 8", "nvidia.com/gpu: 4"),
			want:    "total: 2 unhealthy: 1 free: 1 slots: 8 free_slots: 4",
		},
		"whole GPUs of which three have failed": {
			objects: countedNode("", "nvidia.com/gpu: 8", "nvidia.com/gpu: 5"),
			want:    "total: 8 unhealthy: 3 free: 5",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantCounts(t, fleetWith(t, c.objects), cmp.Or(c.resource, "nvidia.com/gpu"), c.want)
		})
	}
}

// wantCounts compares how many devices are in each state, and ignores what would be admitted.
func wantCounts(t *testing.T, a *aggregator.Aggregator, name, text string) {
	t.Helper()
	want := &headroomv1.Availability{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	class, err := a.Classes().GetClass(t.Context(), &headroomv1.GetClassRequest{Name: name})
	admitted := protocmp.IgnoreFields(want, "usable", "largest_on_node", "largest_on_numa_node")
	if diff := gocmp.Diff(want, class.GetAvailability(), protocmp.Transform(), admitted); err != nil || diff != "" {
		t.Errorf("%v %s", err, diff)
	}
}

func TestHAMiCountsMemoryAndCoresForEachCard(t *testing.T) {
	node := countedNode(`annotations: {hami.io/node-nvidia-register: "GPU-a,10,24000,100,A10,0,true:GPU-b,10,24000,100,A10,0,true:"}`, "", "nvidia.com/gpu: 20")
	on := func(card string, memory, cores int) string {
		assigned := fmt.Sprintf(`hami.io/vgpu-devices-allocated: "%s,NVIDIA,%d,%d:;"`, card, memory, cores)
		return gpuPod(fmt.Sprint("on-", memory), assigned, fmt.Sprintf("nvidia.com/gpu: 1, nvidia.com/gpumem: %d", memory))
	}
	a := fleetWith(t, node+on("GPU-a", 20000, 10)+on("GPU-b", 16000, 80))

	runScenarios(t, a, map[string]scenario{
		"the rest of one card":             {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 8000")), "FITS..."},
		"the rests do not add up":          {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 8001")), "NO_FIT..."},
		"memory alone asks for one card":   {placing(asking("nvidia.com/gpumem: 8001")), "NO_FIT..."},
		"the card with memory lacks cores": {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 5000, nvidia.com/gpucores: 30")), "NO_FIT..."},
		"a percentage":                     {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 33")), "FITS..."},
		"no memory means all of it":        {placing(asking("nvidia.com/gpu: 1")), "NO_FIT..."},
		"three slots need three cards":     {placing(asking("nvidia.com/gpu: 3, nvidia.com/gpumem: 100")), "NO_FIT..."},
		"replicas fill the cards":          {placing(times(3, asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 4000"))), "FITS..."},
		"one replica too many":             {placing(times(4, asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 4000"))), "NO_FIT..."},
	})
	wantCounts(t, a, "nvidia.com/gpu", "total: 2 shared: 2 spare: 1.8 slots: 20 free_slots: 18")

	unassigned := fleetWith(t, node+on("GPU-a", 20000, 10)+gpuPod("new", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 100"))
	runScenarios(t, unassigned, map[string]scenario{
		"beside a pod whose card is unknown": {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 24000")), "MAY_FAIL..."},
	})
}

func TestAnAmountMustBeOnOneCard(t *testing.T) {
	node := countedNode("", "", "aliyun.com/gpu-mem: 32, aliyun.com/gpu-count: 2")
	runScenarios(t, fleetWith(t, node+gpuPod("p", "", "aliyun.com/gpu-mem: 12")), map[string]scenario{
		"some card surely has it": {placing(asking("aliyun.com/gpu-mem: 10")), "FITS..."},
		"one card may have it":    {placing(asking("aliyun.com/gpu-mem: 11")), "MAY_FAIL..."},
	})
}

func TestAPodThatNeedsADeclaredFeature(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: app, restartPolicy: Never,
  restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}}`
	declaring := object("v1", "Node", "a", "status: {declaredFeatures: [RestartAllContainersOnContainerExits], allocatable: {cpu: 8, memory: 8Gi, pods: 9}}")
	runScenarios(t, fleetWith(t, declaring), map[string]scenario{"declared": {pod, "FITS..."}})
	runScenarios(t, fleetWith(t, nodeObject("a")), map[string]scenario{"not declared": {pod, "MAY_FAIL..."}})
}
