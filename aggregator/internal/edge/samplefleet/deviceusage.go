package samplefleet

import (
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// deviceUsage returns what the GPUs do in the first hour of the step.
func (s *simulation) deviceUsage() map[string][]capacity.DevicePeriod {
	all := map[string][]capacity.DevicePeriod{}
	for _, n := range slices.Concat(s.pools...) {
		period := capacity.DevicePeriod{Start: s.step.Start, End: s.step.Start.Add(time.Hour)}
		utilization := map[string]float64{}
		for i, pod := range n.GetPods() {
			for _, device := range pod.GetContainers()[0].GetDevices() {
				utilization[device.GetId()] = gpuUtilization(n.jobs[i], pod.GetName(), s.clock)
			}
		}
		for _, device := range n.GetDevices() {
			usage := history.DeviceUsage{Device: device.GetId(), Utilization: utilization[device.GetId()]}
			usage.MemoryBytes = new(int64((2 + 20*usage.Utilization) * (1 << 30)))
			period.Devices = append(period.Devices, usage)
		}
		if period.Devices != nil {
			all[n.GetName()] = []capacity.DevicePeriod{period}
		}
	}
	return all
}

// gpuUtilization returns how busy a pod keeps its GPUs. Notebooks rest at night, and a few pods have been forgotten.
func gpuUtilization(j job, pod string, at time.Time) float64 {
	// A pod's name ends in random hexadecimal digits, so one pod in sixteen ends in 0.
	isForgotten := strings.HasSuffix(pod, "0") && (j.Name == "lab" || j.Name == "finetune")
	isResting := j.Name == "lab" && (at.Hour() < 6 || at.Hour() >= 18)
	if isForgotten || isResting {
		return 0
	}
	return j.utilization
}
