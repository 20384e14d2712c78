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

const (
	stateUnknown = headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN
	inFlight     = headroomv1.DoubtCause_DOUBT_CAUSE_PODS_IN_FLIGHT
)

// WholeSnapshot names the one source of a snapshot that stands in for another, which made no sense.
const WholeSnapshot = "snapshot"

// NodeNameSource is the name of the only source in the placeholder snapshot that is stored while several exporters
// report under one node name.
const NodeNameSource = "node_name"

// NameClash is the message that says why the state of a node with a name clash is unknown.
const NameClash = "more than one exporter reports under the node's name"

// New models the kubelet of a snapshot. It fails only on a snapshot that is malformed.
func New(s *headroomv1.NodeSnapshot) (*Node, error) {
	r := reader{Node: &Node{}, snapshot: s}
	switch numaNodes := s.GetMachine().GetNumaNodes(); {
	case len(s.GetSources()) == 1 && s.GetSources()[0].GetName() == WholeSnapshot:
		r.addGap(anyResource, stateUnknown, "the node's report makes no sense, and was set aside")
	case len(s.GetSources()) == 1 && s.GetSources()[0].GetName() == NodeNameSource:
		r.addGap(anyResource, stateUnknown, NameClash)
	case s.GetKubelet().GetPolicy() == nil:
		r.addGap(anyResource, headroomv1.DoubtCause_DOUBT_CAUSE_POLICY_UNKNOWN, "the kubelet's configuration could not be read")
	case len(numaNodes) == 0:
		r.addGap(anyResource, stateUnknown, "the machine's NUMA nodes could not be read")
	case len(numaNodes) > numa.MaxNodes:
		r.addGap(anyResource, headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, "machines with more than %d NUMA nodes are not modelled", numa.MaxNodes)
	default:
		r.readMachine()
		r.configure(s.GetKubelet().GetPolicy())
		r.readCPUs()
		r.readMemory()
		r.readDevices()
		if !s.GetKubelet().GetPodsKnown() {
			r.addGap(anyResource, stateUnknown, "a failed source may be hiding what the node's pods hold")
		}
	}
	return r.Node, r.err
}

// reader fills a Node from a snapshot and keeps the first fault that it finds.
type reader struct {
	*Node
	snapshot *headroomv1.NodeSnapshot
	err      error
}

func (r *reader) cpus(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", field, err)
	}
	return cpus
}

func (r *reader) readMachine() {
	m := r.snapshot.GetMachine()
	r.layout = &cpu.Layout{}
	for i, node := range m.GetNumaNodes() {
		if node.GetId() < 0 || node.GetId() > cpuset.MaxID || i > 0 && node.GetId() <= r.ids[i-1] {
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

	groups := func(field string, groups []*headroomv1.CpuGroup, fallback ...cpuset.Set) (sets []cpuset.Set) {
		byID := func(a, b *headroomv1.CpuGroup) int { return cmp.Compare(a.GetId(), b.GetId()) }
		for _, group := range slices.SortedStableFunc(slices.Values(groups), byID) {
			sets = append(sets, r.cpus(field, group.GetCpus()))
		}
		if sets == nil {
			return fallback
		}
		return sets
	}
	r.layout.Sockets = groups("machine.sockets", m.GetSockets(), r.cpus("machine.onlineCpus", m.GetOnlineCpus()))
	// The kubelet takes a cache that is exactly a NUMA node for no uncore cache, and groups by socket.
	r.layout.Caches = groups("machine.l3Groups", m.GetL3Groups())
	if !slices.ContainsFunc(r.layout.Caches, func(cache cpuset.Set) bool { return !slices.ContainsFunc(r.layout.NUMA, cache.Equal) }) {
		r.layout.Caches = r.layout.Sockets
	}
	r.layout.Cores = slices.Grow(r.layout.Cores, len(m.GetCores()))
	for _, core := range m.GetCores() {
		r.layout.Cores = append(r.layout.Cores, r.cpus("machine.cores", core))
	}
}

// covers reports whether units split cpus without remainder or overlap.
func covers(units []cpuset.Set, cpus cpuset.Set) bool {
	var union cpuset.Set
	size := 0
	for _, unit := range units {
		union = union.Union(unit)
		size = size + unit.Len()
	}
	return union.Equal(cpus) && size == cpus.Len() && size > 0
}

func (r *reader) readCPUs() {
	if r.cpu == nil {
		return
	}
	k := r.snapshot.GetKubelet()
	l := r.layout
	online := r.cpus("machine.onlineCpus", r.snapshot.GetMachine().GetOnlineCpus())
	r.cpu.Reserved = r.cpus("cpus.reserved", r.snapshot.GetCpus().GetReserved())
	r.cpuStart.Free = r.cpus("kubelet.grantableCpus", k.GetGrantableCpus())
	switch {
	case k.GrantableCpus == nil:
		r.addGap(amount.CPU, stateUnknown, "which CPUs the kubelet has granted is unknown")
	case !covers(l.NUMA, online) || !covers(l.Sockets, online) || !covers(l.Cores, online) || !r.cpuStart.Free.Within(online):
		r.addGap(amount.CPU, stateUnknown, "some CPUs are offline or lie in no known core, socket or NUMA node")
	case slices.ContainsFunc(l.Cores, func(core cpuset.Set) bool { return core.Len() != l.Threads() }):
		r.addGap(amount.CPU, headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, "cores with different numbers of threads are not modelled")
	}
}

func (r *reader) readMemory() {
	if r.memory == nil {
		return
	}
	m := r.memory
	state := &r.memoryStart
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
		known = known && found && account.GetUnknownBytes() == 0
		if found {
			m.Allocatable[resource][node] = account.GetExclusiveBytes() + account.GetSharedBytes()
			state.Free[resource][node] = account.GetSharedBytes()
		}
	}
	state.Groups = make([]numa.Mask, len(r.ids))
	for _, group := range r.snapshot.GetKubelet().GetMemoryGroups() {
		node, found := slices.BinarySearch(r.ids, group.GetNumaNode())
		members, ok := r.mask(group.GetMembers()...)
		known = known && found && ok
		if found {
			state.Groups[node] = members
		}
	}
	if !known {
		r.addGap(amount.Memory, stateUnknown, "which memory the kubelet has pinned is unknown")
	}
}

func (r *reader) readDevices() {
	slots := map[string][]device.Slot{}
	unknown := map[string]bool{}
	for _, d := range r.snapshot.GetDevices() {
		resource := d.GetResource()
		for _, slot := range d.GetSlots() {
			nodes, ok := r.mask(slot.GetNumaNodes()...)
			state := slot.GetState()
			unknown[resource] = unknown[resource] || !ok || state >= headroomv1.DeviceState_DEVICE_STATE_UNKNOWN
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
		if r.hidden == nil {
			r.hidden = map[string]int{}
		}
		r.hidden[resource] = int(count)
		slots[resource] = slices.Clip(slots[resource])
	}
	for _, resource := range slices.Sorted(maps.Keys(slots)) {
		r.pools = append(r.pools, device.NewPool(resource, slots[resource], false))
		r.slots = append(r.slots, slots[resource])
		if unknown[resource] {
			r.addGap(resource, stateUnknown, "which of %s are free, and where, is unknown", resource)
		}
	}
}
