package metrics

import (
	"slices"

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
			"Time that the containers which run only in the shared pool were throttled by their CPU quotas, summed over containers."),
		pressure: poolSection.metric("headroom_shared_pool_cpu_pressure_seconds_total",
			"Time in which some task of a container that runs only in the shared pool waited for a CPU, summed over containers."),
	}
	poolCPUs = poolSection.metric("headroom_cpu_pool_cpus",
		"CPUs that only a closed group of containers may use. A pool is named by its CPU list.", "cpu_pool", "numa_node")
	poolContainers = poolSection.metric("headroom_cpu_pool_containers",
		"Members of a closed pool.", "cpu_pool")
	poolMember = poolSection.metric("headroom_cpu_pool_member_info",
		"One member of a closed pool.", "cpu_pool", "namespace", "pod", "container")
)

func addPools(s *seriesSet, n node) {
	if n.SharedPoolCpus != nil {
		s.set(sharedCPUs, float64(cpuset.MustParse(*n.SharedPoolCpus).Len()))
	}
	if n.Kubelet != nil && n.ownersKnown() {
		addSharedDemand(s, n.Pods)
	}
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
func addSharedDemand(s *seriesSet, pods []*headroomv1.Pod) {
	// The sums are in thousandths of a CPU, which add up exactly.
	type demand struct{ requests, limits int64 }
	var exact, estimated demand
	var podsWithLimit, podsWithoutLimit float64
	for _, pod := range pods {
		if !slices.ContainsFunc(pod.Containers, runsInSharedPool) {
			continue
		}
		request, hasRequest := millis(pod.Requests["cpu"])
		if !hasRequest && pod.RequestBounds != nil && pod.RequestBounds.MaxMillicpus == nil {
			return
		}
		held, heldByFinished := exclusiveMillis(pod)
		sum := &exact
		// An init container's request can be so large that the pod's request says nothing of the other containers.
		if pod.RequestBounds != nil || heldByFinished {
			sum = &estimated
		}
		limit, limited := millis(pod.Limits["cpu"])
		sum.requests += max(request-held, 0)
		sum.limits += max(limit-held, 0)
		if limited {
			podsWithLimit++
		} else {
			podsWithoutLimit++
		}
	}
	s.set(sharedRequests, float64(exact.requests)/1000, "false")
	s.set(sharedRequests, float64(estimated.requests)/1000, "true")
	s.set(sharedLimits, float64(exact.limits)/1000, "false")
	s.set(sharedLimits, float64(estimated.limits)/1000, "true")
	s.set(sharedPods, podsWithoutLimit, "false")
	s.set(sharedPods, podsWithLimit, "true")
}

func runsInSharedPool(container *headroomv1.Container) bool {
	return !container.Finished && (container.Cpus.GetShared() != "" || container.Cpus.GetReserved() != "")
}

func exclusiveMillis(pod *headroomv1.Pod) (held int64, heldByFinished bool) {
	cpus := cpuset.MustParse(pod.ExclusiveCpus)
	for _, container := range pod.Containers {
		own := cpuset.MustParse(container.Cpus.GetExclusive())
		cpus = cpus.Union(own)
		if container.Finished && !own.IsEmpty() {
			heldByFinished = true
		}
	}
	return 1000 * int64(cpus.Len()), heldByFinished
}
