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
)

// Shape returns what a pod asks of a kubelet, after giving it the defaults
// that the API server would.
func Shape(pod *corev1.Pod) *kubelet.Pod {
	defaultRequests(pod)
	podLevel := helpers.IsPodLevelResourcesSet(pod)
	// The CPU and Memory Managers pass over a pod with resources of its own.
	pinned := !podLevel && guaranteed(pod)

	var containers []kubelet.Container
	for _, c := range pod.Spec.InitContainers {
		role := kubelet.Init
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			role = kubelet.Sidecar
		}
		containers = append(containers, container(c, role, pinned))
	}
	for _, c := range pod.Spec.Containers {
		containers = append(containers, container(c, kubelet.App, pinned))
	}
	requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{UseStatusResources: true})
	// No node counts a class in its allocatable.
	maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool { return amount.IsClass(string(name)) })
	return kubelet.NewPod(containers, Amounts(requests), podLevel)
}

// Amounts converts a list of resources.
func Amounts(list corev1.ResourceList) amount.Map {
	amounts := make(amount.Map, len(list))
	for name, quantity := range list {
		amounts[string(name)] = amount.Of(string(name), quantity)
	}
	return amounts
}

// defaultRequests requests what has only a limit at that limit. The pod's own
// request is its containers' sum where they have one.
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
	if own := pod.Spec.Resources; own != nil && len(own.Limits) > 0 {
		sums := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
		maps.DeleteFunc(sums, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		fill(own, sums)
		fill(own, own.Limits)
	}
}

// QOS returns the quality of service that the pod's containers give it.
func (p *PodSet) QOS() corev1.PodQOSClass {
	switch {
	case guaranteed(&corev1.Pod{Spec: corev1.PodSpec{Containers: p.Containers}}):
		return corev1.PodQOSGuaranteed
	case slices.ContainsFunc(p.Shape.Requests(), func(a kubelet.Request) bool { return a.Resource == amount.CPU || a.Resource == amount.Memory }):
		return corev1.PodQOSBurstable
	}
	return corev1.PodQOSBestEffort
}

func guaranteed(pod *corev1.Pod) bool {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if limit := c.Resources.Limits[name]; limit.Sign() <= 0 || limit.Cmp(c.Resources.Requests[name]) != 0 {
				return false
			}
		}
	}
	return true
}

func container(c corev1.Container, role kubelet.Role, pinned bool) kubelet.Container {
	out := kubelet.Container{Name: c.Name, Role: role}
	for _, key := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
		name := string(key)
		quantity := c.Resources.Requests[key]
		n := amount.Of(name, quantity)
		switch {
		case amount.IsExtended(name):
			out.Extended = append(out.Extended, kubelet.Request{Resource: name, Amount: n})
		case pinned && name == amount.CPU && n%amount.PerCPU == 0:
			out.CPUs = int(n / amount.PerCPU)
		case pinned && amount.IsMemory(name):
			out.Memory = append(out.Memory, memory.Request{Resource: name, Bytes: n})
			if n < amount.Max && quantity.CmpInt64(n) != 0 {
				out.OddMemory = quantity.AsDec().String() + " bytes of " + name
			}
		}
	}
	return out
}
