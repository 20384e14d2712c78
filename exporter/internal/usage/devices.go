package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// MeasureDevicesEvery is shorter than SampleEvery, because a GPU tells only how busy it has been in about the last second.
const MeasureDevicesEvery = 15 * time.Second

// deviceSums adds up the measurements of one device.
type deviceSums struct {
	utilization, memoryBytes      float64
	utilizationCount, memoryCount int
}

// AddDevices adds one measurement of the devices to the period.
func (m *Meter) AddDevices(measured []collector.DeviceUsage) {
	if m.devices == nil {
		m.devices = map[string]deviceSums{}
	}
	for _, use := range measured {
		key := cmp.Or(use.Device.GetUuid(), use.Device.GetPciAddress(), use.Device.GetId())
		sums := m.devices[key]
		if use.Utilization != nil {
			sums.utilization += *use.Utilization
			sums.utilizationCount++
		}
		if use.MemoryBytes != nil {
			sums.memoryBytes += *use.MemoryBytes
			sums.memoryCount++
		}
		m.devices[key] = sums
	}
}

// deviceMeans leaves out a device whose utilization was measured for less than half of the period.
func (m *Meter) deviceMeans(period time.Duration) (means []*headroomv1.DeviceUsage) {
	for _, key := range slices.Sorted(maps.Keys(m.devices)) {
		sums := m.devices[key]
		if time.Duration(sums.utilizationCount)*MeasureDevicesEvery < period/2 {
			continue
		}
		mean := &headroomv1.DeviceUsage{Device: key, Utilization: sums.utilization / float64(sums.utilizationCount)}
		if sums.memoryCount > 0 {
			mean.MemoryBytes = new(int64(sums.memoryBytes / float64(sums.memoryCount)))
		}
		means = append(means, mean)
	}
	return means
}
