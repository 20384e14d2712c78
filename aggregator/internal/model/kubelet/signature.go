package kubelet

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// Signature is equal for two nodes whose resource managers decide alike but
// for the names of devices, unless a PCIe root is demanded.
func (n *Node) Signature(setting Setting) string {
	s := &signature{make([]byte, 0, 1024)}
	s.text(setting.KubeletVersion)
	s.flags(setting.NoKubelet, n != nil)
	for _, d := range setting.StateDoubts {
		s.text(d.Message)
	}
	for _, resource := range setting.MPSResources {
		s.text(resource)
	}
	if n == nil {
		return string(s.bytes)
	}
	for _, g := range n.gaps {
		s.text(g.resource)
		s.text(g.Message)
	}
	if n.layout != nil {
		n.signMachine(s)
		n.signState(s)
	}
	if n.pending != nil {
		n.signFlux(s)
	}
	return string(s.bytes)
}

func (n *Node) signMachine(s *signature) {
	s.text(string(n.topology.Policy))
	s.flags(n.podScope, n.topology.Closest != nil, n.cpu != nil, n.memory != nil, n.podLevelGate == nil || *n.podLevelGate)
	numbers(s, n.ids)
	for _, row := range n.distances {
		numbers(s, row)
	}
	for _, sets := range [][]cpuset.Set{n.layout.NUMA, n.layout.Sockets, n.layout.Caches, n.layout.Cores} {
		s.sets(sets...)
	}
}

func (n *Node) signState(s *signature) {
	if m := n.cpu; m != nil {
		s.flags(m.FullCores, m.AcrossNUMA, m.AcrossCores, m.BySocket, m.ByCache)
		s.sets(m.Reserved, n.cpuStart.Free)
	}
	if m := n.memory; m != nil {
		for i, resource := range m.Resources {
			s.text(resource)
			numbers(s, m.Allocatable[i])
			numbers(s, n.memoryStart.Free[i])
		}
		numbers(s, n.memoryStart.Groups)
	}
	for i, pool := range n.pools {
		s.text(pool.Resource)
		s.flags(slices.ContainsFunc(n.slots[i], func(slot device.Slot) bool { return slot.Healthy }))
		numbers(s, []int{len(pool.Kinds)})
		for _, kind := range pool.Kinds {
			numbers(s, []int64{int64(kind.Nodes), int64(kind.Total), int64(len(kind.Free))})
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(n.hidden)) {
		s.text(fmt.Sprint(resource, " ", n.hidden[resource]))
	}
}

func (n *Node) signFlux(s *signature) {
	numbers(s, []numa.Mask{n.pending.pinned})
	for _, a := range n.pending.arrivals {
		s.text(a.key)
		numbers(s, []int{a.count})
	}
	o := PossibleStates{node: n, pools: n.pools}
	for _, h := range n.pending.leaving {
		s.flags(h.when == AtOnce)
		s.text(o.releaseOf(h).key)
	}
}

// sign writes all that the resource managers see of a pod.
func (p *Pod) sign(s *signature) {
	s.flags(p.podLevel)
	for _, c := range p.containers {
		numbers(s, []int{int(c.Role), c.CPUs, len(c.Memory), len(c.Extended)})
		s.text(c.OddMemory)
		for _, r := range c.Memory {
			s.text(r.Resource)
			numbers(s, []int64{r.Bytes})
		}
		for _, ask := range c.Extended {
			s.text(ask.Resource)
			numbers(s, []int64{ask.Amount})
		}
	}
}

// signature marks each part with its type and length, so that no two run together.
type signature struct{ bytes []byte }

func (s *signature) begin(mark byte, length int) {
	s.bytes = binary.AppendUvarint(append(s.bytes, mark), uint64(length))
}

func (s *signature) text(text string) {
	s.begin('t', len(text))
	s.bytes = append(s.bytes, text...)
}

func (s *signature) flags(flags ...bool) {
	bits := 0
	for _, flag := range flags {
		bits <<= 1
		if flag {
			bits++
		}
	}
	s.begin('f', bits)
}

func (s *signature) sets(sets ...cpuset.Set) {
	s.begin('s', len(sets))
	for _, set := range sets {
		s.bytes = set.AppendKey(s.bytes)
	}
}

func (s *signature) blocks(blocks []memory.Block) {
	s.begin('b', len(blocks))
	for _, b := range blocks {
		numbers(s, []int64{int64(b.Nodes), int64(b.Resource), b.Bytes})
	}
}

func numbers[T ~int | ~int32 | ~int64 | ~uint64](s *signature, list []T) {
	s.begin('n', len(list))
	for _, n := range list {
		s.bytes = binary.AppendVarint(s.bytes, int64(n))
	}
}

// Renamed returns the grants of another node with the same Signature as this one would make them.
func (n *Node) Renamed(grants []Grant, other *Node) []Grant {
	grants = slices.Clone(grants)
	for i := range grants {
		grants[i].Devices = slices.Clone(grants[i].Devices)
		for j, granted := range grants[i].Devices {
			pool := n.pool(granted.Resource)
			own := make([]device.Slot, len(granted.Slots))
			for k, kind := range other.pools[pool].Kinds {
				for at, slot := range granted.Slots {
					if kind.Nodes != slot.Nodes {
						continue
					}
					if free := slices.IndexFunc(kind.Free, func(s device.Slot) bool { return s.ID == slot.ID }); free >= 0 {
						own[at] = n.pools[pool].Kinds[k].Free[free]
					}
				}
			}
			grants[i].Devices[j].Slots = own
		}
	}
	return grants
}
