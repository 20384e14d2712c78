package metrics

import (
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxDistances bounds a table that grows with the square of the NUMA nodes.
const maxDistances = 4096

var (
	machineSection = &section{title: "Machine and NUMA nodes"}

	nodeInfo = machineSection.metric("headroom_node_info",
		"The name that this node has in Headroom.", "node_name")
	machineCPUs = machineSection.metric("headroom_machine_cpus",
		"CPUs (hardware threads) that are online or offline.", "state")
	machineSockets = machineSection.metric("headroom_machine_sockets",
		"Sockets with an online CPU.")
	machineL3Groups = machineSection.metric("headroom_machine_l3_groups",
		"Groups of online CPUs that share a level 3 cache.")
	machineNUMANodes = machineSection.metric("headroom_machine_numa_nodes",
		"NUMA nodes, those without CPUs or memory included.")
	numaCPUs = machineSection.metric("headroom_numa_cpus",
		"Online CPUs that are reserved, exclusive, pooled, shared or unknown. Each is in one state; reserved wins over shared.",
		"numa_node", "state")
	numaMemory = machineSection.metric("headroom_numa_memory_bytes",
		"Memory and huge pages that are reserved, exclusive (pinned), shared or unknown. All sum to MemTotal.",
		"numa_node", "resource", "state")
	numaCores = machineSection.metric("headroom_numa_cores",
		"Cores with an online thread.", "numa_node")
	numaSplitCores = machineSection.metric("headroom_numa_split_cores",
		"Cores whose threads are split between exclusive owners or closed pools, or between such an owner or pool and the shared pool.", "numa_node")
	numaIsolatedCPUs = machineSection.metric("headroom_numa_isolated_cpus",
		"Online CPUs that isolcpus keeps from the kernel's load balancer.", "numa_node")
	numaTicklessCPUs = machineSection.metric("headroom_numa_tickless_cpus",
		"Online CPUs that run without the scheduler tick (nohz_full).", "numa_node")
	numaDistance = machineSection.metric("headroom_numa_distance",
		"Firmware's distance from a NUMA node with CPUs to any NUMA node; 10 is local. Left out above 4,096 pairs.",
		"numa_node", "to_numa_node")
)

func addMachine(s *seriesSet, n node) {
	s.set(nodeInfo, 1, n.Name)
	for _, account := range n.Memory {
		numa := numaLabel(account.NumaNode)
		s.add(numaMemory, float64(account.ReservedBytes), numa, account.Resource, "reserved")
		s.add(numaMemory, float64(account.ExclusiveBytes), numa, account.Resource, "exclusive")
		s.add(numaMemory, float64(account.SharedBytes), numa, account.Resource, "shared")
		s.add(numaMemory, float64(account.UnknownBytes), numa, account.Resource, unknown)
	}
	machine := n.Machine
	if machine == nil {
		return
	}
	s.set(machineCPUs, float64(cpuset.MustParse(machine.OnlineCpus).Len()), "online")
	s.set(machineCPUs, float64(cpuset.MustParse(machine.OfflineCpus).Len()), "offline")
	setUnlessNone(s, machineSockets, len(machine.Sockets))
	setUnlessNone(s, machineL3Groups, len(machine.L3Groups))
	setUnlessNone(s, machineNUMANodes, len(machine.NumaNodes))

	states := cpuStates(n.Cpus)
	for _, numa := range n.numa {
		for _, state := range states {
			s.set(numaCPUs, float64(numa.cpus.Overlap(state.cpus)), numa.name, state.name)
		}
	}
	countPerNUMA(s, n, numaIsolatedCPUs, cpuset.MustParse(machine.IsolatedCpus))
	countPerNUMA(s, n, numaTicklessCPUs, cpuset.MustParse(machine.TicklessCpus))
	if len(machine.Cores) > 0 {
		countPerNUMA(s, n, numaCores, firstThreads(machine.Cores))
		if n.ownersKnown() {
			countPerNUMA(s, n, numaSplitCores, firstThreads(n.SplitCores))
		}
	}
	addDistances(s, machine.NumaNodes)
}

// setUnlessNone sets the count of a part that every machine has. A count of 0 means that it is unknown, so no series
// is set.
func setUnlessNone(s *seriesSet, f *family, count int) {
	if count > 0 {
		s.set(f, float64(count))
	}
}

func countPerNUMA(s *seriesSet, n node, f *family, cpus cpuset.Set) {
	for _, numa := range n.numa {
		s.set(f, float64(numa.cpus.Overlap(cpus)), numa.name)
	}
}

func firstThreads(cores []string) cpuset.Set {
	firsts := make([]int, 0, len(cores))
	for _, core := range cores {
		if first := cpuset.MustParse(core).First(); first >= 0 {
			firsts = append(firsts, first)
		}
	}
	return cpuset.Of(firsts...)
}

func addDistances(s *seriesSet, all []*headroomv1.NumaNode) {
	origins := slices.DeleteFunc(slices.Clone(all), func(numa *headroomv1.NumaNode) bool {
		return numa.Cpus == "" || len(numa.Distances) != len(all)
	})
	if len(origins)*len(all) > maxDistances {
		return
	}
	for _, from := range origins {
		for i, to := range all {
			s.set(numaDistance, float64(from.Distances[i]), numaLabel(from.Id), numaLabel(to.Id))
		}
	}
}
