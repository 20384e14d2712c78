package collector

import (
	"cmp"
	"slices"
	"sync"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/sysfs"
	"github.com/headroom/headroom/collector/internal/tree"
	"github.com/headroom/headroom/internal/cpuset"
)

// Usage measures the owners in the latest reading. It reads only the kernel's
// counters and never calls the kubelet, so it may be called at any rate.
func (c *Collector) Usage() Usage { return c.meter.measure() }

// meter turns the kernel's counters into ones that keep rising while the
// members of the shared pool, and the CPUs of an owner, change.
type meter struct {
	read cgroups.ReadFunc
	// openFiles is nil for a capture.
	openFiles *tree.OpenFiles
	pageBytes int64

	// ownersMu is separate from mu, so that a slow measurement does not delay a reading.
	ownersMu sync.Mutex
	owners   []account.Owner

	mu     sync.Mutex
	closed bool
	pool   CPUUsage
	// containers has the counters of the last measurement, by container id.
	containers map[string]CPUUsage
	cpuBusy    map[int]float64
	ownerBusy  map[[3]string]float64
}

func (m *meter) setOwners(owners []account.Owner) {
	m.ownersMu.Lock()
	defer m.ownersMu.Unlock()
	m.owners = owners
}

func (m *meter) measure() Usage {
	m.ownersMu.Lock()
	owners := m.owners
	m.ownersMu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return Usage{}
	}
	var cpuBusy map[int]float64
	if slices.ContainsFunc(owners, func(owner account.Owner) bool { return !owner.Exclusive.IsEmpty() }) {
		stat, _ := m.read(sysfs.StatFile)
		cpuBusy = sysfs.BusySeconds(stat)
	}
	usage := Usage{Owners: make([]OwnerUsage, 0, len(owners))}
	containers := make(map[string]CPUUsage, len(owners))
	ownerBusy := map[[3]string]float64{}
	for _, owner := range owners {
		measured := OwnerUsage{Namespace: owner.Namespace, Pod: owner.Pod, Container: owner.Container}
		if owner.Cgroup != nil {
			counters := owner.Cgroup.Usage(m.read, m.pageBytes)
			measured.CPU = CPUUsage{counters.CPUSeconds, counters.ThrottledSeconds, counters.PressureSeconds}
			for _, resident := range counters.Resident {
				measured.Resident = append(measured.Resident, ResidentMemory(resident))
			}
			before := m.containers[owner.Cgroup.ID]
			if owner.Shared {
				m.pool = m.pool.plusIncrease(before, measured.CPU)
			}
			containers[owner.Cgroup.ID] = measured.CPU.or(before)
		}
		key := [3]string{owner.Namespace, owner.Pod, owner.Container}
		measured.ExclusiveBusySeconds = m.busy(key, owner.Exclusive, cpuBusy)
		if measured.ExclusiveBusySeconds != nil {
			ownerBusy[key] = *measured.ExclusiveBusySeconds
		}
		usage.Owners = append(usage.Owners, measured)
	}
	// If the cgroups could not be read, their containers must not count as new afterwards.
	if len(containers) > 0 {
		m.containers = containers
		usage.SharedPool = m.pool
	}
	m.cpuBusy = cpuBusy
	m.ownerBusy = ownerBusy
	if m.openFiles != nil {
		m.openFiles.Sweep()
	}
	return usage
}

// busy returns how long an owner's exclusive CPUs have been busy. The count starts with all that those CPUs have run
// since boot, and then grows only while the owner has them.
func (m *meter) busy(owner [3]string, cpus cpuset.Set, now map[int]float64) *float64 {
	if cpus.IsEmpty() {
		return nil
	}
	total, seen := m.ownerBusy[owner]
	for cpu := range cpus.All() {
		seconds, known := now[cpu]
		if !known {
			return nil
		}
		before, had := m.cpuBusy[cpu]
		if !seen {
			total += seconds
		} else if had {
			total += max(0, seconds-before)
		}
	}
	return &total
}

// plusIncrease returns u plus what a container has used between two measurements.
func (u CPUUsage) plusIncrease(before, now CPUUsage) CPUUsage {
	value := func(figure *float64) float64 {
		if figure == nil {
			return 0
		}
		return *figure
	}
	add := func(total, before, now *float64) *float64 {
		if now == nil {
			return total
		}
		return new(value(total) + max(0, *now-value(before)))
	}
	return CPUUsage{
		add(u.Seconds, before.Seconds, now.Seconds),
		add(u.ThrottledSeconds, before.ThrottledSeconds, now.ThrottledSeconds),
		add(u.PressureSeconds, before.PressureSeconds, now.PressureSeconds),
	}
}

// or fills in what u lacks from other.
func (u CPUUsage) or(other CPUUsage) CPUUsage {
	return CPUUsage{
		Seconds:          cmp.Or(u.Seconds, other.Seconds),
		ThrottledSeconds: cmp.Or(u.ThrottledSeconds, other.ThrottledSeconds),
		PressureSeconds:  cmp.Or(u.PressureSeconds, other.PressureSeconds),
	}
}

func (m *meter) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.openFiles != nil {
		m.openFiles.Close()
	}
}
