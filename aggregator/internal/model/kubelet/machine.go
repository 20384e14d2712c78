package kubelet

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// Machine is the part of a kubelet's model that stays the same while pods come and go. It is immutable.
type Machine struct {
	// The fields of description that State has too must be read from Node.state.
	description Description
	// ids lists the ids of the NUMA nodes in rising order. A numa.Mask holds indexes into this list.
	ids       []int32
	distances numa.Distances
	// layout is nil for a machine of which nothing can be modelled.
	layout *cpu.Layout
	// layoutDoubt is nil if the CPU Manager's choices on this layout can be modelled.
	layoutDoubt reason.Doubt

	topology topology.Manager
	podScope bool
	// cpuManager is nil under the policy that grants no CPUs.
	cpuManager   *cpu.Manager
	staticMemory bool
	plugins      []plugin
	// hiddenDevices counts, by resource, the unhealthy devices whose NUMA nodes the kubelet does not report.
	hiddenDevices map[string]int
	// podLevelIsOff is set when the kubelet's PodLevelResources gate is switched off.
	podLevelIsOff bool
	// podLevelManagers is the kubelet's PodLevelResourceManagers gate.
	podLevelManagers bool

	lastingLimitations []limitation
	// key is equal for machines with the same policies, NUMA nodes and layout of CPUs.
	key [sha256.Size]byte
}

// plugin is the slots of one device plugin resource.
type plugin struct {
	// pool and slots have no slot that is free.
	pool  device.Pool
	slots []device.Slot
	// positions has each slot's index in the description.
	positions []int
	// hasUnknownLocality is set when a slot names a NUMA node that the machine lacks.
	hasUnknownLocality bool
}

// NewMachine builds the lasting part of a kubelet's model.
func NewMachine(d Description) *Machine {
	m := &Machine{description: d}
	switch {
	case d.Unusable != nil:
		m.addLastingLimitation(anyResource, d.Unusable)
	case d.Policy == nil:
		m.addLastingLimitation(anyResource, reason.PolicyUnread{})
	case len(d.NUMANodes) == 0:
		m.addLastingLimitation(anyResource, reason.NUMANodesUnread{})
	case len(d.NUMANodes) > numa.MaxNodes:
		m.addLastingLimitation(anyResource, reason.TooManyNUMANodes{Limit: numa.MaxNodes})
	default:
		m.setNUMANodes()
		m.setCPUGroups()
		m.checkLayout()
		m.configure(d.Policy)
		m.setPlugins()
		m.key = m.computeKey()
	}
	return m
}

// Policy returns how the kubelet is configured, or nil if that is unknown.
func (m *Machine) Policy() *Policy { return m.description.Policy }

func (m *Machine) addLastingLimitation(resource string, doubt reason.Doubt) {
	m.lastingLimitations = append(m.lastingLimitations, limitation{resource: resource, doubt: doubt})
}

func (m *Machine) setNUMANodes() {
	m.layout = &cpu.Layout{}
	for _, node := range m.description.NUMANodes {
		m.ids = append(m.ids, node.ID)
		m.layout.NUMA = append(m.layout.NUMA, node.CPUs)
		m.distances = append(m.distances, node.Distances)
	}
	if slices.ContainsFunc(m.distances, func(row []int32) bool { return len(row) != len(m.ids) }) {
		m.distances = nil
	}
	m.topology.Nodes = numa.First(len(m.ids))
}

// setCPUGroups sets the machine's sockets, uncore caches and cores.
func (m *Machine) setCPUGroups() {
	d := m.description
	m.layout.Cores = d.Cores
	m.layout.Sockets = d.Sockets
	if len(d.Sockets) == 0 {
		m.layout.Sockets = []cpuset.Set{d.OnlineCPUs}
	}
	// If every cache is exactly a NUMA node, the kubelet sees no uncore caches and groups CPUs by socket.
	m.layout.Caches = m.layout.Sockets
	isUncoreCache := func(cache cpuset.Set) bool { return !slices.ContainsFunc(m.layout.NUMA, cache.Equal) }
	if slices.ContainsFunc(d.L3Groups, isUncoreCache) {
		m.layout.Caches = d.L3Groups
	}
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

func (m *Machine) checkLayout() {
	layout := m.layout
	online := m.description.OnlineCPUs
	switch {
	case !covers(layout.NUMA, online) || !covers(layout.Sockets, online) || !covers(layout.Cores, online):
		m.layoutDoubt = reason.CPULayoutIncomplete{}
	case slices.ContainsFunc(layout.Cores, func(core cpuset.Set) bool { return core.Len() != layout.Threads() }):
		m.layoutDoubt = reason.UnevenCores{}
	}
}

func (m *Machine) setPlugins() {
	positions := map[string][]int{}
	m.hiddenDevices = m.description.HiddenDevices
	for resource := range m.hiddenDevices {
		// A resource needs a pool even if all of its devices are hidden.
		positions[resource] = nil
	}
	for i, slot := range m.description.Slots {
		positions[slot.Resource] = append(positions[slot.Resource], i)
	}
	for _, resource := range slices.Sorted(maps.Keys(positions)) {
		p := plugin{positions: positions[resource], slots: make([]device.Slot, len(positions[resource]))}
		for i, position := range p.positions {
			slot := &m.description.Slots[position]
			nodes, found := m.mask(slot.NUMANodes...)
			p.hasUnknownLocality = p.hasUnknownLocality || !found
			p.slots[i] = device.Slot{ID: slot.ID, Device: slot.Device, Nodes: nodes, Root: slot.PCIeRoot}
		}
		p.pool = device.NewPool(resource, p.slots, false)
		m.plugins = append(m.plugins, p)
	}
}

func (m *Machine) computeKey() [sha256.Size]byte {
	key := &keyBuilder{make([]byte, 0, 2048)}
	key.text(string(m.topology.Policy))
	key.flags(m.podScope, m.topology.Closest != nil, m.cpuManager != nil, m.staticMemory, m.podLevelIsOff, m.podLevelManagers)
	numbers(key, m.ids)
	for _, row := range m.distances {
		numbers(key, row)
	}
	for _, sets := range [][]cpuset.Set{m.layout.NUMA, m.layout.Sockets, m.layout.Caches, m.layout.Cores} {
		key.sets(sets...)
	}
	return sha256.Sum256(key.bytes)
}

// IDs returns the ids of a set of NUMA nodes.
func (m *Machine) IDs(nodes numa.Mask) (ids []int32) {
	for i := range nodes.All() {
		ids = append(ids, m.ids[i])
	}
	return ids
}

// mask returns the set of the NUMA nodes with some ids. ok is false if the machine lacks one of them.
func (m *Machine) mask(ids ...int32) (nodes numa.Mask, ok bool) {
	for _, id := range ids {
		i, found := slices.BinarySearch(m.ids, id)
		if !found {
			return 0, false
		}
		nodes |= numa.One(i)
	}
	return nodes, true
}

// Distances returns the distances between the NUMA nodes.
func (m *Machine) Distances() numa.Distances { return m.distances }

// Longest returns the longest distance among NUMA nodes, by id, or 0 when unknown.
func (m *Machine) Longest(ids []int32) int32 {
	nodes, _ := m.mask(ids...)
	return m.distances.Longest(nodes)
}
