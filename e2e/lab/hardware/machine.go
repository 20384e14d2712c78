// Package hardware makes up the machines and devices that the lab shows to a kubelet.
package hardware

import "github.com/headroom/headroom/internal/cpuset"

// CPU is one logical CPU.
type CPU struct {
	ID int `json:"id"`
	// Core is sysfs's core_id, which is unique only within a socket.
	Core   int `json:"core"`
	Socket int `json:"socket"`
	NUMA   int `json:"numa"`
	// L3 is absent where each NUMA node has one cache.
	L3 *int `json:"l3,omitempty"`
}

// NUMANode is one NUMA node.
type NUMANode struct {
	ID int `json:"id"`
	// MemoryBytes is MemTotal, so it includes huge pages.
	MemoryBytes int64 `json:"memory_bytes"`
	// HugePages is the number of pages of each size.
	HugePages map[string]int64 `json:"hugepages"`
	Distances []int            `json:"distances"`
}

// Machine is a host's CPUs and memory.
type Machine struct {
	Threads int        `json:"threads_per_core"`
	CPUs    []CPU      `json:"cpus"`
	NUMA    []NUMANode `json:"numa"`
	// GPUNUMANodes is as in Shape. A recording has the devices themselves.
	GPUNUMANodes []int `json:"-"`
}

// Shape is a machine in a few figures.
type Shape struct {
	// Either of Sockets and NUMANodes may be a multiple of the other.
	Sockets, NUMANodes int
	// CPULess is the number of further NUMA nodes, which have only memory.
	CPULess               int
	CoresPerNUMA, Threads int
	// CoresPerL3 is 0 for one cache per NUMA node.
	CoresPerL3 int
	// Interleaved deals CPU ids to the NUMA nodes in turn, as some firmware does.
	Interleaved bool
	// UnevenDistances makes the closest NUMA nodes differ from those with neighbouring ids.
	UnevenDistances bool
	// GPUNUMANodes lists the NUMA nodes that have GPUs. It is nil if all do.
	GPUNUMANodes []int
}

// Machine numbers CPUs as Linux does on x86: all first threads, then all siblings.
func (s Shape) Machine() Machine {
	m := Machine{Threads: s.Threads, GPUNUMANodes: s.GPUNUMANodes}
	cores := s.NUMANodes * s.CoresPerNUMA
	coresPerSocket := cores / s.Sockets
	for id := range cores * s.Threads {
		core := id % cores
		if s.Interleaved {
			core = core%s.NUMANodes*s.CoresPerNUMA + core/s.NUMANodes
		}
		cpu := CPU{ID: id, Core: core % coresPerSocket, Socket: core / coresPerSocket, NUMA: core / s.CoresPerNUMA}
		if s.CoresPerL3 > 0 {
			cpu.L3 = new(core / s.CoresPerL3)
		}
		m.CPUs = append(m.CPUs, cpu)
	}
	for a := range s.NUMANodes + s.CPULess {
		node := NUMANode{ID: a, MemoryBytes: 32 << 30, HugePages: map[string]int64{"2Mi": 512, "1Gi": 4}}
		for b := range s.NUMANodes + s.CPULess {
			node.Distances = append(node.Distances, s.distance(a, b))
		}
		m.NUMA = append(m.NUMA, node)
	}
	return m
}

func (s Shape) distance(a, b int) int {
	switch {
	case a == b:
		return 10
	case s.UnevenDistances:
		return 12 + 4*((a+1)*(b+1)*3%7)
	case max(a, b) >= s.NUMANodes:
		return 80
	case a*s.Sockets/s.NUMANodes == b*s.Sockets/s.NUMANodes:
		return 12
	default:
		return 32
	}
}

func (c CPU) cache() int {
	if c.L3 != nil {
		return *c.L3
	}
	return c.NUMA
}

func (m Machine) cpusWhere(keep func(CPU) bool) cpuset.Set {
	var ids []int
	for _, cpu := range m.CPUs {
		if keep(cpu) {
			ids = append(ids, cpu.ID)
		}
	}
	return cpuset.Of(ids...)
}

// CPUsOn returns the CPUs of one NUMA node.
func (m Machine) CPUsOn(numa int) cpuset.Set {
	return m.cpusWhere(func(c CPU) bool { return c.NUMA == numa })
}
