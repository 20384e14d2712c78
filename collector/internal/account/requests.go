package account

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/objects"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (p *pod) qos() string {
	switch t := p.trace; {
	case t.object != nil && t.object.Status.QOSClass != "":
		return t.object.Status.QOSClass
	case t.cgroup != nil:
		return t.cgroup.QoS
	}
	for _, c := range p.containers {
		if !c.granted.CPUs.IsEmpty() || len(c.granted.Memory) > 0 {
			return cgroups.Guaranteed // No other pod has anything pinned.
		}
	}
	return ""
}

func (n *node) describeRequests(p *pod, described *headroomv1.Pod) {
	if object := p.trace.object; object != nil {
		described.Requests = object.Requests().Strings()
		described.Limits = object.Limits().Strings()
		for _, port := range object.HostPorts() {
			described.HostPorts = append(described.HostPorts, &headroomv1.HostPort{Port: port.HostPort, Protocol: port.Protocol, Ip: port.HostIP})
		}
		return
	}
	requests := n.leastRequests(p)
	limits := objects.Resources{}
	cpu := requests["cpu"]
	memory := requests[plainMemory]
	bounds := &headroomv1.RequestBounds{MinMillicpus: cpu.MilliValue(), MinMemoryBytes: memory.Value()}
	millicpus := bounds.MinMillicpus
	if cgroup := p.trace.cgroup; cgroup != nil {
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
		if c.kind == initKind { // The kubelet need not reuse all that these had, so adding them could overstate.
			continue
		}
		cpus = cpus.Union(c.exclusive)
		for _, block := range c.granted.Memory {
			held.Add(objects.Resources{block.Resource: *resource.NewQuantity(block.Bytes, resource.BinarySI)})
		}
	}
	if !cpus.IsEmpty() {
		held["cpu"] = *resource.NewQuantity(int64(cpus.Len()), resource.DecimalSI)
	}
	if n.Allocated != nil {
		recorded := objects.Resources{}
		for _, container := range n.Allocated.Entries[p.trace.uid].ContainerResources {
			recorded.Add(container.Requests)
		}
		held.RaiseTo(recorded)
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
	if limit := cgroup.Limits.Millicpus; cgroup.QoS == cgroups.Guaranteed && limit > minQuotaMillicpus && limit >= bounds.MinMillicpus && limit <= most {
		bounds.MinMillicpus = limit
		most = limit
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

// minQuotaMillicpus is what every lower limit is raised to.
const minQuotaMillicpus = 10

// likeliestMillicpus picks from the bounds the amount that other evidence gave,
// or else the roundest, as people write requests.
func likeliestMillicpus(bounds *headroomv1.RequestBounds, evidence int64) int64 {
	if evidence == bounds.MinMillicpus || bounds.MaxMillicpus == nil {
		return bounds.MinMillicpus
	}
	for _, step := range []int64{1000, 100, 50, 10} {
		if round := *bounds.MaxMillicpus / step * step; round >= bounds.MinMillicpus {
			return round
		}
	}
	return bounds.MinMillicpus
}
