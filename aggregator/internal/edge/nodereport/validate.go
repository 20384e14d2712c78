package nodereport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These limits are far above any real value, since a node that exceeds one cannot be used for advice.
const (
	maxTextBytes = 1024
	// maxMillicpus allows for a cluster that overstates allocatable CPUs on purpose.
	maxMillicpus = 16 * model.MaxCPUs * amount.PerCPU
	maxCount     = 1 << 24
	maxBytes     = amount.Max - 1
)

func isName(text string) bool { return len(text) <= maxTextBytes && strings.IndexByte(text, 0) < 0 }

// validateSnapshot returns an error for the first impossible value in a snapshot. It accepts the oddities of real
// nodes: grants that overlap or name a CPU that has gone offline, and device plugins that name a missing NUMA node.
func validateSnapshot(s *headroomv1.NodeSnapshot) error {
	v := validator{resources: map[string]bool{}}
	v.labels(s)
	v.machine(s.GetMachine())
	cpus, _ := parseCPUStates(s) // Parsing the snapshot gives the error.
	v.cpuStates(&cpus, s)
	v.memory(s)
	v.kubelet(s.GetKubelet())
	v.devices(s.GetDevices())
	v.declared(s.GetDeclaredResources())
	for i := 0; i < len(s.GetPods()) && v.fault == nil; i++ {
		v.pod(s.GetPods()[i])
		if v.fault != nil {
			return fmt.Errorf("pods[%d].%w", i, v.fault)
		}
	}
	for _, c := range s.GetContainers() {
		v.container(c, nil)
	}
	return v.fault
}

func (v *validator) labels(s *headroomv1.NodeSnapshot) {
	for key, value := range s.GetLabels() {
		v.names("labels", key, value)
	}
	for _, t := range s.GetScheduling().GetTaints() {
		v.names("scheduling.taints", t.GetKey(), t.GetValue(), t.GetEffect())
	}
	v.names("scheduling.declaredFeatures", s.GetScheduling().GetDeclaredFeatures()...)
	for _, card := range s.GetScheduling().GetVgpuCards() {
		v.names("scheduling.vgpuCards", card.GetResource(), card.GetUuid(), card.GetModel())
	}
	for _, source := range s.GetSources() {
		v.names("sources.name", source.GetName())
	}
}

func (v *validator) machine(m *headroomv1.Machine) {
	v.online = v.parse("machine.onlineCpus", m.GetOnlineCpus())
	var placed cpuset.Set
	var bytes int64
	for i, node := range m.GetNumaNodes() {
		v.numaIDs("machine.numaNodes.id", node.GetId())
		if i > 0 && node.GetId() <= m.GetNumaNodes()[i-1].GetId() {
			v.fail("machine.numaNodes: ids must rise")
		}
		cpus := v.onlineCPUs("machine.numaNodes.cpus", node.GetCpus())
		v.disjoint("machine.numaNodes.cpus", cpus, placed, "on another NUMA node")
		placed = placed.Union(cpus)
		bytes += node.GetMemoryBytes()
		v.inRange("machine.numaNodes.memoryBytes", maxBytes, node.GetMemoryBytes(), bytes)
		for _, pool := range node.GetHugePages() {
			v.inRange("machine.numaNodes.hugePages", maxBytes/max(1, pool.GetPageBytes()), pool.GetPages())
			v.inRange("machine.numaNodes.hugePages", maxBytes, pool.GetPageBytes())
		}
		for _, distance := range node.GetDistances() {
			v.inRange("machine.numaNodes.distances", maxCount, int64(distance))
		}
	}
	for _, group := range slices.Concat(m.GetSockets(), m.GetL3Groups()) {
		v.onlineCPUs("machine.sockets or l3Groups", group.GetCpus())
	}
	for _, core := range m.GetCores() {
		v.onlineCPUs("machine.cores", core)
	}
}

// cpuStates checks a snapshot's lists of CPUs, of which some have been parsed.
func (v *validator) cpuStates(c *cpuStates, s *headroomv1.NodeSnapshot) {
	if c.grantable != nil {
		v.grantable = *c.grantable
	}
	v.areOnline("kubelet.grantableCpus", v.grantable)
	notShared := []cpuset.Set{c.reserved, c.exclusive, c.pooled, c.unknown}
	for i, cpus := range notShared {
		v.areOnline("cpus", cpus)
		for _, earlier := range notShared[:i] {
			v.disjoint("cpus", cpus, earlier, "in another state")
		}
	}
	v.areOnline("cpus", c.shared)
	for _, cpus := range notShared {
		v.disjoint("cpus", c.shared, cpus, "in another state")
	}
	for _, cpus := range notShared {
		v.disjoint("kubelet.grantableCpus", v.grantable, cpus, "in a state other than shared")
	}
	v.onlineLists("sharedPoolCpus", s.GetSharedPoolCpus())
	v.onlineLists("splitCores", s.GetSplitCores()...)
	for _, pool := range s.GetCpuPools() {
		v.onlineLists("cpuPools", pool.GetCpus())
	}
}

func (v *validator) memory(s *headroomv1.NodeSnapshot) {
	nodes := s.GetMachine().GetNumaNodes()
	for _, m := range s.GetMemory() {
		v.resource("memory.resource", m.GetResource())
		v.inRange("memory", maxBytes, m.GetTotalBytes(), m.GetReservedBytes(), m.GetExclusiveBytes(), m.GetSharedBytes(), m.GetUnknownBytes())
		at, found := slices.BinarySearchFunc(nodes, m.GetNumaNode(), func(n *headroomv1.NumaNode, id int32) int {
			return cmp.Compare(n.GetId(), id)
		})
		switch {
		case !found:
			v.fail("memory.numaNode: the machine has no NUMA node %d", m.GetNumaNode())
		case m.GetReservedBytes()+m.GetExclusiveBytes()+m.GetSharedBytes()+m.GetUnknownBytes() != m.GetTotalBytes():
			v.fail("memory: the states on NUMA node %d do not sum to the total", m.GetNumaNode())
		case m.GetResource() == amount.Memory && m.GetTotalBytes() > nodes[at].GetMemoryBytes():
			v.fail("memory.totalBytes: more than NUMA node %d has", m.GetNumaNode())
		}
	}
}

func (v *validator) kubelet(k *headroomv1.Kubelet) {
	p := k.GetPolicy()
	v.names("kubelet", k.GetVersion(), p.GetTopologyManagerPolicy(), p.GetTopologyManagerScope())
	v.names("kubelet", p.GetCpuManagerPolicy(), p.GetMemoryManagerPolicy())
	v.quantities("kubelet.allocatable", k.GetAllocatable())
	allocatable, _ := allocatableTable.get(k.GetAllocatable()) // Parsing the snapshot gives the error.
	for resource, n := range allocatable {
		v.resource("kubelet.allocatable", resource)
		v.amount("kubelet.allocatable", resource, n)
	}
	v.memoryGroups(k)
	for _, a := range k.GetDeviceAmounts() {
		v.names("kubelet.deviceAmounts", a.GetResource(), a.GetDevice())
	}
	for resource, count := range k.GetHiddenDevices() {
		v.resource("kubelet.hiddenDevices", resource)
		v.inRange("kubelet.hiddenDevices", maxCount, int64(count))
	}
}

func (v *validator) memoryGroups(k *headroomv1.Kubelet) {
	for _, group := range k.GetMemoryGroups() {
		v.numaIDs("kubelet.memoryGroups", group.GetNumaNode())
		v.numaIDs("kubelet.memoryGroups", group.GetMembers()...)
	}
}

func (v *validator) devices(devices []*headroomv1.Device) {
	v.slots = make(map[slotName]slotUse, len(devices))
	for _, d := range devices {
		v.resource("devices.resource", d.GetResource())
		v.names("devices", d.GetPool(), d.GetId())
		v.numaIDs("devices.numaNodes", d.GetNumaNodes()...)
		for _, slot := range d.GetSlots() {
			v.names("devices.slots.id", slot.GetId())
			v.numaIDs("devices.slots.numaNodes", slot.GetNumaNodes()...)
			before := len(v.slots)
			v.slots[slotName{d.GetResource(), slot.GetId()}] = slotUse{free: slot.GetState() == headroomv1.DeviceState_DEVICE_STATE_FREE}
			if len(v.slots) == before {
				v.fail("devices.slots: %.60q of %.60q is there twice", slot.GetId(), d.GetResource())
			}
		}
	}
}

func (v *validator) declared(resources []*headroomv1.DeclaredResource) {
	for _, r := range resources {
		v.resource("declaredResources.name", r.GetName())
		v.names("declaredResources.members", r.GetMembers()...)
		v.numaIDs("declaredResources.numaNode", r.GetNumaNode())
		if strings.HasPrefix(r.GetScalar(), "-") {
			v.fail("declaredResources.scalar: %.40q is negative", r.GetScalar())
		}
		v.declared(r.GetChildren())
	}
}

func (v *validator) pod(p *headroomv1.Pod) {
	v.names("name", p.GetNamespace(), p.GetName(), p.GetUid())
	v.quantities("requests", p.GetRequests())
	requests, _ := requestTable.get(p.GetRequests()) // Parsing the snapshot gives the error.
	for _, request := range requests {
		v.amount("requests", request.Resource, request.Amount)
	}
	b := p.GetRequestBounds()
	v.inRange("requestBounds", maxMillicpus, b.GetMinMillicpus())
	v.inRange("requestBounds", maxBytes, b.GetMinMemoryBytes())
	if b.GetMaxMillicpus() < 0 || b.GetMaxMemoryBytes() < 0 {
		v.fail("requestBounds: a bound is negative")
	}
	v.exclusiveCPUs("exclusiveCpus", p.GetExclusiveCpus())
	v.memoryBlocks("memory", p.GetMemory())
	for _, c := range p.GetContainers() {
		v.container(c, p)
	}
}

// exclusiveCPUs checks that the CPUs of one pod or container belong to no other, and records them as owned.
func (v *validator) exclusiveCPUs(field, list string) {
	if list != "" {
		cpus := v.onlineCPUs(field, list)
		v.disjoint(field, cpus, v.owned, "another owner's")
		v.disjoint(field, cpus, v.grantable, "grantable")
		v.owned = v.owned.Union(cpus)
	}
}

func (v *validator) memoryBlocks(field string, memoryBlocks []*headroomv1.MemoryBlock) {
	for _, b := range memoryBlocks {
		v.resource(field, b.GetResource())
		v.inRange(field, maxBytes, b.GetBytes())
		v.numaIDs(field, b.GetNumaNodes()...)
	}
}

// container checks one container. pod is nil for a container outside Kubernetes.
func (v *validator) container(c *headroomv1.Container, pod *headroomv1.Pod) {
	states := c.GetCpus()
	v.names("containers.name", c.GetName())
	v.exclusiveCPUs("containers.cpus.exclusive", states.GetExclusive())
	v.onlineLists("containers.cpus", states.GetReserved(), states.GetPooled(), states.GetShared(), states.GetUnknown())
	if granted := c.GetGrantedCpus(); granted != "" && granted != states.GetExclusive() {
		v.disjoint("containers.grantedCpus", v.parse("containers.grantedCpus", granted), v.grantable, "grantable")
	}
	if enforced := c.GetEnforcedCpus(); enforced != states.GetExclusive() && !slices.Contains(v.knownOnline[:], enforced) {
		v.parse("containers.enforcedCpus", enforced)
	}
	v.memoryBlocks("containers.memory", c.GetMemory())
	for _, d := range c.GetDevices() {
		v.names("containers.devices", d.GetResource(), d.GetPool(), d.GetId(), d.GetDevice())
		v.numaIDs("containers.devices.numaNodes", d.GetNumaNodes()...)
		name := slotName{d.GetResource(), d.GetId()}
		use, isSlot := v.slots[name]
		if !isSlot || d.GetPool() != "" {
			continue
		}
		switch {
		case use.free:
			v.fail("containers.devices: %.60q of %.60q is free too", name.id, name.resource)
		case use.owner != nil && use.owner != pod:
			v.fail("containers.devices: %.60q of %.60q is another pod's too", name.id, name.resource)
		default:
			v.slots[name] = slotUse{owner: pod}
		}
	}
}
