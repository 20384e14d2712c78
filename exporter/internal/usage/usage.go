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
	// sums has CPU seconds, and moved is set once any counter has risen.
	sums  map[string]*headroomv1.NamespaceUsage
	moved bool
}

// Sample returns the means of a period at its end, and else nil. A node whose counters stand still, as a capture's do, has none.
func (m *Meter) Sample(now time.Time, snapshot *headroomv1.NodeSnapshot, measured collector.Usage) *headroomv1.Usage {
	if m.last == nil || now.Sub(m.sampled) > period {
		*m = Meter{began: now, sampled: now, sums: map[string]*headroomv1.NamespaceUsage{}}
	}
	current := make(map[owner]collector.OwnerUsage, len(measured.Owners))
	exclusive := exclusiveCPUs(snapshot)
	for _, sum := range m.sums {
		sum.MemoryBytes = 0
	}
	for _, is := range measured.Owners {
		key := owner{is.Namespace, is.Pod, is.Container}
		current[key] = is
		if m.sums[is.Namespace] == nil {
			m.sums[is.Namespace] = &headroomv1.NamespaceUsage{Namespace: is.Namespace}
		}
		sum := m.sums[is.Namespace]
		was := m.last[key]
		if ran, known := rise(was.CPU.Seconds, is.CPU.Seconds); known {
			sum.Cpus = sum.GetCpus() + ran
			m.moved = m.moved || ran > 0
		}
		if busy, known := rise(was.ExclusiveBusySeconds, is.ExclusiveBusySeconds); known {
			sum.IdleExclusiveCpus += max(0, float64(exclusive[key])*now.Sub(m.sampled).Seconds()-busy)
		}
		for _, resident := range is.Resident {
			sum.MemoryBytes += resident.Bytes
		}
	}
	m.last = current
	m.sampled = now
	if now.Sub(m.began) < period-SampleEvery/2 {
		return nil
	}
	return m.finish()
}

func (m *Meter) finish() (means *headroomv1.Usage) {
	if length := m.sampled.Sub(m.began); m.moved {
		means = &headroomv1.Usage{Period: durationpb.New(length)}
		for _, namespace := range slices.Sorted(maps.Keys(m.sums)) {
			sum := m.sums[namespace]
			sum.Cpus = sum.GetCpus() / length.Seconds()
			sum.IdleExclusiveCpus = sum.GetIdleExclusiveCpus() / length.Seconds()
			means.Namespaces = append(means.Namespaces, sum)
		}
	}
	m.began = m.sampled
	m.sums = map[string]*headroomv1.NamespaceUsage{}
	m.moved = false
	return means
}

// rise is unknown for a counter that fell, as when its container restarted.
func rise(before, now *float64) (float64, bool) {
	if before == nil || now == nil || *now < *before {
		return 0, false
	}
	return *now - *before, true
}

func exclusiveCPUs(s *headroomv1.NodeSnapshot) map[owner]int {
	counts := map[owner]int{}
	count := func(key owner, list string) {
		cpus, _ := cpuset.Parse(list) // The collector wrote it.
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
