package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These lie far past anything real, since a node that passes one is of no use for advice.
const (
	longestName = 1024
	// mostCPUs leaves room for a cluster that overstates allocatable CPUs on purpose.
	mostCPUs  = 16 * MaxCPUs * amount.PerCPU
	mostCount = 1 << 24
	mostBytes = amount.Max - 1
)

func isName(text string) bool { return len(text) <= longestName && strings.IndexByte(text, 0) < 0 }

// validateSnapshot returns the first thing in a snapshot that cannot be. What real
// nodes do passes: grants that overlap or name a CPU that has gone offline, and
// device plugins that name a NUMA node that the machine lacks.
func validateSnapshot(s *headroomv1.NodeSnapshot, r *Report) error {
	in := validator{resources: map[string]bool{}}
	in.labels(s)
	in.machine(s.GetMachine())
	in.cpuStates(s)
	in.memory(s)
	in.kubelet(s.GetKubelet(), r.object.Allocatable)
	in.devices(s.GetDevices())
	in.declared(s.GetDeclaredResources())
	for i := 0; i < len(s.GetPods()) && in.fault == nil; i++ {
		in.pod(s.GetPods()[i])
		if i < len(r.pods) {
			for _, ask := range r.pods[i].Requests {
				in.amount("requests", ask.Resource, ask.Amount)
			}
		}
		if in.fault != nil {
			return fmt.Errorf("pods[%d].%w", i, in.fault)
		}
	}
	for _, c := range s.GetContainers() {
		in.container(c, nil)
	}
	return in.fault
}

// validator keeps the first fault that it finds.
type validator struct {
	fault error
	// owned is the exclusive CPUs of the owners so far.
	online, grantable, owned cpuset.Set
	resources                map[string]bool
	slots                    map[slotName]slotUse
	// passed is lists of online CPUs. Most containers have the same few.
	passed [4]string
	turn   int
}

type slotName struct{ resource, id string }

type slotUse struct {
	free  bool
	owner *headroomv1.Pod
}

func (in *validator) fail(format string, args ...any) {
	if in.fault == nil {
		in.fault = fmt.Errorf(format, args...)
	}
}

func (in *validator) names(field string, names ...string) {
	for _, name := range names {
		if !isName(name) {
			in.fail("%s: %.40q has a NUL or is longer than %d bytes", field, name, longestName)
		}
	}
}

// resource counts them, since each is a class, with its metrics and its rollups.
func (in *validator) resource(field, name string) {
	if in.fault != nil || in.resources[name] {
		return
	}
	in.names(field, name)
	if name == "" {
		in.fail("%s: a resource has no name", field)
	}
	in.resources[name] = true
	if len(in.resources) > MaxDefinitions {
		in.fail("%s: the node has more than %d different resources", field, MaxDefinitions)
	}
}

func (in *validator) within(field string, most int64, numbers ...int64) {
	for _, n := range numbers {
		if n < 0 || n > most {
			in.fail("%s: %d is not from 0 to %d", field, n, most)
		}
	}
}

func (in *validator) numaIDs(field string, ids ...int32) {
	for _, id := range ids {
		in.within(field, cpuset.MaxID, int64(id))
	}
}

// amount has no bound for storage or a vendor's resource, of which real nodes claim exabytes.
func (in *validator) amount(field, resource string, n int64) {
	if resource == amount.CPU && n > mostCPUs || resource == amount.Pods && n > mostCount || n > mostBytes && amount.IsMemory(resource) {
		in.fail("%s.%.60s: more than any machine has", field, resource)
	}
}

func (in *validator) quantities(field string, quantities map[string]string) {
	for resource, text := range quantities {
		in.names(field, resource)
		if strings.HasPrefix(text, "-") {
			in.fail("%s.%.60s: %.40q is negative", field, resource, text)
		}
	}
}

func (in *validator) parse(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil {
		in.fail("%s: %w", field, err)
	}
	return cpus
}

func (in *validator) onlineCPUs(field, list string) cpuset.Set {
	cpus := in.parse(field, list)
	if !cpus.Within(in.online) {
		in.fail("%s: CPUs %.60s are not online", field, cpus.Minus(in.online))
	}
	return cpus
}

func (in *validator) onlineLists(field string, lists ...string) {
	for _, list := range lists {
		if list != "" && !slices.Contains(in.passed[:], list) {
			in.onlineCPUs(field, list)
			in.passed[in.turn], in.turn = list, (in.turn+1)%len(in.passed)
		}
	}
}

func (in *validator) apart(field string, cpus, others cpuset.Set, what string) {
	if cpus.Overlap(others) > 0 {
		in.fail("%s: CPUs %.60s are %s too", field, cpus.Intersect(others), what)
	}
}

func (in *validator) labels(s *headroomv1.NodeSnapshot) {
	for key, value := range s.GetLabels() {
		in.names("labels", key, value)
	}
	for _, t := range s.GetScheduling().GetTaints() {
		in.names("scheduling.taints", t.GetKey(), t.GetValue(), t.GetEffect())
	}
	for _, source := range s.GetSources() {
		in.names("sources.name", source.GetName())
	}
}

func (in *validator) machine(m *headroomv1.Machine) {
	in.online = in.parse("machine.onlineCpus", m.GetOnlineCpus())
	var placed cpuset.Set
	var bytes int64
	for i, node := range m.GetNumaNodes() {
		in.numaIDs("machine.numaNodes.id", node.GetId())
		if i > 0 && node.GetId() <= m.GetNumaNodes()[i-1].GetId() {
			in.fail("machine.numaNodes: ids must rise")
		}
		cpus := in.onlineCPUs("machine.numaNodes.cpus", node.GetCpus())
		in.apart("machine.numaNodes.cpus", cpus, placed, "on another NUMA node")
		placed = placed.Union(cpus)
		bytes = bytes + node.GetMemoryBytes()
		in.within("machine.numaNodes.memoryBytes", mostBytes, node.GetMemoryBytes(), bytes)
		for _, pool := range node.GetHugePages() {
			in.within("machine.numaNodes.hugePages", mostBytes/max(1, pool.GetPageBytes()), pool.GetPages())
			in.within("machine.numaNodes.hugePages", mostBytes, pool.GetPageBytes())
		}
		for _, distance := range node.GetDistances() {
			in.within("machine.numaNodes.distances", mostCount, int64(distance))
		}
	}
	for _, group := range slices.Concat(m.GetSockets(), m.GetL3Groups()) {
		in.onlineCPUs("machine.sockets or l3Groups", group.GetCpus())
	}
	for _, core := range m.GetCores() {
		in.onlineCPUs("machine.cores", core)
	}
}

func (in *validator) cpuStates(s *headroomv1.NodeSnapshot) {
	c := s.GetCpus()
	in.grantable = in.onlineCPUs("kubelet.grantableCpus", s.GetKubelet().GetGrantableCpus())
	var stated cpuset.Set
	for _, list := range []string{c.GetReserved(), c.GetExclusive(), c.GetPooled(), c.GetUnknown()} {
		cpus := in.onlineCPUs("cpus", list)
		in.apart("cpus", cpus, stated, "in another state")
		stated = stated.Union(cpus)
	}
	in.apart("cpus", in.onlineCPUs("cpus", c.GetShared()), stated, "in another state")
	in.apart("kubelet.grantableCpus", in.grantable, stated, "in a state other than shared")
	in.onlineLists("sharedPoolCpus", s.GetSharedPoolCpus())
	in.onlineLists("splitCores", s.GetSplitCores()...)
	for _, pool := range s.GetCpuPools() {
		in.onlineLists("cpuPools", pool.GetCpus())
	}
}

func (in *validator) memory(s *headroomv1.NodeSnapshot) {
	nodes := s.GetMachine().GetNumaNodes()
	for _, m := range s.GetMemory() {
		in.resource("memory.resource", m.GetResource())
		in.within("memory", mostBytes, m.GetTotalBytes(), m.GetReservedBytes(), m.GetExclusiveBytes(), m.GetSharedBytes(), m.GetUnknownBytes())
		at, found := slices.BinarySearchFunc(nodes, m.GetNumaNode(), func(n *headroomv1.NumaNode, id int32) int { return cmp.Compare(n.GetId(), id) })
		switch {
		case !found:
			in.fail("memory.numaNode: the machine has no NUMA node %d", m.GetNumaNode())
		case m.GetReservedBytes()+m.GetExclusiveBytes()+m.GetSharedBytes()+m.GetUnknownBytes() != m.GetTotalBytes():
			in.fail("memory: the states on NUMA node %d do not sum to the total", m.GetNumaNode())
		case m.GetResource() == amount.Memory && m.GetTotalBytes() > nodes[at].GetMemoryBytes():
			in.fail("memory.totalBytes: more than NUMA node %d has", m.GetNumaNode())
		}
	}
}

func (in *validator) kubelet(k *headroomv1.Kubelet, allocatable amount.Map) {
	p := k.GetPolicy()
	in.names("kubelet", k.GetVersion(), p.GetTopologyManagerPolicy(), p.GetTopologyManagerScope(), p.GetCpuManagerPolicy(), p.GetMemoryManagerPolicy())
	in.quantities("kubelet.allocatable", k.GetAllocatable())
	for resource, n := range allocatable {
		in.resource("kubelet.allocatable", resource)
		in.amount("kubelet.allocatable", resource, n)
	}
	for _, group := range k.GetMemoryGroups() {
		in.numaIDs("kubelet.memoryGroups", group.GetNumaNode())
		in.numaIDs("kubelet.memoryGroups", group.GetMembers()...)
	}
	for resource, count := range k.GetHiddenDevices() {
		in.resource("kubelet.hiddenDevices", resource)
		in.within("kubelet.hiddenDevices", mostCount, int64(count))
	}
}

func (in *validator) devices(devices []*headroomv1.Device) {
	in.slots = make(map[slotName]slotUse, len(devices))
	for _, d := range devices {
		in.resource("devices.resource", d.GetResource())
		in.names("devices", d.GetPool(), d.GetId())
		in.numaIDs("devices.numaNodes", d.GetNumaNodes()...)
		for _, slot := range d.GetSlots() {
			in.names("devices.slots.id", slot.GetId())
			in.numaIDs("devices.slots.numaNodes", slot.GetNumaNodes()...)
			before := len(in.slots)
			in.slots[slotName{d.GetResource(), slot.GetId()}] = slotUse{free: slot.GetState() == headroomv1.DeviceState_DEVICE_STATE_FREE}
			if len(in.slots) == before {
				in.fail("devices.slots: %.60q of %.60q is there twice", slot.GetId(), d.GetResource())
			}
		}
	}
}

func (in *validator) declared(resources []*headroomv1.DeclaredResource) {
	for _, r := range resources {
		in.resource("declaredResources.name", r.GetName())
		in.names("declaredResources.members", r.GetMembers()...)
		in.numaIDs("declaredResources.numaNode", r.GetNumaNode())
		if strings.HasPrefix(r.GetScalar(), "-") {
			in.fail("declaredResources.scalar: %.40q is negative", r.GetScalar())
		}
		in.declared(r.GetChildren())
	}
}

func (in *validator) pod(p *headroomv1.Pod) {
	in.names("name", p.GetNamespace(), p.GetName(), p.GetUid())
	in.quantities("requests", p.GetRequests())
	b := p.GetRequestBounds()
	in.within("requestBounds", mostCPUs, b.GetMinMillicpus())
	in.within("requestBounds", mostBytes, b.GetMinMemoryBytes())
	if b.GetMaxMillicpus() < 0 || b.GetMaxMemoryBytes() < 0 {
		in.fail("requestBounds: a bound is negative")
	}
	in.own("exclusiveCpus", p.GetExclusiveCpus())
	in.blocks("memory", p.GetMemory())
	for _, c := range p.GetContainers() {
		in.container(c, p)
	}
}

func (in *validator) own(field, list string) {
	if list != "" {
		cpus := in.onlineCPUs(field, list)
		in.apart(field, cpus, in.owned, "another owner's")
		in.apart(field, cpus, in.grantable, "grantable")
		in.owned = in.owned.Union(cpus)
	}
}

func (in *validator) blocks(field string, blocks []*headroomv1.MemoryBlock) {
	for _, b := range blocks {
		in.resource(field, b.GetResource())
		in.within(field, mostBytes, b.GetBytes())
		in.numaIDs(field, b.GetNumaNodes()...)
	}
}

// container takes a nil pod for one outside Kubernetes.
func (in *validator) container(c *headroomv1.Container, pod *headroomv1.Pod) {
	states := c.GetCpus()
	in.names("containers.name", c.GetName())
	in.own("containers.cpus.exclusive", states.GetExclusive())
	in.onlineLists("containers.cpus", states.GetReserved(), states.GetPooled(), states.GetShared(), states.GetUnknown())
	if granted := c.GetGrantedCpus(); granted != "" && granted != states.GetExclusive() {
		in.apart("containers.grantedCpus", in.parse("containers.grantedCpus", granted), in.grantable, "grantable")
	}
	if enforced := c.GetEnforcedCpus(); enforced != states.GetExclusive() && !slices.Contains(in.passed[:], enforced) {
		in.parse("containers.enforcedCpus", enforced)
	}
	in.blocks("containers.memory", c.GetMemory())
	for _, d := range c.GetDevices() {
		in.names("containers.devices", d.GetResource(), d.GetPool(), d.GetId(), d.GetDevice())
		in.numaIDs("containers.devices.numaNodes", d.GetNumaNodes()...)
		name := slotName{d.GetResource(), d.GetId()}
		switch use, isSlot := in.slots[name]; {
		case !isSlot || d.GetPool() != "":
		case use.free:
			in.fail("containers.devices: %.60q of %.60q is free too", name.id, name.resource)
		case use.owner != nil && use.owner != pod:
			in.fail("containers.devices: %.60q of %.60q is another pod's too", name.id, name.resource)
		default:
			in.slots[name] = slotUse{owner: pod}
		}
	}
}
