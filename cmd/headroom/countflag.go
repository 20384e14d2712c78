package main

import (
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// setCount applies --count. The answer is then for exactly that many, so no workload stays elastic.
func setCount(request *headroomv1.PlacementRequest, count int32) {
	workloads := byWorkload(request.Pods)
	groupAt := map[string]int{}
	for _, gang := range request.Gangs {
		if gang.Workers == nil {
			continue
		}
		at, isKnown := groupAt[gang.GetGroup().GetName()]
		if !isKnown {
			at = len(workloads)
			workloads = append(workloads, nil)
		}
		workloads[at] = append(workloads[at], gang.Workers)
		if gang.Group != nil {
			groupAt[gang.Group.Name] = at
			gang.Group.MinPods = 0
		}
	}
	resized := map[*headroomv1.PodSpec]bool{}
	for _, pods := range workloads {
		for _, pod := range workersAmong(pods) {
			resized[pod] = max(1, pod.Count) != count
			pod.Count = count
			pod.EveryNode = false
			if pod.Update != nil {
				pod.Update.KeepsReplicas = false
				pod.Update.ScalesToZero = false
			}
		}
		for _, pod := range pods {
			pod.Elastic = nil
		}
	}
	for _, gang := range request.Gangs {
		if resized[gang.Workers] {
			// The member names belonged to the ranks of the old size.
			gang.MemberNames = nil
		}
	}
}

// workersAmong returns those of one workload's pod sets that scale, so that a head or a launcher stays single.
// If each set is a single pod, the last set is the workers.
func workersAmong(pods []*headroomv1.PodSpec) []*headroomv1.PodSpec {
	workers := slices.DeleteFunc(slices.Clone(pods), func(pod *headroomv1.PodSpec) bool {
		return max(pod.Count, pod.GetElastic().GetMax()) <= 1
	})
	if len(workers) == 0 {
		return pods[len(pods)-1:]
	}
	return workers
}

// byWorkload groups the pod sets that come from one object.
func byWorkload(pods []*headroomv1.PodSpec) [][]*headroomv1.PodSpec {
	var workloads [][]*headroomv1.PodSpec
	for i, pod := range pods {
		name := pod.GetUpdate().GetWorkload()
		isSameObject := i > 0 && name != "" && name == pods[i-1].GetUpdate().GetWorkload() && pod.Namespace == pods[i-1].Namespace
		if !isSameObject {
			workloads = append(workloads, nil)
		}
		last := len(workloads) - 1
		workloads[last] = append(workloads[last], pod)
	}
	return workloads
}
