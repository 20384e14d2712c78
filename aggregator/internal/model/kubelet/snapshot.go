package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// WholeSnapshot is the name of the only source in the placeholder snapshot that is stored in place of an invalid
// report.
const WholeSnapshot = "snapshot"

// NodeNameSource is the name of the only source in the placeholder snapshot that is stored while several exporters
// report under one node name.
const NodeNameSource = "node_name"

// NameClash is the message that says why the state of a node with a name clash is unknown.
const NameClash = "more than one exporter reports under the node's name"

// New builds the model of a snapshot's kubelet. It fails only on a snapshot that is malformed.
func New(s *headroomv1.NodeSnapshot) (*Node, error) {
	r := snapshotReader{Node: &Node{}, snapshot: s}
	numaNodes := s.GetMachine().GetNumaNodes()
	onlySource := ""
	if len(s.GetSources()) == 1 {
		onlySource = s.GetSources()[0].GetName()
	}
	switch {
	case onlySource == WholeSnapshot:
		r.addLimitation(anyResource, stateUnknown, "the node's report makes no sense, and was set aside")
	case onlySource == NodeNameSource:
		r.addLimitation(anyResource, stateUnknown, NameClash)
	case s.GetKubelet().GetPolicy() == nil:
		r.addLimitation(anyResource, policyUnknown, "the kubelet's configuration could not be read")
	case len(numaNodes) == 0:
		r.addLimitation(anyResource, stateUnknown, "the machine's NUMA nodes could not be read")
	case len(numaNodes) > numa.MaxNodes:
		r.addLimitation(anyResource, notModelled, "machines with more than %d NUMA nodes are not modelled", numa.MaxNodes)
	default:
		r.readNUMANodes()
		r.readCPUGroups()
		r.configure(s.GetKubelet().GetPolicy())
		r.readCPUs()
		r.readMemory()
		r.readDevices()
		if !s.GetKubelet().GetPodsKnown() {
			r.addLimitation(anyResource, stateUnknown, "a failed source may be hiding what the node's pods hold")
		}
	}
	return r.Node, r.err
}

func (r *snapshotReader) readNUMANodes() {
	r.layout = &cpu.Layout{}
	for i, node := range r.snapshot.GetMachine().GetNumaNodes() {
		inRange := node.GetId() >= 0 && node.GetId() <= cpuset.MaxID
		rising := i == 0 || node.GetId() > r.ids[i-1]
		if !inRange || !rising {
			r.err = errors.New("machine.numaNodes: ids must rise from 0 or above")
		}
		r.ids = append(r.ids, node.GetId())
		r.layout.NUMA = append(r.layout.NUMA, r.cpus("machine.numaNodes.cpus", node.GetCpus()))
		r.distances = append(r.distances, node.GetDistances())
	}
	if slices.ContainsFunc(r.distances, func(row []int32) bool { return len(row) != len(r.ids) }) {
		r.distances = nil
	}
	r.topology.Nodes = numa.First(len(r.ids))
}

// readCPUGroups reads the machine's sockets, uncore caches and cores.
func (r *snapshotReader) readCPUGroups() {
	machine := r.snapshot.GetMachine()
	online := r.cpus("machine.onlineCpus", machine.GetOnlineCpus())
	r.layout.Sockets = r.cpusByID("machine.sockets", machine.GetSockets())
	if r.layout.Sockets == nil {
		r.layout.Sockets = []cpuset.Set{online}
	}
	// If every cache is exactly a NUMA node, the kubelet sees no uncore caches and groups CPUs by socket.
	r.layout.Caches = r.cpusByID("machine.l3Groups", machine.GetL3Groups())
	isUncoreCache := func(cache cpuset.Set) bool { return !slices.ContainsFunc(r.layout.NUMA, cache.Equal) }
	if !slices.ContainsFunc(r.layout.Caches, isUncoreCache) {
		r.layout.Caches = r.layout.Sockets
	}
	r.layout.Cores = slices.Grow(r.layout.Cores, len(machine.GetCores()))
	for _, core := range machine.GetCores() {
		r.layout.Cores = append(r.layout.Cores, r.cpus("machine.cores", core))
	}
}

// cpusByID returns the CPUs of each group, in order of the groups' ids.
func (r *snapshotReader) cpusByID(field string, groups []*headroomv1.CpuGroup) (sets []cpuset.Set) {
	byID := func(a, b *headroomv1.CpuGroup) int { return cmp.Compare(a.GetId(), b.GetId()) }
	for _, group := range slices.SortedStableFunc(slices.Values(groups), byID) {
		sets = append(sets, r.cpus(field, group.GetCpus()))
	}
	return sets
}

// snapshotReader fills a Node from a snapshot, and keeps the first error that it finds.
type snapshotReader struct {
	*Node
	snapshot *headroomv1.NodeSnapshot
	err      error
}

// cpus parses the CPU list of a field, and records the error if the list is malformed.
func (r *snapshotReader) cpus(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", field, err)
	}
	return cpus
}

// covers reports whether units divide cpus without a remainder or an overlap.
func covers(units []cpuset.Set, cpus cpuset.Set) bool {
	var union cpuset.Set
	size := 0
	for _, unit := range units {
		union = union.Union(unit)
		size += unit.Len()
	}
	return union.Equal(cpus) && size == cpus.Len() && size > 0
}

func (r *snapshotReader) readCPUs() {
	if r.cpu == nil {
		return
	}
	kubelet := r.snapshot.GetKubelet()
	layout := r.layout
	online := r.cpus("machine.onlineCpus", r.snapshot.GetMachine().GetOnlineCpus())
	r.cpu.Reserved = r.cpus("cpus.reserved", r.snapshot.GetCpus().GetReserved())
	r.initialCPUs.Free = r.cpus("kubelet.grantableCpus", kubelet.GetGrantableCpus())
	layoutIsComplete := covers(layout.NUMA, online) && covers(layout.Sockets, online) && covers(layout.Cores, online)
	switch {
	case kubelet.GrantableCpus == nil:
		r.addLimitation(amount.CPU, stateUnknown, "which CPUs the kubelet has granted is unknown")
	case !layoutIsComplete || !r.initialCPUs.Free.Within(online):
		r.addLimitation(amount.CPU, stateUnknown, "some CPUs are offline or lie in no known core, socket or NUMA node")
	case slices.ContainsFunc(layout.Cores, func(core cpuset.Set) bool { return core.Len() != layout.Threads() }):
		r.addLimitation(amount.CPU, notModelled, "cores with different numbers of threads are not modelled")
	}
}

func (r *snapshotReader) readMemory() {
	if r.memory == nil {
		return
	}
	m := r.memory
	state := &r.initialMemory
	known := len(r.snapshot.GetMemory()) > 0
	for _, account := range r.snapshot.GetMemory() {
		resource := slices.Index(m.Resources, account.GetResource())
		if resource < 0 {
			resource = len(m.Resources)
			m.Resources = append(m.Resources, account.GetResource())
			m.Allocatable = append(m.Allocatable, make([]int64, len(r.ids)))
			state.Free = append(state.Free, make([]int64, len(r.ids)))
		}
		node, found := slices.BinarySearch(r.ids, account.GetNumaNode())
		if !found || account.GetUnknownBytes() != 0 {
			known = false
		}
		if found {
			m.Allocatable[resource][node] = account.GetExclusiveBytes() + account.GetSharedBytes()
			state.Free[resource][node] = account.GetSharedBytes()
		}
	}
	state.Groups = make([]numa.Mask, len(r.ids))
	for _, group := range r.snapshot.GetKubelet().GetMemoryGroups() {
		node, found := slices.BinarySearch(r.ids, group.GetNumaNode())
		members, ok := r.mask(group.GetMembers()...)
		if !found || !ok {
			known = false
		}
		if found {
			state.Groups[node] = members
		}
	}
	if !known {
		r.addLimitation(amount.Memory, stateUnknown, "which memory the kubelet has pinned is unknown")
	}
}

func (r *snapshotReader) readDevices() {
	slots := map[string][]device.Slot{}
	unknown := map[string]bool{}
	for _, d := range r.snapshot.GetDevices() {
		resource := d.GetResource()
		for _, slot := range d.GetSlots() {
			nodes, ok := r.mask(slot.GetNumaNodes()...)
			state := slot.GetState()
			if !ok || state >= headroomv1.DeviceState_DEVICE_STATE_UNKNOWN {
				unknown[resource] = true
			}
			slots[resource] = append(slots[resource], device.Slot{
				ID:      slot.GetId(),
				Device:  d.GetId(),
				Nodes:   nodes,
				Root:    d.GetAttributes()["pcieRoot"],
				Healthy: state != headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY,
				Free:    state == headroomv1.DeviceState_DEVICE_STATE_FREE,
			})
		}
	}
	for resource, count := range r.snapshot.GetKubelet().GetHiddenDevices() {
		if r.hiddenDevices == nil {
			r.hiddenDevices = map[string]int{}
		}
		r.hiddenDevices[resource] = int(count)
		// A resource needs a pool even if all of its devices are hidden.
		slots[resource] = slices.Clip(slots[resource])
	}
	for _, resource := range slices.Sorted(maps.Keys(slots)) {
		r.pools = append(r.pools, device.NewPool(resource, slots[resource], false))
		r.slots = append(r.slots, slots[resource])
		if unknown[resource] {
			r.addLimitation(resource, stateUnknown, "which of %s are free, and where, is unknown", resource)
		}
	}
}
