package samplefleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file gives the pods that run at the end of the simulation their Pod objects.

// RunningPods follows the simulation's steps, and describes the pods of the last one as the Kubernetes API would.
type RunningPods struct {
	nodes map[string]*headroomv1.NodeSnapshot
}

// Follow notes the nodes of a step.
func (r *RunningPods) Follow(step *Step) {
	if r.nodes == nil {
		r.nodes = map[string]*headroomv1.NodeSnapshot{}
	}
	for _, node := range step.Changed {
		r.nodes[node.GetName()] = node
	}
}

// Objects returns the Pod objects, their PriorityClasses and their PodDisruptionBudgets, as a list in JSON.
func (r *RunningPods) Objects() ([]byte, error) {
	var items []any
	// counts has how many pods of each job have been described so far.
	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		node := r.nodes[name]
		for _, reported := range node.GetPods() {
			j, found := jobOf(reported)
			if !found {
				return nil, fmt.Errorf("no job of the sample fleet starts the pod %s", reported.GetName())
			}
			pod := podObject(node, reported, j)
			policyOf(j.Name).apply(pod, j.Name, counts[j.Name])
			counts[j.Name]++
			items = append(items, pod)
		}
	}
	items = append(items, priorityClasses()...)
	items = append(items, budgets(counts)...)
	return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
}

func jobOf(pod *headroomv1.Pod) (job, bool) {
	for _, p := range pools {
		for _, j := range p.jobs {
			if j.Namespace == pod.GetNamespace() && strings.HasPrefix(pod.GetName(), j.Name+"-") {
				return j, true
			}
		}
	}
	return job{}, false
}

// podObject returns a running pod without an owner. The pod selects the type of its node.
func podObject(node *headroomv1.NodeSnapshot, reported *headroomv1.Pod, j job) *corev1.Pod {
	spec := j.spec(reported.GetName())
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: reported.GetNamespace(),
			Name:      reported.GetName(),
			UID:       types.UID(cmp.Or(reported.GetUid(), "sample-"+reported.GetName())),
			Labels:    map[string]string{appLabel: j.Name},
		},
		Spec: corev1.PodSpec{
			NodeName:       node.GetName(),
			NodeSelector:   map[string]string{corev1.LabelInstanceTypeStable: node.GetLabels()[corev1.LabelInstanceTypeStable]},
			InitContainers: containersOf(spec.GetInitContainers()),
			Containers:     containersOf(spec.GetContainers()),
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func containersOf(specs []*headroomv1.ContainerSpec) []corev1.Container {
	var containers []corev1.Container
	for _, spec := range specs {
		limits := corev1.ResourceList{}
		for name, quantity := range spec.GetLimits() {
			limits[corev1.ResourceName(name)] = resource.MustParse(quantity)
		}
		containers = append(containers, corev1.Container{Name: spec.GetName(), Resources: corev1.ResourceRequirements{Limits: limits}})
	}
	return containers
}
