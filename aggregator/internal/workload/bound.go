package workload

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Bound undoes fleet.Pod.Bound. The spec has passed manifest.Check, and errors begin with the field.
func Bound(bound *headroomv1.BoundPod) (*fleet.Pod, error) {
	requests, err := amount.Parse(bound.GetRequests())
	if err != nil {
		return nil, fmt.Errorf("requests.%w", err)
	}
	pod := Resident(bound.GetName(), bound.GetSpec())
	pod.UID, pod.Pending, pod.Fate, pod.Reported = bound.GetUid(), !bound.GetAdmitted(), bound.GetFate(), bound.GetReported()
	if pod.Whole, pod.Workload = fleet.WholeOf(bound.GetSpec()), bound.GetWorkload(); len(requests) > 0 {
		pod.Requests = admission.NewPod(nil, requests, false).Requests()
	}
	return pod, nil
}

// SpecOf returns what a pod asked for, as far as its node's report tells. That
// has no rules, and of a pod that is not split by its grants, one container.
func SpecOf(pod *headroomv1.Pod) *headroomv1.PodSpec {
	spec := &headroomv1.PodSpec{Name: pod.GetName(), Namespace: pod.GetNamespace()}
	requests, _ := amount.Parse(pod.GetRequests()) // What is malformed is 0.
	maps.DeleteFunc(requests, func(name string, n int64) bool { return n == 0 || amount.IsClass(name) || name == amount.Pods })
	guaranteed := pod.GetQosClass() == string(corev1.PodQOSGuaranteed)
	add := func(name string, amounts amount.Map) {
		c := &headroomv1.ContainerSpec{Name: name, Requests: map[string]string{}, Limits: map[string]string{}}
		for resource, n := range amounts {
			if c.Requests[resource] = amount.Format(resource, n); guaranteed || resource != amount.CPU && resource != amount.Memory {
				c.Limits[resource] = c.GetRequests()[resource]
			}
		}
		spec.Containers = append(spec.Containers, c)
	}
	if parts := splitByGrants(pod, requests); parts != nil {
		for i, part := range parts {
			add(fmt.Sprint("app-", i), part)
		}
	} else {
		add("app", requests)
	}
	return spec
}

// splitByGrants returns nil unless several containers each have exclusive CPUs and together all of the pod's.
func splitByGrants(pod *headroomv1.Pod, requests amount.Map) (parts []amount.Map) {
	left := maps.Clone(requests)
	for _, c := range pod.GetContainers() {
		cpus, _ := cpuset.Parse(c.GetGrantedCpus()) // What is malformed is empty.
		if c.GetKind() == headroomv1.ContainerKind_CONTAINER_KIND_INIT {
			continue
		} else if cpus.IsEmpty() {
			return nil
		}
		part := amount.Map{amount.CPU: int64(cpus.Len()) * amount.PerCPU}
		for _, block := range c.GetMemory() {
			if amount.IsMemory(block.GetResource()) {
				part[block.GetResource()] += min(max(0, block.GetBytes()), amount.Max)
			}
		}
		for _, d := range c.GetDevices() {
			if requests[d.GetResource()] > 0 {
				part[d.GetResource()]++
			}
		}
		if part[amount.Memory] == 0 {
			part[amount.Memory] = requests[amount.Memory] / int64(len(pod.GetContainers()))
		}
		left[amount.CPU], parts = left[amount.CPU]-part[amount.CPU], append(parts, part)
	}
	if len(parts) < 2 || left[amount.CPU] != 0 {
		return nil
	}
	return parts
}
