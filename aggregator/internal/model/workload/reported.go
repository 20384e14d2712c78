package workload

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// reportedContainer is a container of a pod that is known only from its node's report.
type reportedContainer struct {
	kind     headroomv1.ContainerKind
	requests amount.Map
}

// keepsRunning reports whether the container is an app container or a sidecar.
func (c reportedContainer) keepsRunning() bool {
	return c.kind != headroomv1.ContainerKind_CONTAINER_KIND_INIT
}

// SpecOf returns what a pod asked for, as far as its node's report tells. The spec has no rules.
//
// A report has the whole pod's requests and each container's grants. So each container asks
// for what it was granted, and the rest is divided among the containers without such a grant.
func SpecOf(pod *headroomv1.Pod) *headroomv1.PodSpec {
	requests, _ := amount.Parse(pod.GetRequests()) // A malformed amount is read as 0.
	maps.DeleteFunc(requests, func(name string, n int64) bool { return n == 0 || amount.IsClass(name) || name == amount.Pods })
	guaranteed := pod.GetQosClass() == string(corev1.PodQOSGuaranteed)

	containers := containersOf(pod, requests, guaranteed)
	if len(containers) == 1 {
		return &headroomv1.PodSpec{
			Name:       pod.GetName(),
			Namespace:  pod.GetNamespace(),
			Containers: []*headroomv1.ContainerSpec{specOfContainer("app", requests, guaranteed)},
		}
	}
	spec := &headroomv1.PodSpec{Name: pod.GetName(), Namespace: pod.GetNamespace(), Overhead: map[string]string{}}
	for resource, total := range requests {
		rest := divide(containers, resource, total, guaranteed)
		if rest > 0 {
			spec.Overhead[resource] = amount.Format(resource, rest)
		}
	}
	for _, c := range containers {
		switch c.kind {
		case headroomv1.ContainerKind_CONTAINER_KIND_INIT, headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR:
			converted := specOfContainer(fmt.Sprint("init-", len(spec.InitContainers)), c.requests, guaranteed)
			converted.Sidecar = c.keepsRunning()
			spec.InitContainers = append(spec.InitContainers, converted)
		default:
			spec.Containers = append(spec.Containers, specOfContainer(fmt.Sprint("app-", len(spec.Containers)), c.requests, guaranteed))
		}
	}
	return spec
}

// containersOf returns the containers that a resource manager would tell apart, each with what it was granted.
// At least one of them is an app container.
func containersOf(pod *headroomv1.Pod, requests amount.Map, guaranteed bool) []reportedContainer {
	var containers []reportedContainer
	hasApp := false
	for _, c := range pod.GetContainers() {
		container := reportedContainer{kind: c.GetKind(), requests: grantsOf(c, requests)}
		if len(container.requests) == 0 && !guaranteed {
			continue
		}
		containers = append(containers, container)
		if container.keepsRunning() && container.kind != headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR {
			hasApp = true
		}
	}
	if !hasApp {
		containers = append(containers, reportedContainer{requests: amount.Map{}})
	}
	return containers
}

// grantsOf returns a container's grants of the resources that its pod requests.
func grantsOf(c *headroomv1.Container, requests amount.Map) amount.Map {
	granted := amount.Map{}
	cpus, _ := cpuset.Parse(c.GetGrantedCpus()) // A malformed set is read as empty.
	granted[amount.CPU] = int64(cpus.Len()) * amount.PerCPU
	for _, block := range c.GetMemory() {
		if amount.IsMemory(block.GetResource()) {
			granted[block.GetResource()] += min(max(0, block.GetBytes()), amount.Max)
		}
	}
	for _, device := range c.GetDevices() {
		granted[device.GetResource()]++
	}
	maps.DeleteFunc(granted, func(resource string, n int64) bool { return n == 0 || requests[resource] == 0 })
	return granted
}

// divide shares out the pod's total of one resource, less the grants, among the containers without a grant. It
// returns the part that no container gets, which still counts against the node.
func divide(containers []reportedContainer, resource string, total int64, guaranteed bool) int64 {
	var ungranted []reportedContainer
	var running, largestInit int64
	for _, c := range containers {
		switch {
		case !c.keepsRunning():
			largestInit = max(largestInit, c.requests[resource])
		case c.requests[resource] == 0:
			ungranted = append(ungranted, c)
		default:
			running += c.requests[resource]
		}
	}
	if resource != amount.CPU && resource != amount.Memory {
		if running+largestInit == 0 {
			ungranted[len(ungranted)-1].requests[resource] = total
			return 0
		}
		return total - max(running, largestInit)
	}
	for _, c := range ungranted {
		c.requests[resource] = evenShare(resource, total-running, len(ungranted))
	}
	running += int64(len(ungranted)) * evenShare(resource, total-running, max(1, len(ungranted)))
	for _, c := range containers {
		if guaranteed && c.requests[resource] == 0 {
			c.requests[resource] = 1 // The pod stays Guaranteed only if each init container has a request too.
		}
	}
	return total - max(running, largestInit)
}

// evenShare divides an amount among containers. A share of CPU is never a whole
// number, because no grant shows that the container would get exclusive CPUs.
func evenShare(resource string, total int64, containers int) int64 {
	share := max(1, total/int64(containers))
	if resource == amount.CPU && share%amount.PerCPU == 0 {
		return share - 1
	}
	return share
}

func specOfContainer(name string, requests amount.Map, guaranteed bool) *headroomv1.ContainerSpec {
	c := &headroomv1.ContainerSpec{Name: name, Requests: map[string]string{}, Limits: map[string]string{}}
	for resource, n := range requests {
		c.Requests[resource] = amount.Format(resource, n)
		mayOvercommit := resource == amount.CPU || resource == amount.Memory
		if guaranteed || !mayOvercommit {
			c.Limits[resource] = c.Requests[resource]
		}
	}
	return c
}
