package workload

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/vgpu"
)

// Shape returns what a pod asks of a kubelet, after giving it the defaults
// that the API server would.
func Shape(pod *corev1.Pod) *kubelet.Pod {
	defaultRequests(pod)
	// While a pod or a container is being resized, the larger of its old and new requests counts.
	requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool { return isNeverAllocatable(string(name)) })

	if !helpers.IsPodLevelResourcesSet(pod) {
		guaranteed := isGuaranteed(pod)
		return kubelet.NewPod(kubeletContainers(pod, func(corev1.Container) bool { return guaranteed }), Amounts(requests))
	}
	unpinned := kubeletContainers(pod, func(corev1.Container) bool { return false })
	return kubelet.NewPod(unpinned, Amounts(requests)).WithPodLevel(podLevelOf(pod))
}

// isNeverAllocatable reports whether a resource is a class, or one that only HAMi's scheduler counts.
func isNeverAllocatable(name string) bool { return amount.IsClass(name) || vgpu.IsSchedulerOnly(name) }

// podLevelOf returns what the resource managers would see of a pod with pod-level resources.
func podLevelOf(pod *corev1.Pod) kubelet.PodLevel {
	whole := corev1.Container{Resources: *pod.Spec.Resources.DeepCopy()}
	guaranteed := hasEqualRequestsAndLimits(whole)
	// The API server gives the pod the huge pages of its containers, unless the pod states its own.
	for name, sum := range helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{}) {
		_, isStated := whole.Resources.Requests[name]
		if guaranteed && !isStated && amount.IsMemory(string(name)) {
			whole.Resources.Requests[name] = sum
		}
	}
	return kubelet.PodLevel{
		Whole:      kubeletContainer(whole, kubelet.App, guaranteed),
		Containers: kubeletContainers(pod, func(c corev1.Container) bool { return guaranteed && hasEqualRequestsAndLimits(c) }),
	}
}

// kubeletContainers converts a pod's containers in starting order. isPinned says on which of them the CPU Manager and
// the Memory Manager act.
func kubeletContainers(pod *corev1.Pod, isPinned func(corev1.Container) bool) []kubelet.Container {
	var containers []kubelet.Container
	for _, c := range pod.Spec.InitContainers {
		role := kubelet.Init
		if isSidecar(c) {
			role = kubelet.Sidecar
		}
		containers = append(containers, kubeletContainer(c, role, isPinned(c)))
	}
	for _, c := range pod.Spec.Containers {
		containers = append(containers, kubeletContainer(c, kubelet.App, isPinned(c)))
	}
	return containers
}

// Amounts converts a list of resources.
func Amounts(list corev1.ResourceList) amount.Map {
	amounts := make(amount.Map, len(list))
	for name, quantity := range list {
		amounts[string(name)] = amount.Of(string(name), quantity)
	}
	return amounts
}

// defaultRequests sets each missing request to its limit, as the API server does.
// A missing pod-level request for CPU or memory is the sum of the containers' requests, if there are any.
func defaultRequests(pod *corev1.Pod) {
	fill := func(r *corev1.ResourceRequirements, from corev1.ResourceList) {
		requests := corev1.ResourceList{}
		maps.Copy(requests, from)
		maps.Copy(requests, r.Requests)
		r.Requests = requests
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			fill(&containers[i].Resources, containers[i].Resources.Limits)
		}
	}
	podLevel := pod.Spec.Resources
	if podLevel != nil && len(podLevel.Limits) > 0 {
		sums := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
		maps.DeleteFunc(sums, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		fill(podLevel, sums)
		fill(podLevel, podLevel.Limits)
	}
}

// QOS returns the quality of service that the pod's containers give it.
func (p *PodSet) QOS() corev1.PodQOSClass {
	if isGuaranteed(&corev1.Pod{Spec: corev1.PodSpec{Containers: p.Containers}}) {
		return corev1.PodQOSGuaranteed
	}
	for _, request := range p.Shape.Requests() {
		if request.Resource == amount.CPU || request.Resource == amount.Memory {
			return corev1.PodQOSBurstable
		}
	}
	return corev1.PodQOSBestEffort
}

func isSidecar(c corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func isGuaranteed(pod *corev1.Pod) bool {
	isBurstable := func(c corev1.Container) bool { return !hasEqualRequestsAndLimits(c) }
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), isBurstable)
}

// hasEqualRequestsAndLimits reports whether a container has limits for CPU and memory, and requests that equal them.
func hasEqualRequestsAndLimits(c corev1.Container) bool {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit := c.Resources.Limits[name]
		if limit.Sign() <= 0 || limit.Cmp(c.Resources.Requests[name]) != 0 {
			return false
		}
	}
	return true
}

// kubeletContainer converts a container. pinned is set when the CPU Manager and the Memory Manager act on it.
func kubeletContainer(c corev1.Container, role kubelet.Role, pinned bool) kubelet.Container {
	converted := kubelet.Container{Name: c.Name, Role: role}
	for _, key := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
		name := string(key)
		quantity := c.Resources.Requests[key]
		n := amount.Of(name, quantity)
		switch {
		case vgpu.IsSchedulerOnly(name):
		case amount.IsExtended(name):
			converted.Extended = append(converted.Extended, kubelet.Request{Resource: name, Amount: n})
		case pinned && name == amount.CPU && n%amount.PerCPU == 0:
			converted.CPUs = int(n / amount.PerCPU)
		case pinned && amount.IsMemory(name):
			converted.Memory = append(converted.Memory, memory.Request{Resource: name, Bytes: n})
			if n < amount.Max && quantity.CmpInt64(n) != 0 {
				converted.FractionalMemory = reason.FractionalBytes{Resource: name, Bytes: quantity.AsDec().String()}
			}
		}
	}
	return converted
}
