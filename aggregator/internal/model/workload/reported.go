package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// reportedContainer is a container of a pod that is known only from its node's report.
type reportedContainer struct {
	role     kubelet.Role
	requests amount.Map
}

// keepsRunning reports whether the container is an app container or a sidecar.
func (c reportedContainer) keepsRunning() bool {
	return c.role != kubelet.Init
}

// SpecOf returns what a pod of a report asked for, as far as that report tells. The spec has no rules.
//
// A report has the whole pod's requests and each container's grants. So each container asks
// for what it was granted, and the rest is divided among the containers without such a grant.
func SpecOf(pod *model.Pod) *model.PodSpec {
	requests := amount.Map{}
	for _, request := range pod.ReportedRequests {
		if !amount.IsClass(request.Resource) && request.Resource != amount.Pods {
			requests[request.Resource] = request.Amount
		}
	}
	spec := &model.PodSpec{}
	spec.Namespace, spec.Name, _ = strings.Cut(pod.Name, "/")
	containers := containersOf(pod, requests)
	if len(containers) == 1 {
		spec.Containers = []model.ContainerSpec{specOfContainer("app", requests, pod.Guaranteed)}
		return spec
	}
	spec.Overhead = corev1.ResourceList{}
	for resource, total := range requests {
		rest := divide(containers, resource, total, pod.Guaranteed)
		if rest > 0 {
			spec.Overhead[corev1.ResourceName(resource)] = amount.Quantity(resource, rest)
		}
	}
	for _, c := range containers {
		if c.role == kubelet.App {
			spec.Containers = append(spec.Containers, specOfContainer(fmt.Sprint("app-", len(spec.Containers)), c.requests, pod.Guaranteed))
			continue
		}
		converted := specOfContainer(fmt.Sprint("init-", len(spec.InitContainers)), c.requests, pod.Guaranteed)
		converted.Sidecar = c.role == kubelet.Sidecar
		spec.InitContainers = append(spec.InitContainers, converted)
	}
	return spec
}

// containersOf returns the containers that a resource manager would tell apart, each with what it was granted.
// At least one of them is an app container.
func containersOf(pod *model.Pod, requests amount.Map) []reportedContainer {
	var containers []reportedContainer
	for _, c := range pod.Grants.ByContainer() {
		container := reportedContainer{role: c.Role, requests: grantsOf(c, requests)}
		if len(container.requests) > 0 || pod.Guaranteed {
			containers = append(containers, container)
		}
	}
	if !slices.ContainsFunc(containers, func(c reportedContainer) bool { return c.role == kubelet.App }) {
		containers = append(containers, reportedContainer{role: kubelet.App, requests: amount.Map{}})
	}
	return containers
}

// grantsOf returns a container's grants of the resources that its pod requests.
func grantsOf(c kubelet.ContainerGrants, requests amount.Map) amount.Map {
	granted := amount.Map{amount.CPU: int64(c.CPUs.Len()) * amount.PerCPU}
	for _, block := range c.Memory {
		if amount.IsMemory(block.Resource) {
			granted[block.Resource] += min(max(0, block.Bytes), amount.Max)
		}
	}
	for _, device := range c.Devices {
		granted[device.Resource]++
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

func specOfContainer(name string, requests amount.Map, guaranteed bool) model.ContainerSpec {
	c := model.ContainerSpec{Name: name, Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for resource, n := range requests {
		key := corev1.ResourceName(resource)
		c.Requests[key] = amount.Quantity(resource, n)
		mayOvercommit := resource == amount.CPU || resource == amount.Memory
		if guaranteed || !mayOvercommit {
			c.Limits[key] = c.Requests[key]
		}
	}
	return c
}
