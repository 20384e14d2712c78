package figure

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestPodRequests(t *testing.T) {
	pod := &headroomv1.PodSpec{
		InitContainers: []*headroomv1.ContainerSpec{
			{Name: "fetch", Limits: map[string]string{"cpu": "20", "memory": "1073741824"}},
			{Name: "proxy", Sidecar: true, Requests: map[string]string{"cpu": "0.005"}},
		},
		Containers: []*headroomv1.ContainerSpec{{
			Name:     "app",
			Requests: map[string]string{"cpu": "2000m"},
			Limits:   map[string]string{"cpu": "4", "ephemeral-storage": "2147483648", "class.headroom.dev/gpu.large": "1"},
		}},
		Overhead: map[string]string{"memory": "134217728"},
	}
	want := [][]string{
		{"fetch", "init container", "CPU 20, memory 1Gi", "CPU 20, memory 1Gi"},
		{"proxy", "sidecar", "CPU 5m", ""},
		{"app", "container", "gpu.large 1, CPU 2, ephemeral-storage 2Gi", "gpu.large 1, CPU 4, ephemeral-storage 2Gi"},
		{"", "overhead", "memory 128Mi", ""},
	}
	if diff := cmp.Diff(want, PodRequests(pod).Rows); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}
