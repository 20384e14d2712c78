//go:build bench

package fleet

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	dumpGPU       = "nvidia.com/gpu"
	dumpRackLabel = "network.topology.kubernetes.io/block"
	// Each node of a dump has dumpPodsPerNode pods, of which the last dumpDaemonsPerNode belong to DaemonSets.
	dumpPodsPerNode    = 20
	dumpDaemonsPerNode = 3
)

// writeDump writes the objects that fill adds as one JSON list, and returns the file's path.
func writeDump(t *testing.T, fill func(add func(object any))) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump.json")
	file, err := os.Create(path)
	check(t, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	separator := `{"apiVersion": "v1", "kind": "List", "items": [`
	fill(func(object any) {
		fmt.Fprintf(out, "%s%s\n", separator, encode(t, object))
		separator = ","
	})
	fmt.Fprint(out, "]}")
	check(t, out.Flush())
	return path
}

// addCluster adds nodes without exporters, in racks of 20 and three zones. Pods use 2 to 7 of each node's 8 GPUs.
func addCluster(nodes int, add func(object any)) {
	random := rand.New(rand.NewPCG(1, 1))
	for number := range nodes {
		node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			"cpu":    resource.MustParse("96"),
			"memory": resource.MustParse("768Gi"),
			"pods":   resource.MustParse("110"),
			dumpGPU:  resource.MustParse("8"),
		}}}
		node.TypeMeta, node.ObjectMeta = named("Node", fmt.Sprintf("node-%05d", number))
		node.Labels = map[string]string{
			dumpRackLabel:                  fmt.Sprint("rack-", number/20),
			corev1.LabelTopologyZone:       fmt.Sprint("zone-", number/20%3),
			corev1.LabelInstanceTypeStable: fmt.Sprint("type-", number%4),
		}
		add(node)
		gpus := 2 + random.IntN(6)
		for i := range dumpPodsPerNode {
			pod := runningPod(random, random.IntN(nodes/2), node.Name, i)
			if i < gpus {
				pod.Spec.Containers[0].Resources.Limits[dumpGPU] = resource.MustParse("1")
			}
			add(pod)
		}
	}
}

// runningPod returns a pod of an application, with some of the bulk that the API server prints.
func runningPod(random *rand.Rand, application int, node string, position int) *corev1.Pod {
	name := fmt.Sprint("app-", application)
	container := corev1.Container{Name: "app", Image: name, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
		"cpu":    resource.MustParse([]string{"100m", "250m", "500m", "1", "2", "4"}[random.IntN(6)]),
		"memory": resource.MustParse([]string{"128Mi", "1Gi", "4Gi", "16Gi"}[random.IntN(4)]),
	}}}
	for i := range 8 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value of an ordinary length"})
	}
	pod := &corev1.Pod{
		Spec:   corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	pod.TypeMeta, pod.ObjectMeta = named("Pod", fmt.Sprintf("%s-%s-%d", name, node, position))
	pod.Namespace = fmt.Sprint("team-", application%50)
	pod.UID = types.UID(pod.Name)
	pod.Labels = map[string]string{"app": name}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, Controller: new(true)}
	if position >= dumpPodsPerNode-dumpDaemonsPerNode {
		owner.Kind = "DaemonSet"
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet", FieldsV1: metav1.NewFieldsV1(string(managedFields))}}
	return pod
}

var managedFields = func() []byte {
	fields := map[string]json.RawMessage{}
	for i := range 16 {
		fields[fmt.Sprint("f:field", i)] = json.RawMessage(`{".": {}, "f:name": {}}`)
	}
	text, _ := json.Marshal(fields) // The values are valid JSON.
	return text
}()

// addLikeClasses adds classes that each select every GPU of addCluster.
func addLikeClasses(count int, add func(object any)) {
	for i := range count {
		add(map[string]any{
			"apiVersion": "headroom.dev/v1",
			"kind":       "ResourceClass",
			"metadata":   map[string]string{"name": fmt.Sprint("class-", i)},
			"spec":       map[string]string{"resourceName": dumpGPU},
		})
	}
}

// addUnlikeClasses adds 1,000 DeviceClasses, no two of which select the same devices, and nodes with 8 DRA devices each.
// A node's devices are of one of 25 generations. Each half of them has one of 40 sizes of memory.
func addUnlikeClasses(nodes int, add func(object any)) {
	const generations, sizes = 25, 40
	random := rand.New(rand.NewPCG(1, 1))
	f := &draFixture{}
	for number := range nodes {
		node := f.addNode(8, func(int) bool { return false })
		generation := random.Int64N(generations)
		memory := [2]int64{1 + random.Int64N(sizes), 1 + random.Int64N(sizes)}
		for gpu, device := range f.Slices[number].Spec.Devices {
			device.Attributes["generation"] = resourcev1.DeviceAttribute{IntValue: &generation}
			device.Capacity["memory"] = resourcev1.DeviceCapacity{Value: *resource.NewQuantity(memory[gpu/4]<<30, resource.BinarySI)}
			if random.Float64() < 0.6 {
				f.allocate(node, gpu, random)
			}
		}
		add(f.Nodes[number])
		add(f.Slices[number])
	}
	for i, claim := range f.Allocated {
		add(claim)
		add(f.pods[i])
	}
	for generation := range generations {
		for size := range sizes {
			isRecent := fmt.Sprintf("device.attributes[%q].generation >= %d", driver, generation)
			add(deviceClass(fmt.Sprintf("class-%d-%d", generation, size), memoryOfAtLeast(fmt.Sprint(1+size, "Gi"))+" && "+isRecent))
		}
	}
}
