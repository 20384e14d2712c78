//go:build nvml

package nvml

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
	"github.com/google/go-cmp/cmp"
)

func pciInfo(busID string) nvml.PciInfo {
	var info nvml.PciInfo
	for i := range len(busID) {
		info.BusId[i] = int8(busID[i])
	}
	return info
}

// dgx is go-nvml's DGX A100, with answers for the calls that it leaves out.
func dgx() (*server.Server, []*server.Device) {
	library := dgxa100.New()
	var devices []*server.Device
	for i, handle := range library.Devices {
		device := handle.(*server.Device)
		device.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) {
			return pciInfo(fmt.Sprintf("00000000:A%d:00.0", i)), nvml.SUCCESS
		}
		device.GetGpuFabricInfoFunc = func() (nvml.GpuFabricInfo, nvml.Return) { return nvml.GpuFabricInfo{}, nvml.ERROR_NOT_SUPPORTED }
		device.GetNvLinkStateFunc = func(int) (nvml.EnableState, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
		devices = append(devices, device)
	}
	return library, devices
}

// wire gives a GPU one link to each far end: a bus id, "switch" or "down".
func wire(device *server.Device, farEnds ...string) {
	device.GetNvLinkStateFunc = func(link int) (nvml.EnableState, nvml.Return) {
		switch {
		case link >= len(farEnds):
			return 0, nvml.ERROR_INVALID_ARGUMENT
		case farEnds[link] == "down":
			return nvml.FEATURE_DISABLED, nvml.SUCCESS
		}
		return nvml.FEATURE_ENABLED, nvml.SUCCESS
	}
	device.GetNvLinkRemoteDeviceTypeFunc = func(link int) (nvml.IntNvLinkDeviceType, nvml.Return) {
		if farEnds[link] == "switch" {
			return nvml.NVLINK_DEVICE_TYPE_SWITCH, nvml.SUCCESS
		}
		return nvml.NVLINK_DEVICE_TYPE_GPU, nvml.SUCCESS
	}
	device.GetNvLinkRemotePciInfoFunc = func(link int) (nvml.PciInfo, nvml.Return) { return pciInfo(farEnds[link]), nvml.SUCCESS }
}

func mustRead(t *testing.T, library nvml.Interface) []GPU {
	t.Helper()
	gpus, err := read(library)
	if err != nil {
		t.Fatal(err)
	}
	return gpus
}

func TestPlainGPUs(t *testing.T) {
	library, devices := dgx()
	gpus := mustRead(t, library)
	if len(gpus) != 8 {
		t.Fatalf("got %d GPUs", len(gpus))
	}
	want := GPU{
		UUID: devices[3].UUID, PCIAddress: "0000:a3:00.0", Model: "Mock NVIDIA A100-SXM4-40GB",
		MemoryBytes: 40 << 30, ComputeCapability: "8.0", Minor: new(3),
	}
	if diff := cmp.Diff(want, gpus[3]); diff != "" {
		t.Error(diff)
	}
	if got := len(library.ShutdownCalls()); got != 1 {
		t.Errorf("shut down %d times", got)
	}
}

func TestLongPCIDomain(t *testing.T) {
	if got := pciAddress(pciInfo("00010000:E1:00.0")); got != "10000:e1:00.0" {
		t.Errorf("got %s", got)
	}
}

func TestMIGLayoutWithGaps(t *testing.T) {
	library, devices := dgx()
	devices[0].MigMode = nvml.DEVICE_MIG_ENABLE
	devices[0].GetMaxMigDeviceCountFunc = func() (int, nvml.Return) { return 7, nvml.SUCCESS }
	devices[0].GetMigDeviceHandleByIndexFunc = func(slot int) (nvml.Device, nvml.Return) {
		if slot != 0 && slot != 4 {
			return nil, nvml.ERROR_NOT_FOUND
		}
		return &mock.Device{
			GetUUIDFunc:              func() (string, nvml.Return) { return fmt.Sprint("MIG-", slot), nvml.SUCCESS },
			GetNameFunc:              func() (string, nvml.Return) { return "NVIDIA A100-SXM4-40GB MIG 1g.5gb", nvml.SUCCESS },
			GetGpuInstanceIdFunc:     func() (int, nvml.Return) { return 7 + slot, nvml.SUCCESS },
			GetComputeInstanceIdFunc: func() (int, nvml.Return) { return 0, nvml.SUCCESS },
			GetMemoryInfoFunc:        func() (nvml.Memory, nvml.Return) { return nvml.Memory{Total: 4864 << 20}, nvml.SUCCESS },
		}, nvml.SUCCESS
	}
	// An unprivileged caller is not told the memory of a GPU that is split.
	devices[0].GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_NO_PERMISSION }
	want := []MIGInstance{
		{UUID: "MIG-0", GPUInstance: 7, Profile: "1g.5gb", MemoryBytes: 4864 << 20},
		{UUID: "MIG-4", GPUInstance: 11, Profile: "1g.5gb", MemoryBytes: 4864 << 20},
	}
	if diff := cmp.Diff(want, mustRead(t, library)[0].MIG); diff != "" {
		t.Error(diff)
	}
}

func TestNVLinkPeers(t *testing.T) {
	library, devices := dgx()
	wire(devices[0], "00000000:A1:00.0", "00000000:A1:00.0", "down", "00000006:00:00.0")
	wire(devices[1], "00000000:A0:00.0")
	for _, device := range devices[2:5] {
		wire(device, "switch", "switch")
	}
	wire(devices[5], "down")
	var got []string
	for _, gpu := range mustRead(t, library)[:6] {
		got = append(got, fmt.Sprint(gpu.NVLinks, gpu.NVLinkPeers))
	}
	want := []string{
		"3 [0000:a1:00.0]", "1 [0000:a0:00.0]",
		"2 [0000:a3:00.0 0000:a4:00.0]", "2 [0000:a2:00.0 0000:a4:00.0]", "2 [0000:a2:00.0 0000:a3:00.0]", "0 []",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCliques(t *testing.T) {
	library, devices := dgx()
	cluster := [16]uint8{0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	for i, fabric := range []nvml.GpuFabricInfo{
		{ClusterUuid: cluster, CliqueId: 7, State: nvml.GPU_FABRIC_STATE_COMPLETED},
		{ClusterUuid: cluster, CliqueId: 8, State: nvml.GPU_FABRIC_STATE_COMPLETED},
		{ClusterUuid: cluster, State: nvml.GPU_FABRIC_STATE_IN_PROGRESS},
		{ClusterUuid: cluster, State: nvml.GPU_FABRIC_STATE_COMPLETED, Status: uint32(nvml.ERROR_UNKNOWN)},
		{State: nvml.GPU_FABRIC_STATE_COMPLETED},
	} {
		devices[i].GetGpuFabricInfoFunc = func() (nvml.GpuFabricInfo, nvml.Return) { return fabric, nvml.SUCCESS }
		wire(devices[i], "switch")
	}
	gpus := mustRead(t, library)
	for i, want := range []string{"ab010203-0405-0607-0809-0a0b0c0d0e0f.7", "ab010203-0405-0607-0809-0a0b0c0d0e0f.8", "", "", ""} {
		if gpus[i].Clique != want {
			t.Errorf("GPU %d has clique %q, want %q", i, gpus[i].Clique, want)
		}
	}
	if gpus[0].NVLinkPeers != nil {
		t.Errorf("GPUs of other cliques are peers: %v", gpus[0].NVLinkPeers)
	}
}

func TestOldDriverIsNotAskedForNewFunctions(t *testing.T) {
	library, devices := dgx()
	library.LookupSymbolFunc = func(string) error { return errors.New("undefined symbol") }
	wire(devices[0], "00000000:A1:00.0")
	if got := mustRead(t, library)[0].NVLinkPeers; len(got) != 1 {
		t.Errorf("got peers %v", got)
	}
	if d := devices[0]; len(d.GetMigModeCalls())+len(d.GetGpuFabricInfoCalls())+len(d.GetNvLinkRemoteDeviceTypeCalls()) > 0 {
		t.Error("called a function that the driver lacks")
	}
}

func TestALostGPULeavesTheOthers(t *testing.T) {
	library, devices := dgx()
	devices[2].GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_GPU_IS_LOST }
	gpus, err := read(library)
	if len(gpus) != 7 || err == nil || !strings.Contains(err.Error(), "GPU 2: read its memory: ERROR_GPU_IS_LOST") {
		t.Errorf("got %d GPUs and %v", len(gpus), err)
	}
}

func TestAbsentIsNotFailed(t *testing.T) {
	for status, absent := range map[nvml.Return]bool{nvml.ERROR_DRIVER_NOT_LOADED: true, nvml.ERROR_LIB_RM_VERSION_MISMATCH: false} {
		library, _ := dgx()
		library.InitFunc = func() nvml.Return { return status }
		if _, err := read(library); err == nil || errors.Is(err, ErrAbsent) != absent {
			t.Errorf("%v: got %v", status, err)
		}
	}
	if _, err := read(nvml.New(nvml.WithLibraryPath(filepath.Join(t.TempDir(), "missing.so")))); !errors.Is(err, ErrAbsent) {
		t.Errorf("without the library: got %v", err)
	}
}
