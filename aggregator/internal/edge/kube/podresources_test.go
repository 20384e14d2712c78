package kube

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/internal/seeded"
)

func cpus(text string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(text), corev1.ResourceMemory: resource.MustParse("1Gi")}
}

// podEdits each change one thing about a pod, so that many drawn pods differ in only that.
var podEdits = []func(*corev1.Pod){
	func(p *corev1.Pod) { p.Labels = map[string]string{"app": "a"} },
	func(p *corev1.Pod) { p.Labels = map[string]string{"ap": "pa"} },
	func(p *corev1.Pod) { p.Spec.HostNetwork = true },
	func(p *corev1.Pod) { p.Spec.Overhead = cpus("100m") },
	func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Limits: cpus("9")} },
	func(p *corev1.Pod) { p.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways) },
	func(p *corev1.Pod) { p.Spec.InitContainers[0].Resources.Limits = cpus("3") },
	func(p *corev1.Pod) { p.Spec.Containers[0].Name = "other" },
	func(p *corev1.Pod) { p.Spec.Containers[0].Image = "other" },
	func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = cpus("1") },
	func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}} },
	func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].ContainerPort = 81 },
	func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].HostPort = 82 },
	func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].HostIP = "127.0.0.1" },
	func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].Protocol = corev1.ProtocolUDP },
	func(p *corev1.Pod) { p.Status.ContainerStatuses[0].AllocatedResources = cpus("5") },
	func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].Resources = &corev1.ResourceRequirements{Requests: cpus("6")}
	},
	func(p *corev1.Pod) {
		p.Status.AllocatedResources = cpus("20")
		p.Status.Resources = &corev1.ResourceRequirements{Requests: cpus("21")}
	},
	func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	},
}

func editedPod(edits []int) *corev1.Pod {
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "init", Resources: corev1.ResourceRequirements{Limits: cpus("1")}}},
			Containers: []corev1.Container{{
				Name:      "app",
				Resources: corev1.ResourceRequirements{Limits: cpus("2")},
				Ports:     []corev1.ContainerPort{{ContainerPort: 80}},
			}},
		},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app"}}},
	}
	for _, edit := range edits {
		podEdits[edit](pod)
	}
	return pod
}

func TestPodsThatShareResourcesEqualPodsConvertedAlone(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		edits := rapid.SliceOfN(rapid.IntRange(0, len(podEdits)-1), 1, 8).Draw(t, "edits")
		for count := range len(edits) + 1 {
			got := Pod(editedPod(edits[:count]))

			alone := editedPod(edits[:count])
			shape := workload.Shape(alone)
			spec := podspec.Parse(manifest.PodSpec(alone))
			spec.Created = true
			want := []any{shape, model.EncodeSpec(*spec), spec.Labels, manifest.TemplateDigest(&alone.ObjectMeta, &alone.Spec)}
			if !reflect.DeepEqual(want, []any{got.Shape, got.Spec, got.Labels, got.TemplateDigest}) {
				t.Fatalf("after %d edits: got %+v with the shape %+v, want %+v", count, got.PendingSpec, got.Shape, want)
			}
		}
	})
}
