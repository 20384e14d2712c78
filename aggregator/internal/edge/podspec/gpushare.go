package podspec

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/vgpu"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func parseGPUShare(m *headroomv1.GPUShare) *model.GPUShare {
	if m == nil {
		return nil
	}
	return &model.GPUShare{Fraction: m.GetFraction(), MemoryMiB: m.GetMemoryMib(), Devices: int(m.GetDevices())}
}

func gpuShareMessage(share *model.GPUShare) *headroomv1.GPUShare {
	if share == nil {
		return nil
	}
	return &headroomv1.GPUShare{Fraction: share.Fraction, MemoryMib: share.MemoryMiB, Devices: int32(share.Devices)}
}

// ParseVGPUs converts what the scheduler of HAMi or Volcano has given a pod.
func ParseVGPUs(messages []*headroomv1.VGPU) []model.VGPU {
	return convertEach(messages, func(m *headroomv1.VGPU) model.VGPU {
		return model.VGPU{Card: m.GetCard(), MemoryMiB: vgpu.InRange(m.GetMemoryMib()), Cores: vgpu.InRange(m.GetCores())}
	})
}

func vgpuMessage(v model.VGPU) *headroomv1.VGPU {
	return &headroomv1.VGPU{Card: v.Card, MemoryMib: v.MemoryMiB, Cores: v.Cores}
}
