//go:build nvml

package nvml

import (
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp"
)

func TestReadUse(t *testing.T) {
	library, devices := dgx()
	for _, device := range devices {
		device.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 30}, nvml.SUCCESS }
		device.GetEncoderUtilizationFunc = func() (uint32, uint32, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED }
		device.GetDecoderUtilizationFunc = func() (uint32, uint32, nvml.Return) { return 0, 0, nvml.SUCCESS }
		device.GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) { return nvml.Memory_v2{Used: 1024}, nvml.SUCCESS }
	}
	devices[1].GetDecoderUtilizationFunc = func() (uint32, uint32, nvml.Return) { return 80, 0, nvml.SUCCESS }
	devices[2].GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{}, nvml.ERROR_NOT_SUPPORTED }
	devices[3].GetUUIDFunc = func() (string, nvml.Return) { return "", nvml.ERROR_GPU_IS_LOST }

	uses, err := readUse(library)
	if err == nil || !strings.Contains(err.Error(), "GPU 3") || len(uses) != len(devices)-1 {
		t.Fatalf("got %d GPUs and the error %v, want all but GPU 3", len(uses), err)
	}
	want := []Use{
		{UUID: devices[0].UUID, Utilization: new(0.3), MemoryBytes: new(1024.0)},
		{UUID: devices[1].UUID, Utilization: new(0.8), MemoryBytes: new(1024.0)},
		{UUID: devices[2].UUID, MemoryBytes: new(1024.0)},
	}
	if diff := cmp.Diff(want, uses[:3]); diff != "" {
		t.Error(diff)
	}
}
