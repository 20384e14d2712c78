// Package deviceuse measures how busy a node's GPUs are. It asks NVML, AMD's driver and dcgm-exporter.
package deviceuse

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/collector/internal/nvml"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Use is how much of one device is in use now. A figure that no source gives is nil.
type Use struct {
	Device *headroomv1.Device
	// Utilization is the share of the time in which the device does work, from 0 to 1.
	Utilization, MemoryBytes *float64
}

// Sources says where to measure.
type Sources struct {
	Root fs.FS
	NVML func() ([]nvml.Use, error)
	// DCGM returns dcgm-exporter's metrics. It is nil if there is none to ask.
	DCGM func(context.Context) ([]byte, error)
}

// Measure returns the use of each GPU in a snapshot for which some source has a figure. When a source fails, it returns
// the figures of the other sources together with the error.
func (s Sources) Measure(ctx context.Context, snapshot *headroomv1.NodeSnapshot) ([]Use, error) {
	var uses []Use
	for _, device := range snapshot.GetDevices() {
		if mayBeGPU(device) {
			uses = append(uses, Use{Device: device})
		}
	}
	if len(uses) == 0 {
		return nil, nil
	}

	fromNVML, errNVML := s.NVML()
	if errors.Is(errNVML, nvml.ErrAbsent) {
		errNVML = nil
	}
	fromDCGM, errDCGM := s.readDCGM(ctx)
	for i := range uses {
		use := &uses[i]
		instance := migInstanceOf(use.Device, fromNVML)
		use.addNVML(fromNVML)
		use.addAMD(s.Root)
		use.addDCGM(fromDCGM.find(use.Device, instance, snapshot))
	}
	isUnmeasured := func(use Use) bool { return use.Utilization == nil && use.MemoryBytes == nil }
	return slices.DeleteFunc(uses, isUnmeasured), errors.Join(errNVML, errDCGM)
}

// mayBeGPU includes a device that a plugin offers and that could not be linked to any hardware.
func mayBeGPU(device *headroomv1.Device) bool {
	return device.GetAttributes()["kind"] == "gpu" || strings.HasPrefix(device.GetResource(), "nvidia.com/")
}

func (u *Use) addNVML(all []nvml.Use) {
	for _, measured := range all {
		if measured.UUID == uuidOf(u.Device) {
			u.Utilization = measured.Utilization
			u.MemoryBytes = measured.MemoryBytes
		}
	}
}

func uuidOf(device *headroomv1.Device) string { return cmp.Or(device.GetUuid(), device.GetId()) }

// addAMD reads a whole GPU. The driver has no figures for a partition.
func (u *Use) addAMD(root fs.FS) {
	if u.Device.GetAttributes()["driver"] != "amdgpu" || u.Device.GetParent() != "" {
		return
	}
	read := func(file string) *float64 {
		text, _ := fs.ReadFile(root, path.Join("sys/bus/pci/devices", u.Device.GetPciAddress(), file)) // An empty text is no number.
		number, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		if err != nil {
			return nil
		}
		return new(float64(number))
	}

	if percent := read("gpu_busy_percent"); percent != nil && *percent <= 100 {
		u.Utilization = new(*percent / 100)
	}
	u.MemoryBytes = read("mem_info_vram_used")
}

// addDCGM keeps the higher utilization, because dcgm-exporter's profiling metrics can wrongly stay at 0.
func (u *Use) addDCGM(measured *dcgmDevice) {
	if measured == nil {
		return
	}
	if measured.utilization != nil {
		u.Utilization = new(max(*measured.utilization, ptr.Deref(u.Utilization, 0)))
	}
	u.MemoryBytes = cmp.Or(u.MemoryBytes, measured.memoryBytes)
}
