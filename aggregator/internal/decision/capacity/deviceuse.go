package capacity

import (
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// IdleBelow is the five-minute mean of a device's utilization below which the device counts as idle.
const IdleBelow = 0.01

// DevicePeriod has the means of a node's measured devices over some minutes.
type DevicePeriod struct {
	Start, End time.Time
	Devices    []history.DeviceUsage
}

// measuredUse is a device's use during a segment. Each field is a mean over the whole segment, in which a time without a
// measurement counts as 0.
type measuredUse struct {
	// measured is the share of the segment for which there is a measurement, and idle the share in which the device was idle.
	measured, idle float64
	utilization    float64
	// memoryMeasured is like measured, for memoryBytes.
	memoryMeasured, memoryBytes float64
}

func useOf(item *class.Item, periods []DevicePeriod, segment history.Segment) (use measuredUse) {
	isOfItem := func(usage history.DeviceUsage) bool {
		// A partition may have the PCI address of its GPU, but then it has a UUID of its own.
		hasOnlyAddress := item.UUID == "" && item.Address != ""
		return usage.Device == item.UUID || usage.Device == item.ID || hasOnlyAddress && usage.Device == item.Address
	}

	length := segment.End.Sub(segment.Start).Seconds()
	for _, period := range periods {
		overlap := min(period.End.Sub(segment.Start).Seconds(), length) - max(period.Start.Sub(segment.Start).Seconds(), 0)
		if overlap <= 0 {
			continue
		}
		i := slices.IndexFunc(period.Devices, isOfItem)
		if i < 0 {
			continue
		}

		// Two periods can overlap by the time that a report was under way.
		share := min(overlap/length, 1-use.measured)
		usage := period.Devices[i]
		use.measured += share
		use.utilization += share * usage.Utilization
		if usage.Utilization < IdleBelow {
			use.idle += share
		}
		if usage.MemoryBytes != nil {
			use.memoryMeasured += share
			use.memoryBytes += share * float64(*usage.MemoryBytes)
		}
	}
	return use
}

// addDeviceUse adds what a node's devices did in a segment. An owner gets the part that it has of each device.
func (figures *nodeFigures) addDeviceUse(segment history.Segment, periods []DevicePeriod) {
	for i := range segment.Node.Devices {
		item := &segment.Node.Devices[i]
		use := useOf(item, periods, segment)
		if use.measured == 0 || item.Status == class.Unknown {
			continue
		}

		keys := []figureKey{{resource: item.Resource}}
		if len(item.Classes) > 0 {
			keys = append(keys, figureKey{classes: item.Membership})
		}
		for _, key := range keys {
			figures.at(key).add(&Figures{Metered: use.measured, Used: use.utilization}, toDevices(item.Size()))
			for _, h := range item.Holdings {
				if h.Held {
					continue
				}
				share := toDevices(item.Share(h.Use))
				figures.at(key)[IdleExclusive] += use.idle * share
				if h.Namespace != "" {
					ofNamespace := key
					ofNamespace.namespace = h.Namespace
					figures.at(ofNamespace).add(&Figures{Metered: use.measured, Used: use.utilization, IdleExclusive: use.idle}, share)
				}
			}
		}
	}
}
