package collector

import (
	"context"
	"io/fs"
	"strings"

	"github.com/headroom/headroom/collector/internal/deviceuse"
	"github.com/headroom/headroom/collector/internal/live"
	"github.com/headroom/headroom/collector/internal/nvml"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DeviceUsage is how much of one GPU is in use now. A nil figure is one that no source gives.
type DeviceUsage = deviceuse.Use

// MeasureDevices measures the GPUs in a snapshot of this node. When a source fails, it returns the figures of the
// other sources together with the error. A capture has no figures.
func (c *Collector) MeasureDevices(ctx context.Context, snapshot *headroomv1.NodeSnapshot) ([]DeviceUsage, error) {
	if c.deviceSources == nil {
		return nil, nil
	}
	return c.deviceSources.Measure(ctx, snapshot)
}

func newDeviceSources(host fs.FS, dcgmURL string) (*deviceuse.Sources, error) {
	sources := &deviceuse.Sources{Root: host, NVML: nvml.ReadUse}
	dcgm, err := live.NewEndpoint(strings.TrimSuffix(dcgmURL, "/metrics"), live.Credentials{})
	if err != nil {
		return nil, badInput("dcgm-exporter's URL: %w", err)
	}
	if dcgm != nil {
		sources.DCGM = func(ctx context.Context) ([]byte, error) {
			ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
			defer cancel()
			return dcgm.Metrics(ctx)
		}
	}
	return sources, nil
}
