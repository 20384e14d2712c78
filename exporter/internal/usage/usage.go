// Package usage turns a node's counters into the coarse means that history keeps.
package usage

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// SampleEvery bounds what goes uncounted at each end of a container's life.
	SampleEvery = time.Minute
	period      = 5 * time.Minute
)

type owner struct{ namespace, pod, container string }

// Meter sums up one period after another. The zero value is ready.
type Meter struct {
	began, sampled time.Time
	last           map[owner]collector.OwnerUsage
	// sums has the CPU seconds of each namespace in this period.
	sums map[string]*headroomv1.NamespaceUsage
	// anyRose is set once any CPU counter has risen in this period.
	anyRose bool
	// devices is keyed by each device's name in the API.
	devices map[string]deviceSums
}

// Sample returns the means of a period when the period ends, and otherwise nil. A node whose counters stand still, as
// a capture's do, has means only for its devices.
func (m *Meter) Sample(now time.Time, snapshot *headroomv1.NodeSnapshot, measured collector.Usage) *headroomv1.Usage {
	if m.last == nil || now.Sub(m.sampled) > period {
		*m = Meter{began: now, sampled: now, sums: map[string]*headroomv1.NamespaceUsage{}}
	}
	latest := make(map[owner]collector.OwnerUsage, len(measured.Owners))
	exclusive := exclusiveCPUs(snapshot)
	for _, sum := range m.sums {
		sum.MemoryBytes = 0
	}
	for _, current := range measured.Owners {
		key := owner{current.Namespace, current.Pod, current.Container}
		latest[key] = current
		if m.sums[current.Namespace] == nil {
			m.sums[current.Namespace] = &headroomv1.NamespaceUsage{Namespace: current.Namespace}
		}
		sum := m.sums[current.Namespace]
		before := m.last[key]
		if ran, known := rise(before.CPU.Seconds, current.CPU.Seconds); known {
			sum.Cpus = sum.GetCpus() + ran
			m.anyRose = m.anyRose || ran > 0
		}
		if busy, known := rise(before.ExclusiveBusySeconds, current.ExclusiveBusySeconds); known {
			sum.IdleExclusiveCpus += max(0, float64(exclusive[key])*now.Sub(m.sampled).Seconds()-busy)
		}
		for _, resident := range current.Resident {
			sum.MemoryBytes += resident.Bytes
		}
	}
	m.last = latest
	m.sampled = now
	if now.Sub(m.began) < period-SampleEvery/2 {
		return nil
	}
	return m.finish()
}

func (m *Meter) finish() (means *headroomv1.Usage) {
	length := m.sampled.Sub(m.began)
	devices := m.deviceMeans(length)
	if m.anyRose || devices != nil {
		means = &headroomv1.Usage{Period: durationpb.New(length), Devices: devices}
	}
	if m.anyRose {
		for _, namespace := range slices.Sorted(maps.Keys(m.sums)) {
			sum := m.sums[namespace]
			sum.Cpus = sum.GetCpus() / length.Seconds()
			sum.IdleExclusiveCpus = sum.GetIdleExclusiveCpus() / length.Seconds()
			means.Namespaces = append(means.Namespaces, sum)
		}
	}
	m.began = m.sampled
	m.sums = map[string]*headroomv1.NamespaceUsage{}
	m.anyRose = false
	m.devices = nil
	return means
}

// rise returns how much a counter has risen. The rise is unknown if the counter fell, as when its container
// restarted.
func rise(before, now *float64) (float64, bool) {
	if before == nil || now == nil || *now < *before {
		return 0, false
	}
	return *now - *before, true
}

func exclusiveCPUs(s *headroomv1.NodeSnapshot) map[owner]int {
	counts := map[owner]int{}
	count := func(key owner, list string) {
		cpus, _ := cpuset.Parse(list) // The collector wrote the list, so it parses.
		counts[key] = cpus.Len()
	}
	for _, pod := range append(slices.Clip(s.GetPods()), &headroomv1.Pod{Containers: s.GetContainers()}) {
		count(owner{pod.GetNamespace(), pod.GetName(), ""}, pod.GetExclusiveCpus())
		for _, c := range pod.GetContainers() {
			count(owner{pod.GetNamespace(), pod.GetName(), c.GetName()}, c.GetCpus().GetExclusive())
		}
	}
	return counts
}
