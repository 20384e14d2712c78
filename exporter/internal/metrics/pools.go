package metrics

import (
	"slices"
	"strconv"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	poolSection = &section{title: "The shared pool and closed pools"}

	sharedCPUs = poolSection.metric("headroom_shared_pool_cpus",
		"CPUs that shared containers may run on, the reserved ones included unless the reservation is strict.")
	sharedRequests = poolSection.metric("headroom_shared_pool_requested_cpus",
		"CPU requests of the pods that run in the shared pool, less the CPUs that they hold exclusively.", "estimated")
	sharedLimits = poolSection.metric("headroom_shared_pool_limit_cpus",
		"CPU limits of the pods that run in the shared pool and have a limit, less the CPUs that they hold exclusively.", "estimated")
	sharedPods = poolSection.metric("headroom_shared_pool_pods",
		"Pods that run in the shared pool, with or without a CPU limit.", "limited")
	sharedUsage = cpuUsageFamilies{
		seconds: poolSection.metric("headroom_shared_pool_cpu_usage_seconds_total",
			"CPU time used by the containers that run only in the shared pool."),
		throttled: poolSection.metric("headroom_shared_pool_cpu_throttled_seconds_total",
			"Time that those containers were held back by their quotas, summed over containers."),
		pressure: poolSection.metric("headroom_shared_pool_cpu_pressure_seconds_total",
			"Time in which some task of one of those containers waited for a CPU, summed over containers."),
	}
	poolCPUs = poolSection.metric("headroom_cpu_pool_cpus",
		"CPUs that only a closed group of containers may use. A pool is named by its CPU list.", "cpu_pool", "numa_node")
	poolContainers = poolSection.metric("headroom_cpu_pool_containers",
		"Members of a closed pool.", "cpu_pool")
	poolMember = poolSection.metric("headroom_cpu_pool_member_info",
		"One member of a closed pool.", "cpu_pool", "namespace", "pod", "container")
)

func addPools(s *sheet, n node, usage collector.CPUUsage) {
	if n.SharedPoolCpus != nil {
		s.set(sharedCPUs, float64(cpuset.MustParse(*n.SharedPoolCpus).Len()))
	}
	if n.Kubelet != nil && n.ownersKnown() {
		addSharedDemand(s, n.Pods)
	}
	sharedUsage.add(s, usage)
	for _, pool := range n.CpuPools {
		for numa, count := range n.byNUMA(cpuset.MustParse(pool.Cpus)) {
			s.add(poolCPUs, count, pool.Cpus, numa)
		}
		s.add(poolContainers, float64(len(pool.Members)), pool.Cpus)
		for _, member := range pool.Members {
			s.set(poolMember, 1, pool.Cpus, member.Namespace, member.Pod, member.Container)
		}
	}
}

// addSharedDemand adds nothing if one pod's demand is unknown: a partial sum
// would pass for a lightly loaded pool.
func addSharedDemand(s *sheet, pods []*headroomv1.Pod) {
	// In thousandths of a CPU, which sum exactly.
	requests := map[bool]int64{}
	limits := map[bool]int64{}
	counts := map[bool]float64{}
	for _, pod := range pods {
		if !slices.ContainsFunc(pod.Containers, runsInSharedPool) {
			continue
		}
		request, hasRequest := millis(pod.Requests["cpu"])
		if !hasRequest && pod.RequestBounds != nil && pod.RequestBounds.MaxMillicpus == nil {
			return
		}
		held, heldByFinished := exclusiveMillis(pod)
		// An init container's request can hide those of the others in the pod's.
		estimated := pod.RequestBounds != nil || heldByFinished
		requests[estimated] += max(request-held, 0)
		limit, limited := millis(pod.Limits["cpu"])
		limits[estimated] += max(limit-held, 0)
		counts[limited]++
	}
	for _, which := range []bool{false, true} {
		s.set(sharedRequests, float64(requests[which])/1000, strconv.FormatBool(which))
		s.set(sharedLimits, float64(limits[which])/1000, strconv.FormatBool(which))
		s.set(sharedPods, counts[which], strconv.FormatBool(which))
	}
}

func runsInSharedPool(container *headroomv1.Container) bool {
	return !container.Finished && (container.Cpus.GetShared() != "" || container.Cpus.GetReserved() != "")
}

func exclusiveMillis(pod *headroomv1.Pod) (held int64, heldByFinished bool) {
	cpus := cpuset.MustParse(pod.ExclusiveCpus)
	for _, container := range pod.Containers {
		own := cpuset.MustParse(container.Cpus.GetExclusive())
		cpus = cpus.Union(own)
		heldByFinished = heldByFinished || container.Finished && !own.IsEmpty()
	}
	return 1000 * int64(cpus.Len()), heldByFinished
}
