package aggregator_test

import (
	"cmp"
	"fmt"
	"strings"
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

var (
	hamiNode = countedNode(`annotations: {hami.io/node-nvidia-register: "GPU-a,10,24000,100,A10,0,true:GPU-b,10,24000,100,A10,0,true:"}`,
		"", "nvidia.com/gpu: 20")
	volcanoNode = countedNode(`annotations: {volcano.sh/node-vgpu-register: "GPU-a,10,24000,A10,true:GPU-b,10,24000,A10,true:"}`,
		"", "volcano.sh/vgpu-number: 20, volcano.sh/vgpu-memory: 48000, volcano.sh/vgpu-cores: 200")
	gpushareNode = countedNode("", "", "aliyun.com/gpu-mem: 32, aliyun.com/gpu-count: 2")
)

// hamiPod is a pod that HAMi has given part of a GPU.
func hamiPod(gpu string, memory, cores int) string {
	assigned := fmt.Sprintf(`hami.io/vgpu-devices-allocated: "%s,NVIDIA,%d,%d:;"`, gpu, memory, cores)
	return gpuPod(fmt.Sprint("on-", memory), assigned, fmt.Sprintf("nvidia.com/gpu: 1, nvidia.com/gpumem: %d", memory))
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
		"beside GPUs that are split by MIG": {
			objects: countedNode(`labels: {nvidia.com/gpu.count: "8", nvidia.com/gpu.replicas: "4"}`, "", "nvidia.com/gpu: 16, nvidia.com/mig-1g.10gb: 28"),
			want:    "total: 4 free: 4 slots: 16 free_slots: 16",
		},
		"HAMi's annotation is unreadable": {
			objects: countedNode(`labels: {nvidia.com/gpu.count: "2"}, annotations: {hami.io/node-nvidia-register: x}`, "", "nvidia.com/gpu: 20"),
			want:    "total: 2 free: 2 slots: 20 free_slots: 20",
		},
		"and no label counts the GPUs": {
			objects: countedNode(`annotations: {hami.io/node-nvidia-register: x}`, "", "nvidia.com/gpu: 20"),
			want:    "total: 1 unknown: 1 slots: 20",
		},
		"HAMi's GPUs are full": {
			objects: hamiNode + hamiPod("GPU-a", 24000, 0) + hamiPod("GPU-b", 240, 100),
			want:    "total: 2 shared: 2 slots: 20",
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
	a := fleetWith(t, hamiNode+hamiPod("GPU-a", 20000, 10)+hamiPod("GPU-b", 16000, 80))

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
	wantCounts(t, a, "nvidia.com/gpu", "total: 2 shared: 2 spare: 0.367 slots: 20 free_slots: 18")

	unassigned := fleetWith(t, hamiNode+hamiPod("GPU-a", 20000, 10)+gpuPod("new", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 100"))
	runScenarios(t, unassigned, map[string]scenario{
		"beside a pod whose card is unknown": {placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 24000")), "MAY_FAIL..."},
	})
}

func TestAnAmountMustBeOnOneCard(t *testing.T) {
	runScenarios(t, fleetWith(t, gpushareNode+gpuPod("p", "", "aliyun.com/gpu-mem: 12")), map[string]scenario{
		"some card surely has it": {placing(asking("aliyun.com/gpu-mem: 10")), "FITS..."},
		"by class":                {placing(asking("class.headroom.dev/aliyun.com/gpu-mem: 11")), "MAY_FAIL..."},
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

func TestAClassFollowsTheRulesForSharedGPUs(t *testing.T) {
	const gpus = "class.headroom.dev/nvidia.com/gpu: "
	runScenarios(t, fleetWith(t, hamiNode+hamiPod("GPU-a", 10000, 0)), map[string]scenario{
		"the unused GPU":       {placing(asking(gpus + "1")), "FITS..."},
		"two whole GPUs":       {placing(asking(gpus + "2")), "NO_FIT..."},
		"two replicas":         {placing(times(2, asking(gpus+"1"))), "NO_FIT..."},
		"three halves":         {placing(times(3, asking(gpus+"0.5"))), "FITS..."},
		"four halves":          {placing(times(4, asking(gpus+"0.5"))), "NO_FIT..."},
		"a class, with memory": {placing(asking(gpus + "2, nvidia.com/gpumem: 14000")), "FITS..."},
	})
	runScenarios(t, fleetWith(t, volcanoNode), map[string]scenario{
		"all of Volcano's GPUs":    {placing(asking("class.headroom.dev/volcano.sh/vgpu-number: 2")), "FITS..."},
		"more than Volcano's GPUs": {placing(asking("class.headroom.dev/volcano.sh/vgpu-number: 3")), "NO_FIT..."},
		"half of one":              {placing(asking("class.headroom.dev/volcano.sh/vgpu-number: 0.5")), "FITS..."},
	})

	advice := adviseOn(t, fleetWith(t, hamiNode), placing(asking(gpus+"0.5")))
	want := map[string]string{"nvidia.com/gpu": "1", "nvidia.com/gpumem-percentage": "50", "nvidia.com/gpucores": "50"}
	if diff := gocmp.Diff(want, advice.GetPlacements()[0].GetContainers()[0].GetRawLimits()); diff != "" {
		t.Errorf("the limits for half a GPU: %s", diff)
	}
	if id := advice.GetPlacements()[0].GetContainers()[0].GetDevices()[0].GetId(); id != "" {
		t.Errorf("the answer names %s, although HAMi chooses the GPU", id)
	}
}

func TestVolcanoGivesOneGPUForMemoryAlone(t *testing.T) {
	runScenarios(t, fleetWith(t, volcanoNode), map[string]scenario{
		"all of one GPU":    {placing(asking("volcano.sh/vgpu-memory: 24000")), "FITS..."},
		"more than one GPU": {placing(asking("volcano.sh/vgpu-memory: 24001")), "NO_FIT..."},
	})
}

func TestInitContainersOnSharedGPUs(t *testing.T) {
	pod := func(initLimits, appLimits string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {initContainers: [{name: init, resources: {limits: {%s}}}], "+
			"containers: [{name: app, resources: {limits: {%s}}}]}}", initLimits, appLimits)
	}
	runScenarios(t, fleetWith(t, hamiNode), map[string]scenario{
		"HAMi takes the larger amount": {pod("nvidia.com/gpu: 2", "nvidia.com/gpu: 2"), "FITS..."},
		"each must fit by itself":      {pod("nvidia.com/gpu: 3", "nvidia.com/gpu: 1"), "NO_FIT..."},
	})
	both := pod("volcano.sh/vgpu-number: 2", "volcano.sh/vgpu-number: 2")
	wantVerdict(t, adviseOn(t, fleetWith(t, volcanoNode), both), "MAY_FAIL", "only to app containers")
}

func TestTheRefusalDescribesTheContainerWithoutRoom(t *testing.T) {
	pod := placing(asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 100", "nvidia.com/gpu: 1, nvidia.com/gpumem: 30000"))
	wantRefused(t, adviseOn(t, fleetWith(t, hamiNode), pod), "30000 MiB")
}

func TestGKERefusesSeveralSlotsInOneContainer(t *testing.T) {
	node := func(strategy string, slots int) *aggregator.Aggregator {
		labels := `labels: {cloud.google.com/gke-max-shared-clients-per-gpu: "4", cloud.google.com/gke-gpu-sharing-strategy: ` + strategy + "}"
		return fleetWith(t, countedNode(labels, "", fmt.Sprint("nvidia.com/gpu: ", slots)))
	}
	two := placing(asking("nvidia.com/gpu: 2"))
	wantRefused(t, adviseOn(t, node("time-sharing", 4), two), "GKE's device plugin")
	wantRefused(t, adviseOn(t, node("time-sharing", 8), placing(asking("class.headroom.dev/nvidia.com/gpu: 2"))), "GKE's device plugin")
	wantVerdict(t, adviseOn(t, node("time-sharing", 4), placing(asking("nvidia.com/gpu: 1", "nvidia.com/gpu: 1"))), "FITS", "")
	wantRefused(t, adviseOn(t, node("mps", 8), two), "a container asks for more than one nvidia.com/gpu")
	wantVerdict(t, adviseOn(t, node("mps", 4), two), "FITS", "")
}

func TestTheLargestAmountIsThatOfOneGPU(t *testing.T) {
	a := fleetWith(t, gpushareNode+strings.Replace(volcanoNode, "name: a", "name: b", 1))
	for resource, want := range map[string]float64{"aliyun.com/gpu-mem": 16, "volcano.sh/vgpu-memory": 24000, "volcano.sh/vgpu-cores": 100} {
		class, err := a.Classes().GetClass(t.Context(), &headroomv1.GetClassRequest{Name: resource})
		if got := class.GetAvailability().GetLargestOnNode(); err != nil || got != want {
			t.Errorf("%s: got %v, %v, want %v", resource, got, err, want)
		}
	}
}

func TestARenamedResourceHasNoUnhealthyDevices(t *testing.T) {
	a := fleetWith(t, countedNode("", "nvidia.com/gpu: 8", "nvidia.com/gpu: 0, nvidia.com/gpu.shared: 32"))
	list, err := a.Classes().ListClasses(t.Context(), &headroomv1.ListClassesRequest{})
	if err != nil || len(list.GetClasses()) == 0 {
		t.Fatalf("got %v, %v", list, err)
	}
	for _, class := range list.GetClasses() {
		if class.GetAvailability().GetUnhealthy() != 0 {
			t.Errorf("got %v, want nothing unhealthy", class)
		}
	}
}
