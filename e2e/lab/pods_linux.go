package lab

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/headroom/headroom/e2e/lab/hardware"
	"github.com/headroom/headroom/e2e/lab/internal/fakecri"
)

// Mix is what random pods are like. Each float is a chance, from 0 to 1.
type Mix struct {
	// For each pod: that it has init containers, resources of its own, and overhead.
	Init, PodLevel, Overhead float64
	// For each init container: that it is a sidecar.
	Sidecar float64
	// For each container: that it needs the CPUs of several NUMA nodes, their memory, and huge pages.
	WideCPUs, WideMemory, HugePages float64
	// For each container: that it needs more than half of the machine's CPUs.
	MostCPUs float64
	// For each container: that its memory is no round number, and often no whole number of bytes, as 1.1Gi is not.
	OddMemory float64
	// For each container: that it asks for devices of a resource.
	Devices map[string]float64
	// For each request of devices: that it is for none.
	ZeroDevices float64
	// For each container: that its CPUs are rounded up to whole cores.
	WholeCores float64
	// Unhealthy is how many devices can be unhealthy at once.
	Unhealthy int
}

// podMaker draws pods sized for one machine.
type podMaker struct {
	*rand.Rand
	mix     Mix
	machine hardware.Machine
}

func (m podMaker) chance(p float64) bool    { return m.Float64() < p }
func (m podMaker) oneOf(choices ...int) int { return choices[m.IntN(len(choices))] }

func amount(number int, unit string) resource.Quantity {
	return resource.MustParse(fmt.Sprint(number, unit))
}

func (m podMaker) pod() corev1.PodSpec {
	var spec corev1.PodSpec
	burstable := m.chance(.1)
	if m.chance(m.mix.Init) {
		for i := range m.oneOf(1, 1, 2, 2, 3) {
			var c corev1.Container
			if m.chance(m.mix.Sidecar) {
				c = m.container(fmt.Sprint("side", i), 4, burstable)
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			} else {
				c = m.container(fmt.Sprint("init", i), 1, burstable)
				c.Command = []string{fakecri.ExitCommand}
			}
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	apps := m.oneOf(1, 1, 1, 2, 2, 3)
	for i := range apps {
		spec.Containers = append(spec.Containers, m.container(fmt.Sprint("app", i), apps, burstable))
	}
	if m.chance(m.mix.PodLevel) {
		m.addPodLevelResources(&spec)
	}
	if m.chance(m.mix.Overhead) {
		spec.Overhead = corev1.ResourceList{
			corev1.ResourceCPU:    amount(m.oneOf(250, 1000, 2000, 3500), "m"),
			corev1.ResourceMemory: amount(m.oneOf(128, 1024, 8192), "Mi"),
		}
	}
	return spec
}

// container draws a container that usually takes up to 1/share of a NUMA node.
func (m podMaker) container(name string, share int, burstable bool) corev1.Container {
	numaCPUs := m.machine.CPUsOn(0).Len()
	cpus := 1 + m.IntN(max(2, numaCPUs*3/4/share))
	if m.chance(m.mix.WideCPUs) {
		cpus = numaCPUs - 1 + m.IntN(max(numaCPUs/2+2, len(m.machine.CPUs)/2-numaCPUs))
	}
	if half := len(m.machine.CPUs) / 2; m.chance(m.mix.MostCPUs) {
		cpus = half + 1 + m.IntN(half*3/4)
	}
	if m.chance(m.mix.WholeCores) {
		cpus = (cpus + m.machine.Threads - 1) / m.machine.Threads * m.machine.Threads
	}
	numaGiB := int(m.machine.NUMA[0].MemoryBytes>>30) - 6 // less huge pages and the reservation
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    amount(cpus, ""),
		corev1.ResourceMemory: amount(512*(1+m.IntN(numaGiB/share)), "Mi"),
	}
	if burstable || m.chance(.1) {
		requests[corev1.ResourceCPU] = amount(m.oneOf(250, 500, 1500, 2500), "m")
	}
	if m.chance(m.mix.WideMemory) {
		requests[corev1.ResourceMemory] = amount(numaGiB-6+m.IntN(numaGiB/2+6), "Gi")
	}
	if m.chance(m.mix.OddMemory) {
		odd := []string{"1.1Gi", "2.3Gi", "100.1Mi", "1.5Gi", "1.1G", "1234567891"}
		requests[corev1.ResourceMemory] = resource.MustParse(odd[m.IntN(len(odd))])
	}
	if m.chance(m.mix.HugePages * .65) {
		requests["hugepages-1Gi"] = amount(m.oneOf(1, 1, 2, 3, 5), "Gi")
	}
	if m.chance(m.mix.HugePages * .4) {
		requests["hugepages-2Mi"] = amount(m.oneOf(256, 512, 768, 1280), "Mi")
	}
	for _, device := range slices.Sorted(maps.Keys(m.mix.Devices)) {
		if !m.chance(m.mix.Devices[device]) {
			continue
		}
		count := m.oneOf(1, 1, 1, 2, 2, 3)
		if device == hardware.GPU {
			count = m.oneOf(1, 1, 1, 2, 2, 3, 4, 5)
		}
		if m.chance(m.mix.ZeroDevices) {
			count = 0
		}
		requests[corev1.ResourceName(device)] = amount(count, "")
	}
	limits := requests.DeepCopy()
	if burstable {
		delete(limits, corev1.ResourceCPU)
		delete(limits, corev1.ResourceMemory)
	}
	return corev1.Container{Name: name, Image: "lab:1", Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}
}

// addPodLevelResources gives the pod a budget that covers its containers, some of which then state no CPU or memory.
func (m podMaker) addPodLevelResources(spec *corev1.PodSpec) {
	total := resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	cpu := total[corev1.ResourceCPU]
	memory := total[corev1.ResourceMemory]
	cpu.Add(amount(m.oneOf(0, 0, 500, 2000), "m"))
	memory.Add(amount(m.oneOf(0, 0, 1, 6), "Gi"))
	budget := corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}
	if m.chance(.2) {
		delete(budget, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}[m.IntN(2)])
	}
	spec.Resources = &corev1.ResourceRequirements{Requests: budget, Limits: budget.DeepCopy()}
	if m.chance(.25) {
		spec.Resources.Requests = nil
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if m.chance(.3) {
			// Huge pages go too: a container may not ask for them alone.
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, "hugepages-1Gi", "hugepages-2Mi"} {
				delete(c.Resources.Requests, name)
				delete(c.Resources.Limits, name)
			}
		}
	}
}

// leaveRequestsToDefault drops the requests that the API server fills in from the limits.
func leaveRequestsToDefault(spec *corev1.PodSpec) {
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for name := range c.Resources.Limits {
			delete(c.Resources.Requests, name)
		}
	}
}
