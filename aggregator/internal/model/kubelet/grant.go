package kubelet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// grant serves the pod's container at an index in each world. The kubelet fails
// first for devices, then CPUs, then memory. Which devices it picks bears on
// neither of those, so the worlds fork last.
func (t *trial) grant(worlds []world, index int) []world {
	c := t.pod.containers[index]
	worlds = t.keep(worlds, func(w *world) *Refusal {
		for _, step := range []func(*world, Container) *Refusal{t.countDevices, t.grantCPUs, t.pinMemory} {
			if r := step(w, c); r != nil {
				return r
			}
		}
		t.spans[index] = max(t.spans[index], t.widest(w, c).Width())
		return nil
	})
	for _, ask := range c.Extended {
		if pool := t.node.pool(ask.Resource); pool >= 0 && ask.Amount > 0 {
			worlds = t.grantDevices(worlds, index, pool, int(ask.Amount))
		}
	}
	return t.keep(worlds, func(w *world) *Refusal {
		if t.Explain {
			t.describeGrant(w)
		}
		return t.checkDemandedAlignment(w, c)
	})
}

// current returns the grant being made, which no other world shares yet.
func (w *world) current() *Grant { return &w.grants[len(w.grants)-1] }

func (t *trial) countDevices(w *world, c Container) *Refusal {
	for _, ask := range c.Extended {
		i := t.node.pool(ask.Resource)
		if i < 0 {
			continue
		}
		if room := int64(t.pools[i].Room(w.devices[i])); room < ask.Amount {
			return new(exhausted(ask.Resource, ask.Amount, room))
		}
		if !slices.ContainsFunc(t.node.slots[i], func(slot device.Slot) bool { return slot.Healthy }) {
			return &Refusal{
				Cause:  headroomv1.RejectionCause_REJECTION_CAUSE_EXHAUSTED,
				Reason: reasonUnexpected,
				Text:   "names " + ask.Resource + ", and with none healthy even a request for 0 is refused",
			}
		}
	}
	return nil
}

func (t *trial) grantCPUs(w *world, c Container) *Refusal {
	if c.CPUs == 0 || t.node.cpu == nil {
		return nil
	}
	m := t.cpuManager(w)
	need := int64(c.CPUs) * amount.PerCPU
	if m.FullCores {
		r := Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_PARTIAL_CORES, Reason: reasonSMT}
		if c.CPUs%m.Threads() != 0 {
			r.Text = fmt.Sprintf("asks for %s, but only whole cores of %d CPUs are granted", amount.Phrase(amount.CPU, need), m.Threads())
			return &r
		}
		if room := m.FullCoreRoom(w.cpus); room < c.CPUs {
			r.Resource = amount.CPU
			r.Need = need
			r.Have = int64(room) * amount.PerCPU
			r.Text = "in whole cores"
			return &r
		}
	}
	if room := w.cpus.Free.Len() + w.cpus.Spare.Len(); room < c.CPUs {
		return new(exhausted(amount.CPU, need, int64(room)*amount.PerCPU))
	}
	g := w.current()
	g.CPUs, w.cpus = m.Grant(w.cpus, c.CPUs, w.affinity.Nodes, c.Role == Init, t.steps)
	g.Nodes |= m.NodesOf(g.CPUs)
	t.miscounts = t.miscounts || g.CPUs.Len() < c.CPUs
	return nil
}

func (t *trial) pinMemory(w *world, c Container) *Refusal {
	if len(c.Memory) == 0 || t.node.memory == nil {
		return nil
	}
	if c.OddMemory != "" {
		return &Refusal{
			Cause:  headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING,
			Reason: reasonUnexpected,
			Text:   "asks for " + c.OddMemory + ", which the Memory Manager cannot read as a whole number of bytes",
		}
	}
	m := t.memoryManager(w)
	nodes, err := m.Locate(w.memory, c.Memory, w.affinity, t.steps)
	if err != nil {
		return t.unpinnable(w, c, err)
	}
	w.memory = m.Pin(w.memory, c.Memory, nodes, c.Role == Init)
	g := w.current()
	g.Memory = c.Memory
	g.MemoryNodes = nodes
	g.Nodes |= nodes
	return nil
}

func (t *trial) unpinnable(w *world, c Container, cause error) *Refusal {
	m := t.node.memory
	for _, request := range c.Memory {
		room := m.LargestRoom(w.memory, request.Resource, numa.MaxNodes)
		if room >= request.Bytes {
			continue
		}
		r := exhausted(request.Resource, request.Bytes, room)
		if m.Room(w.memory, request.Resource, m.Nodes) >= request.Bytes {
			r.Cause = headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED
			r.Text = "on NUMA nodes that can be pinned together"
		}
		return &r
	}
	text := "its memory cannot be pinned: " + cause.Error()
	if errors.Is(cause, memory.ErrNoRoom) {
		text = "its memory and huge pages are free only on different NUMA nodes"
	}
	return &Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING, Reason: reasonUnexpected, Text: text}
}

// widest returns the NUMA nodes that the container needs at worst.
func (t *trial) widest(w *world, c Container) numa.Mask {
	nodes := w.current().Nodes | t.floating(c)
	for _, ask := range c.Extended {
		if i := t.node.pool(ask.Resource); i >= 0 {
			nodes = t.pools[i].Widen(nodes, t.pools[i].Choice(w.devices[i], int(ask.Amount), w.affinity.Nodes))
		}
	}
	return nodes
}

// floating returns where a container's CPUs roam if they could be exclusive
// but this node leaves them shared.
func (t *trial) floating(c Container) numa.Mask {
	if c.CPUs == 0 || t.node.cpu != nil {
		return 0
	}
	return t.node.layout.Populated()
}

func (t *trial) grantDevices(worlds []world, index, pool, count int) (next []world) {
	p := t.pools[pool]
	init := t.pod.containers[index].Role == Init
	forks := t.pickMatters(index, p.Resource)
	for _, w := range worlds {
		first := true
		for pick := range p.Choice(w.devices[pool], count, w.affinity.Nodes).Picks() {
			t.varies = t.varies || !first
			if !first && !forks {
				break
			}
			if !first && !slices.Contains(t.random, p.Resource) {
				t.random = append(t.random, p.Resource)
			}
			if len(next) == maxWorlds {
				t.overflow = true
				return nil
			}
			first = false
			slots, state := p.Take(w.devices[pool], pick, init)
			next = append(next, w.withDevices(pool, state, DeviceGrant{p.Resource, slots}))
		}
	}
	if t.alignment != (Alignment{}) {
		return next // Worlds differ in their grants, which have yet to be checked.
	}
	return distinct(next)
}

func (w world) withDevices(pool int, state device.State, granted DeviceGrant) world {
	w.setDevices(pool, state)
	w.grants = slices.Clone(w.grants)
	g := w.current()
	g.Devices = append(slices.Clip(g.Devices), granted)
	for _, slot := range granted.Slots {
		g.Nodes |= slot.Nodes
	}
	return w
}

// pickMatters reports whether anything to come can tell one pick from another.
// If not, one outcome stands for all.
func (t *trial) pickMatters(index int, resource string) bool {
	switch {
	case t.alignment != (Alignment{}):
		return true
	case t.node.topology.Policy == topology.None:
		return false
	case t.MorePodsFollow:
		return true
	}
	return !t.node.podScope && slices.ContainsFunc(t.pod.containers[index+1:], func(c Container) bool { return c.asksFor(resource) })
}
