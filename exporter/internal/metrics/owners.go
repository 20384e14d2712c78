package metrics

import (
	"cmp"
	"strconv"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// cgroupSource is the source without which drift cannot be seen.
const cgroupSource = "cgroups"

var (
	ownerSection = &section{title: "Owners"}

	driftContainers = ownerSection.metric("headroom_cpuset_drift_containers",
		"Containers whose cpuset has differed from what the kubelet granted for longer than the kubelet takes to reconcile them.")
	misalignedContainers = ownerSection.metric("headroom_misaligned_containers",
		"Containers whose exclusive or pooled CPUs, pinned memory and devices are not all on the same NUMA nodes.")
	finishedCPUs = ownerSection.metric("headroom_finished_init_cpus",
		"Exclusive CPUs that finished init containers still hold.", "numa_node")
	omittedOwners = ownerSection.metric("headroom_owners_omitted",
		"Owners of exclusive CPUs or devices that have no series, because the node's limit on series is reached. Only with --owner-metrics=exclusive.")
	containerInfo = ownerSection.metric("headroom_container_info",
		"One container. The kind is app, init, sidecar or unknown; finished marks an init container that has ended.",
		"namespace", "pod", "container", "kind", "finished", "qos_class", "runtime")
	containerCPUs = ownerSection.metric("headroom_container_cpus",
		"CPUs that an owner has in each state. Only exclusive CPUs can be summed over owners.",
		"namespace", "pod", "container", "numa_node", "state")
	containerPinned = ownerSection.metric("headroom_container_pinned_memory_bytes",
		"Memory that the kubelet pinned to a set of NUMA nodes for an owner.",
		"namespace", "pod", "container", "numa_node", "resource")
	containerDrift = ownerSection.metric("headroom_container_cpuset_drift",
		"1 for each container that headroom_cpuset_drift_containers counts; others have no series.", "namespace", "pod", "container")
	containerMisaligned = ownerSection.metric("headroom_container_misaligned",
		"1 for each container that headroom_misaligned_containers counts; others have no series.", "namespace", "pod", "container")
	containerUsage = cpuUsageFamilies{
		seconds: ownerSection.metric("headroom_container_cpu_usage_seconds_total",
			"CPU time that an owner used.", "namespace", "pod", "container"),
		throttled: ownerSection.metric("headroom_container_cpu_throttled_seconds_total",
			"Time that an owner was held back by its CPU quota.", "namespace", "pod", "container"),
		pressure: ownerSection.metric("headroom_container_cpu_pressure_seconds_total",
			"Time in which some task of an owner waited for a CPU.", "namespace", "pod", "container"),
	}
	containerBusy = ownerSection.metric("headroom_container_exclusive_cpu_busy_seconds_total",
		"Time that an owner's exclusive CPUs spent running anything at all, summed over those CPUs.", "namespace", "pod", "container")
	containerResident = ownerSection.metric("headroom_container_resident_memory_bytes",
		"An owner's anonymous and file-backed memory on a NUMA node.", "namespace", "pod", "container", "numa_node")
)

var containerKinds = map[headroomv1.ContainerKind]string{
	headroomv1.ContainerKind_CONTAINER_KIND_APP:     "app",
	headroomv1.ContainerKind_CONTAINER_KIND_INIT:    "init",
	headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR: "sidecar",
}

func addOwners(s *seriesSet, n node) {
	for _, pod := range n.Pods {
		addHoldings(s, n, pod, "", &headroomv1.CpuStates{Exclusive: pod.ExclusiveCpus}, pod.Memory)
	}
	var drifting, misaligned float64
	var heldByFinished cpuset.Set
	for pod, container := range n.containers() {
		namespace := pod.GetNamespace()
		podName := pod.GetName()
		qos := ""
		if pod != nil {
			qos = cmp.Or(pod.QosClass, unknown)
		}
		s.set(containerInfo, 1, namespace, podName, container.Name,
			cmp.Or(containerKinds[container.Kind], unknown), strconv.FormatBool(container.Finished), qos, container.Runtime)
		addHoldings(s, n, pod, container.Name, container.Cpus, container.Memory)
		if container.Drift {
			drifting++
			s.set(containerDrift, 1, namespace, podName, container.Name)
		}
		if container.Misaligned {
			misaligned++
			s.set(containerMisaligned, 1, namespace, podName, container.Name)
		}
		if container.Finished {
			heldByFinished = heldByFinished.Union(cpuset.MustParse(container.Cpus.GetExclusive()))
		}
	}
	if !n.ownersKnown() {
		return
	}
	s.set(misalignedContainers, misaligned)
	if n.sourceOK(cgroupSource) {
		s.set(driftContainers, drifting)
	}
	if n.Kubelet != nil {
		countPerNUMA(s, n, finishedCPUs, heldByFinished)
	}
}

func addHoldings(s *seriesSet, n node, pod *headroomv1.Pod, container string, cpus *headroomv1.CpuStates, memory []*headroomv1.MemoryBlock) {
	for _, state := range cpuStates(cpus) {
		for numa, count := range n.byNUMA(state.cpus) {
			s.add(containerCPUs, count, pod.GetNamespace(), pod.GetName(), container, numa, state.name)
		}
	}
	for _, block := range memory {
		s.add(containerPinned, float64(block.Bytes), pod.GetNamespace(), pod.GetName(), container, numaLabel(block.NumaNodes...), block.Resource)
	}
}

func addOwnerUsage(s *seriesSet, owners []collector.OwnerUsage) {
	for _, owner := range owners {
		containerUsage.add(s, owner.CPU, owner.Namespace, owner.Pod, owner.Container)
		s.addKnown(containerBusy, owner.ExclusiveBusySeconds, owner.Namespace, owner.Pod, owner.Container)
		for _, resident := range owner.Resident {
			s.add(containerResident, float64(resident.Bytes), owner.Namespace, owner.Pod, owner.Container, strconv.Itoa(resident.NUMANode))
		}
	}
}

type cpuUsageFamilies struct{ seconds, throttled, pressure *family }

func (f cpuUsageFamilies) add(s *seriesSet, usage collector.CPUUsage, labels ...string) {
	s.addKnown(f.seconds, usage.Seconds, labels...)
	s.addKnown(f.throttled, usage.ThrottledSeconds, labels...)
	s.addKnown(f.pressure, usage.PressureSeconds, labels...)
}
