package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const underKAI = "schedulerName: kai-scheduler, containers: [{name: app}]"

func TestGPUShareAnnotations(t *testing.T) {
	for _, c := range []struct {
		annotations, spec string
		want              *headroomv1.GPUShare
	}{
		{"gpu-fraction: '0.5'", underKAI, &headroomv1.GPUShare{Fraction: 0.5}},
		{"gpu-memory: '2000', gpu-fraction-num-devices: '2'", underKAI, &headroomv1.GPUShare{MemoryMib: 2000, Devices: 2}},
		{"gpu-memory: 2Gi", "containers: [{name: app}]", nil},
	} {
		request, _, err := Request(podAnnotated(c.annotations, c.spec), "f")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, request.GetPods()[0].GetGpuShare(), protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", c.annotations, diff)
		}
	}
}

func TestMalformedGPUShare(t *testing.T) {
	const withWholeGPU = "schedulerName: kai-scheduler, containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]"
	for _, c := range []struct{ annotations, spec, want string }{
		{"gpu-fraction: '1'", underKAI, `metadata.annotations.gpu-fraction: "1" is not a number above 0 and below 1`},
		{"gpu-fraction: NaN", underKAI, "metadata.annotations.gpu-fraction: "},
		{"gpu-memory: 2Gi", underKAI, "metadata.annotations.gpu-memory: "},
		{"gpu-memory: '1', gpu-fraction-num-devices: '0'", underKAI, "metadata.annotations.gpu-fraction-num-devices: "},
		{"gpu-memory: '1', gpu-fraction: '0.5'", underKAI, "needs exactly one of"},
		{"gpu-fraction-num-devices: '2'", underKAI, "needs exactly one of"},
		{"gpu-fraction: '0.5'", withWholeGPU, "cannot ask for both"},
	} {
		_, _, err := Request(podAnnotated(c.annotations, c.spec), "f")
		wantBadInput(t, err, c.want)
	}
	_, _, err := Request([]byte(own("pods: [{containers: [{}], gpuShare: {fraction: 2}}]")), "f")
	wantBadInput(t, err, "spec.pods[0].gpuShare.fraction: 2 is not above 0 and below 1")
}
