package account

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/objects"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (p *pod) qos() string {
	e := p.evidence
	switch {
	case e.object != nil && e.object.Status.QOSClass != "":
		return e.object.Status.QOSClass
	case e.cgroup != nil:
		return e.cgroup.QoS
	}
	for _, c := range p.containers {
		if !c.granted.CPUs.IsEmpty() || len(c.granted.Memory) > 0 {
			return cgroups.Guaranteed // Only Guaranteed pods have pinned CPUs or memory.
		}
	}
	return ""
}

func (n *node) describeRequests(p *pod, described *headroomv1.Pod) {
	if object := p.evidence.object; object != nil {
		described.Requests = object.Requests().Strings()
		described.Limits = object.Limits().Strings()
		described.Vgpus = object.VGPUs()
		for _, port := range object.HostPorts() {
			described.HostPorts = append(described.HostPorts, &headroomv1.HostPort{Port: port.HostPort, Protocol: port.Protocol, Ip: port.HostIP})
		}
		return
	}
	n.estimateRequests(p, described)
}

// estimateRequests describes the requests and limits of a pod whose Pod object is unknown.
func (n *node) estimateRequests(p *pod, described *headroomv1.Pod) {
	requests := n.leastRequests(p)
	limits := objects.Resources{}
	cpu := requests["cpu"]
	memory := requests[plainMemory]
	bounds := &headroomv1.RequestBounds{MinMillicpus: cpu.MilliValue(), MinMemoryBytes: memory.Value()}
	millicpus := bounds.MinMillicpus
	if cgroup := p.evidence.cgroup; cgroup != nil {
		narrow(bounds, cgroup)
		millicpus = likeliestMillicpus(bounds, millicpus)
		if cgroup.Limits.Millicpus > 0 {
			limits["cpu"] = *resource.NewMilliQuantity(cgroup.Limits.Millicpus, resource.DecimalSI)
		} else if cgroup.QoS == cgroups.Guaranteed { // Pods with exclusive CPUs have a limit and no quota.
			limits["cpu"] = *resource.NewMilliQuantity(millicpus, resource.DecimalSI)
		}
		if cgroup.Limits.MemoryBytes > 0 {
			limits[plainMemory] = *resource.NewQuantity(cgroup.Limits.MemoryBytes, resource.BinarySI)
		}
	}
	if millicpus > 0 {
		requests["cpu"] = *resource.NewMilliQuantity(millicpus, resource.DecimalSI)
	}
	if bounds.MinMemoryBytes > 0 {
		requests[plainMemory] = *resource.NewQuantity(bounds.MinMemoryBytes, resource.BinarySI)
	}
	described.Requests = requests.Strings()
	described.Limits = limits.Strings()
	described.RequestBounds = bounds
}

// leastRequests returns what the pod must have asked for, going by what it
// holds and by the kubelet's record of its app containers.
func (n *node) leastRequests(p *pod) objects.Resources {
	held := objects.Resources{}
	cpus := p.exclusive
	for _, block := range p.memory {
		held.Add(objects.Resources{block.Resource: *resource.NewQuantity(block.Bytes, resource.BinarySI)})
	}
	for _, c := range p.containers {
		for _, device := range c.slots {
			held.Add(objects.Resources{device.Resource: *resource.NewQuantity(1, resource.DecimalSI)})
		}
		if c.kind == initKind { // The kubelet need not reuse an init container's grant, so a sum could be too high.
			continue
		}
		cpus = cpus.Union(c.exclusive)
		held.Add(n.amountsOf(c))
		for _, block := range c.granted.Memory {
			held.Add(objects.Resources{block.Resource: *resource.NewQuantity(block.Bytes, resource.BinarySI)})
		}
	}
	if !cpus.IsEmpty() {
		held["cpu"] = *resource.NewQuantity(int64(cpus.Len()), resource.DecimalSI)
	}
	if n.Allocated != nil {
		recorded := objects.Resources{}
		for _, container := range n.Allocated.Entries[p.evidence.uid].ContainerResources {
			recorded.Add(container.Requests)
		}
		held.RaiseTo(recorded)
		held.RaiseTo(n.Allocated.Entries[p.evidence.uid].PodLevelResources.Requests)
	}
	return held
}

// narrow tightens bounds by what the kubelet set on the pod's cgroup.
func narrow(bounds *headroomv1.RequestBounds, cgroup *cgroups.Pod) {
	if cgroup.QoS == cgroups.BestEffort {
		bounds.MaxMillicpus = new(bounds.MinMillicpus)
		bounds.MaxMemoryBytes = new(bounds.MinMemoryBytes)
		return
	}
	least, most, bounded := cgroup.Limits.RequestedMillicpus()
	bounds.MinMillicpus = max(bounds.MinMillicpus, least)
	// A Guaranteed pod requests its limit, and the quota is finer than the weight.
	cpuLimit := cgroup.Limits.Millicpus
	withinBounds := cpuLimit >= bounds.MinMillicpus && cpuLimit <= most
	if cgroup.QoS == cgroups.Guaranteed && cpuLimit > minQuotaMillicpus && withinBounds {
		bounds.MinMillicpus = cpuLimit
		most = cpuLimit
	}
	if bounded && most >= bounds.MinMillicpus {
		bounds.MaxMillicpus = &most
	}
	if limit := cgroup.Limits.MemoryBytes; limit > 0 {
		// The kernel rounds a limit down to a page, and no page is larger than this.
		const largestPage = 64 << 10
		most := limit + largestPage - 1
		if cgroup.QoS == cgroups.Guaranteed {
			bounds.MinMemoryBytes = max(bounds.MinMemoryBytes, limit)
		}
		if most >= bounds.MinMemoryBytes {
			bounds.MaxMemoryBytes = &most
		}
	}
}

// minQuotaMillicpus is the lowest CPU quota. The kubelet raises a lower limit to it.
const minQuotaMillicpus = 10

// likeliestMillicpus picks a CPU request within the bounds. It prefers known, which comes from the pod's grants, and
// otherwise the roundest amount, since people write round requests.
func likeliestMillicpus(bounds *headroomv1.RequestBounds, known int64) int64 {
	if known == bounds.MinMillicpus || bounds.MaxMillicpus == nil {
		return bounds.MinMillicpus
	}
	for _, step := range []int64{1000, 100, 50, 10} {
		if round := *bounds.MaxMillicpus / step * step; round >= bounds.MinMillicpus {
			return round
		}
	}
	return bounds.MinMillicpus
}
