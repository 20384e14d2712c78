package deviceuse

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/collector/internal/nvml"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// series writes one sample with the labels that dcgm-exporter 3 and 4 give it. more has the labels of a MIG instance and a pod.
func series(metric string, gpu int, more, value string) string {
	return fmt.Sprintf(`%s{gpu="%d",UUID="GPU-%[2]d",pci_bus_id="00000000:1%[2]d:00.0",device="nvidia%[2]d",modelName="NVIDIA H100 80GB HBM3",`+
		`Hostname="n",DCGM_FI_DRIVER_VERSION="560.35.03"%s} %s`+"\n", metric, gpu, more, value)
}

func gauge(metric string, samples ...string) string {
	text := "# HELP " + metric + " Some text.\n# TYPE " + metric + " gauge\n"
	for _, sample := range samples {
		text += sample
	}
	return text
}

func gpu(id, uuid string) *headroomv1.Device {
	return &headroomv1.Device{Resource: "nvidia.com/gpu", Id: id, Uuid: uuid}
}

const (
	busy   = "DCGM_FI_DEV_GPU_UTIL"
	active = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
	memory = "DCGM_FI_DEV_FB_USED"
	// These are the labels of two MIG instances, of which a pod has the first.
	instance7 = `,GPU_I_PROFILE="1g.10gb",GPU_I_ID="7",container="app",namespace="ml",pod="p"`
	instance8 = `,GPU_I_PROFILE="1g.10gb",GPU_I_ID="8",container="",namespace="",pod=""`
)

func TestMeasure(t *testing.T) {
	mig := gauge(active, series(active, 0, instance7, "0.250000"), series(active, 0, instance8, "0.000000")) +
		gauge(memory, series(memory, 0, instance7, "2048"))
	amd := &headroomv1.Device{Id: "amd", PciAddress: "0000:03:00.0", Attributes: map[string]string{"kind": "gpu", "driver": "amdgpu"}}
	for name, test := range map[string]struct {
		devices []*headroomv1.Device
		dcgm    string
		nvml    []nvml.Use
		want    []string
	}{
		"whole GPUs, of which one has no series": {
			devices: []*headroomv1.Device{gpu("GPU-0", ""), gpu("1", "GPU-1"), gpu("GPU-2", "")},
			dcgm:    gauge(busy, series(busy, 0, "", "87"), series(busy, 1, "", "0")) + gauge(memory, series(memory, 0, "", "1024")),
			want:    []string{"GPU-0 0.87 1024Mi", "1 0 -"},
		},
		"a GPU that only decodes video is busy": {
			devices: []*headroomv1.Device{gpu("GPU-0", "")},
			dcgm:    series(busy, 0, "", "0") + series("DCGM_FI_DEV_DEC_UTIL", 0, "", "40"),
			want:    []string{"GPU-0 0.4 -"},
		},
		"idle video engines alone say nothing": {
			devices: []*headroomv1.Device{gpu("GPU-0", "")},
			dcgm:    series("DCGM_FI_DEV_ENC_UTIL", 0, "", "0"),
		},
		"a blank value is not a measurement": {
			devices: []*headroomv1.Device{gpu("GPU-0", "")},
			dcgm:    series(busy, 0, "", "2147483632") + series(memory, 0, "", "9223372036854775792") + series(active, 0, "", "NaN"),
		},
		"NVML tells which instance a MIG device is": {
			devices: []*headroomv1.Device{gpu("MIG-a", ""), gpu("MIG-b", "")},
			nvml:    []nvml.Use{{UUID: "MIG-a", ParentUUID: "GPU-0", GPUInstance: 8}, {UUID: "MIG-b", ParentUUID: "GPU-0", GPUInstance: 7}},
			dcgm:    mig,
			want:    []string{"MIG-a 0 -", "MIG-b 0.25 2048Mi"},
		},
		"an older driver's id tells the instance": {
			devices: []*headroomv1.Device{gpu("MIG-GPU-0/7/0", "")},
			dcgm:    mig,
			want:    []string{"MIG-GPU-0/7/0 0.25 2048Mi"},
		},
		"otherwise a MIG device is matched by its container": {
			devices: []*headroomv1.Device{gpu("MIG-owned", ""), gpu("MIG-free", "")},
			dcgm:    mig,
			want:    []string{"MIG-owned 0.25 2048Mi"},
		},
		"the instances of another node's GPU are not taken for this node's": {
			devices: []*headroomv1.Device{gpu("nvidia0/gi7", "")},
			dcgm:    mig,
		},
		"a profiling metric that is stuck at 0 does not hide what NVML sees": {
			devices: []*headroomv1.Device{gpu("GPU-0", "")},
			nvml:    []nvml.Use{{UUID: "GPU-0", Utilization: new(0.9)}},
			dcgm:    series(active, 0, "", "0.000000"),
			want:    []string{"GPU-0 0.9 -"},
		},
		"AMD's driver": {devices: []*headroomv1.Device{amd}, want: []string{"amd 0.42 3Mi"}},
	} {
		t.Run(name, func(t *testing.T) {
			sources := Sources{
				Root: fstest.MapFS{
					"sys/bus/pci/devices/0000:03:00.0/gpu_busy_percent":   {Data: []byte("42\n")},
					"sys/bus/pci/devices/0000:03:00.0/mem_info_vram_used": {Data: []byte("3145728\n")},
				},
				NVML: func() ([]nvml.Use, error) { return test.nvml, nil },
				DCGM: func(context.Context) ([]byte, error) { return []byte(test.dcgm), nil },
			}
			container := &headroomv1.Container{Name: "app", Devices: []*headroomv1.DeviceAllocation{{Device: "MIG-owned"}}}
			pod := &headroomv1.Pod{Namespace: "ml", Name: "p", Containers: []*headroomv1.Container{container}}
			uses, err := sources.Measure(t.Context(), &headroomv1.NodeSnapshot{Devices: test.devices, Pods: []*headroomv1.Pod{pod}})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, describe(uses)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func describe(uses []Use) (lines []string) {
	for _, use := range uses {
		utilization := "-"
		if use.Utilization != nil {
			utilization = fmt.Sprint(*use.Utilization)
		}
		memory := "-"
		if use.MemoryBytes != nil {
			memory = fmt.Sprint(*use.MemoryBytes/(1<<20), "Mi")
		}
		lines = append(lines, use.Device.GetId()+" "+utilization+" "+memory)
	}
	return lines
}

func TestOneFailingSourceLeavesTheOthers(t *testing.T) {
	refused := errors.New("connection refused")
	sources := Sources{
		NVML: func() ([]nvml.Use, error) { return []nvml.Use{{UUID: "GPU-0", Utilization: new(0.5)}}, nil },
		DCGM: func(context.Context) ([]byte, error) { return nil, refused },
	}
	uses, err := sources.Measure(t.Context(), &headroomv1.NodeSnapshot{Devices: []*headroomv1.Device{gpu("GPU-0", ""), gpu("GPU-1", "")}})
	if !errors.Is(err, refused) {
		t.Errorf("the error is %v", err)
	}
	if diff := cmp.Diff([]string{"GPU-0 0.5 -"}, describe(uses)); diff != "" {
		t.Error(diff)
	}
}
