package kubelet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Signature returns a string that is equal for two nodes whose resource managers decide alike, apart from the names of
// devices. That does not hold for a request that demands one PCIe root.
func (n *Node) Signature(setting Setting) string {
	key := &keyBuilder{make([]byte, 0, 256)}
	key.text(setting.KubeletVersion)
	key.text(setting.SingleSlotResource)
	key.flags(setting.NoKubelet, n != nil)
	for _, d := range setting.StateDoubts {
		key.doubt(d)
	}
	for _, resource := range setting.MPSResources {
		key.text(resource)
	}
	if n == nil {
		return string(key.bytes)
	}
	for _, limitation := range n.limitations {
		key.text(limitation.resource)
		key.doubt(limitation.doubt)
	}
	if n.layout != nil {
		key.bytes = append(key.bytes, n.key[:]...)
		n.signState(key)
	}
	if n.pending != nil {
		n.signPendingChanges(key)
	}
	return string(key.bytes)
}

func (n *Node) signState(key *keyBuilder) {
	if m := n.cpu; m != nil {
		key.flags(m.FullCores, m.AcrossNUMA, m.AcrossCores, m.BySocket, m.ByCache)
		key.sets(m.Reserved, n.initialCPUs.Free)
	}
	if m := n.memory; m != nil {
		for i, resource := range m.Resources {
			key.text(resource)
			numbers(key, m.Allocatable[i])
			numbers(key, n.initialMemory.Free[i])
		}
		numbers(key, n.initialMemory.Groups)
	}
	for i, pool := range n.pools {
		key.text(pool.Resource)
		key.flags(n.hasHealthySlot(i))
		numbers(key, []int{len(pool.Kinds)})
		for _, kind := range pool.Kinds {
			numbers(key, []int64{int64(kind.Nodes), int64(kind.Total), int64(len(kind.Free))})
		}
	}
	if len(n.hiddenDevices) == 0 {
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(n.hiddenDevices)) {
		key.text(fmt.Sprint(resource, " ", n.hiddenDevices[resource]))
	}
}

func (n *Node) signPendingChanges(key *keyBuilder) {
	numbers(key, []numa.Mask{n.pending.pinned})
	for _, a := range n.pending.arrivals {
		key.text(a.key)
		numbers(key, []int{a.count})
	}
	ps := PossibleStates{node: n, pools: n.pools}
	for _, held := range n.pending.leaving {
		key.flags(held.when == AtOnce)
		key.text(ps.releaseOf(held).key)
	}
}

// Key returns a string that is equal for two pods on which every node makes the same decision.
func (p *Pod) Key() string {
	key := &keyBuilder{}
	p.sign(key)
	for _, c := range p.containers {
		key.text(c.Name)
	}
	for _, request := range p.requests {
		key.text(request.Resource)
		numbers(key, []int64{request.Amount})
	}
	return string(key.bytes)
}

// sign adds to a key everything that the resource managers see of a pod.
func (p *Pod) sign(key *keyBuilder) {
	key.flags(p.podLevel)
	for _, c := range p.containers {
		c.sign(key)
	}
	if p.withPodLevelManagers != nil {
		p.withPodLevelManagers.whole.sign(key)
		p.withPodLevelManagers.sign(key)
	}
}

func (c Container) sign(key *keyBuilder) {
	numbers(key, []int{int(c.Role), c.CPUs, len(c.Memory), len(c.Extended)})
	key.text(c.FractionalMemory.Resource)
	key.text(c.FractionalMemory.Bytes)
	for _, r := range c.Memory {
		key.text(r.Resource)
		numbers(key, []int64{r.Bytes})
	}
	for _, request := range c.Extended {
		key.text(request.Resource)
		numbers(key, []int64{request.Amount})
	}
}

// Renamed takes the grants of another node with the same Signature, and returns them with this node's device names.
func (n *Node) Renamed(grants []Grant, other *Node) []Grant {
	grants = slices.Clone(grants)
	for i := range grants {
		grants[i].Devices = slices.Clone(grants[i].Devices)
		for j, granted := range grants[i].Devices {
			pool := n.pool(granted.Resource)
			grants[i].Devices[j].Slots = correspondingSlots(granted.Slots, other.pools[pool], n.pools[pool])
		}
	}
	return grants
}

// correspondingSlots takes free slots of one pool, and returns the slots at the same positions in another pool.
func correspondingSlots(slots []device.Slot, from, to device.Pool) []device.Slot {
	corresponding := make([]device.Slot, len(slots))
	for k, kind := range from.Kinds {
		for i, slot := range slots {
			if kind.Nodes != slot.Nodes {
				continue
			}
			position := slices.IndexFunc(kind.Free, func(s device.Slot) bool { return s.ID == slot.ID })
			if position >= 0 {
				corresponding[i] = to.Kinds[k].Free[position]
			}
		}
	}
	return corresponding
}
