package podspec

import (
	"github.com/headroom/headroom/aggregator/internal/model"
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
