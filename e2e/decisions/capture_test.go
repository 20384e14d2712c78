package decisions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/e2e/lab/recording"
)

const kubeletDir = "root/var/lib/kubelet/"

var podType = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}

// hardwareFiles is the part of a capture that all of a run's decisions share.
func hardwareFiles(run *recording.Run) fstest.MapFS {
	files := fstest.MapFS{}
	for name, file := range run.Machine.Files() {
		files["root/"+name] = file
	}
	return files
}

// captureOf is what an exporter with no access to the API server could read.
// No container ran, so there are no cgroups.
func captureOf(t *testing.T, hardware fstest.MapFS, run *recording.Run, state recording.State) fstest.MapFS {
	t.Helper()
	allocatable := run.Allocatable
	if state.Allocatable != nil {
		allocatable = state.Allocatable
	}
	files := maps.Clone(hardware)
	for name, data := range map[string][]byte{
		"podresources-list.json":                                  state.List,
		"podresources-allocatable.json":                           allocatable,
		kubeletDir + "config.yaml":                                run.KubeletConfig,
		kubeletDir + "cpu_manager_state":                          state.CPUManager,
		kubeletDir + "memory_manager_state":                       state.MemoryManager,
		kubeletDir + "device-plugins/kubelet_internal_checkpoint": deviceCheckpoint(t, state, allocatable),
	} {
		if len(data) > 0 && string(data) != "null" {
			files[name] = &fstest.MapFile{Data: data}
		}
	}
	for _, pod := range state.Pods {
		files[fmt.Sprintf("root/var/log/pods/%s_%s_%s/app/0.log", pod.Namespace, pod.Name, pod.UID)] = &fstest.MapFile{}
	}
	return files
}

// deviceCheckpoint restores the part that recordings leave out: the kubelet registers the healthy devices.
func deviceCheckpoint(t *testing.T, state recording.State, allocatable []byte) []byte {
	t.Helper()
	reply := &podresources.AllocatableResourcesResponse{}
	check(t, protojson.Unmarshal(allocatable, reply))
	registered := map[string][]string{}
	for _, devices := range reply.Devices {
		for _, id := range devices.DeviceIds {
			// A device is listed once for each of its NUMA nodes.
			if !slices.Contains(registered[devices.ResourceName], id) {
				registered[devices.ResourceName] = append(registered[devices.ResourceName], id)
			}
		}
	}
	return encode(t, map[string]any{"Data": map[string]any{"PodDeviceEntries": state.DeviceEntries, "RegisteredDevices": registered}})
}

// objectsOf is the Node and its Pods as the API server had them, by their file's name in a capture.
func objectsOf(t *testing.T, run *recording.Run, state recording.State) fstest.MapFS {
	t.Helper()
	node := corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: run.Name},
		Status: corev1.NodeStatus{
			Allocatable: run.NodeAllocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: strings.TrimPrefix(run.KubeletVersion, "Kubernetes ")},
		},
	}
	if state.NodeAllocatable != nil {
		node.Status.Allocatable = state.NodeAllocatable
	}
	pods := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{}}
	for _, pod := range state.Pods {
		pod.TypeMeta = podType
		pod.Spec.NodeName = run.Name
		pod.Status.Phase = corev1.PodRunning
		pods.Items = append(pods.Items, pod)
	}
	return fstest.MapFS{"node.json": {Data: encode(t, node)}, "pods.json": {Data: encode(t, pods)}}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return data
}
