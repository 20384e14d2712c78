package simulate

import (
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	free      = headroomv1.DeviceState_DEVICE_STATE_FREE
	exclusive = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	shared    = headroomv1.DeviceState_DEVICE_STATE_SHARED
)

// Stop takes the pod at an index out of a snapshot, and frees what it alone had.
func Stop(s *headroomv1.NodeSnapshot, index int) {
	gone := grantsOf(s.GetPods()[index])
	s.Pods = slices.Delete(s.Pods, index, index+1)
	// A kubelet before 1.34 lists an ended pod with what has since gone to another.
	kept := grantsOf(s.GetPods()...)
	freeCPUs(s, gone.cpus.Minus(kept.cpus))
	freeSlots(s, func(slot slotName) bool { return gone.slots[slot] && !kept.slots[slot] })
	for _, block := range gone.blocks {
		bytes := block.GetBytes()
		for _, account := range accountsOf(s, block) {
			freed := min(bytes, account.GetExclusiveBytes())
			account.SharedBytes = account.GetSharedBytes() + freed
			account.ExclusiveBytes = account.GetExclusiveBytes() - freed
			bytes = bytes - freed
		}
	}
	if s.Kubelet != nil {
		s.Kubelet.MemoryGroups = slices.DeleteFunc(s.Kubelet.MemoryGroups, func(g *headroomv1.MemoryGroup) bool {
			return gone.pins(g.GetNumaNode()) && !kept.pins(g.GetNumaNode())
		})
	}
}

// Empty takes every pod out of a snapshot, and frees all that the kubelet has
// granted, to whomever. The node keeps its policy, its reservations, its
// unhealthy devices, its containers outside Kubernetes and what is unknown of it.
func Empty(s *headroomv1.NodeSnapshot) {
	s.Pods = nil
	s.CpuPools = nil
	s.SplitCores = nil
	if s.Kubelet == nil {
		return
	}
	s.Kubelet.MemoryGroups = nil
	s.Kubelet.PodsKnown = true
	cpus := parse(s.GetCpus().GetExclusive()).Union(parse(s.GetCpus().GetPooled()))
	for _, c := range s.GetContainers() {
		cpus = cpus.Minus(parse(c.GetCpus().GetExclusive())).Minus(parse(c.GetCpus().GetPooled()))
	}
	freeCPUs(s, cpus)
	freeSlots(s, func(slotName) bool { return true })
	for _, account := range s.GetMemory() {
		account.SharedBytes = account.GetSharedBytes() + account.GetExclusiveBytes()
		account.ExclusiveBytes = 0
	}
}

type slotName struct{ resource, pool, id string }

// grants is what some pods have.
type grants struct {
	cpus   cpuset.Set
	blocks []*headroomv1.MemoryBlock
	slots  map[slotName]bool
}

func grantsOf(pods ...*headroomv1.Pod) grants {
	g := grants{slots: map[slotName]bool{}}
	for _, pod := range pods {
		g.cpus = g.cpus.Union(parse(pod.GetExclusiveCpus()))
		g.blocks = append(g.blocks, pod.GetMemory()...)
		for _, c := range pod.GetContainers() {
			g.cpus = g.cpus.Union(parse(c.GetGrantedCpus()))
			g.blocks = append(g.blocks, c.GetMemory()...)
			for _, d := range c.GetDevices() {
				g.slots[slotName{d.GetResource(), d.GetPool(), d.GetId()}] = true
			}
		}
	}
	return g
}

func (g grants) pins(node int32) bool {
	return slices.ContainsFunc(g.blocks, func(b *headroomv1.MemoryBlock) bool { return slices.Contains(b.GetNumaNodes(), node) })
}

func freeCPUs(s *headroomv1.NodeSnapshot, cpus cpuset.Set) {
	if s.Cpus != nil {
		s.Cpus.Exclusive, s.Cpus.Pooled = parse(s.GetCpus().GetExclusive()).Minus(cpus).String(), parse(s.GetCpus().GetPooled()).Minus(cpus).String()
	}
	for _, list := range freeCPULists(s) {
		*list = parse(*list).Union(cpus).String()
	}
}

func freeSlots(s *headroomv1.NodeSnapshot, freed func(slotName) bool) {
	// A kubelet lists only the DRA devices in use.
	s.Devices = slices.DeleteFunc(s.Devices, func(d *headroomv1.Device) bool {
		return d.GetPool() != "" && freed(slotName{d.GetResource(), d.GetPool(), d.GetId()})
	})
	for _, d := range s.GetDevices() {
		for _, slot := range d.GetSlots() {
			if slot.GetState() == exclusive && freed(slotName{d.GetResource(), "", slot.GetId()}) {
				slot.State = free
				restate(d)
			}
		}
	}
}

// restate gives a device the state that its slots add up to, unless it is unhealthy or unknown.
func restate(d *headroomv1.Device) {
	switch {
	case !slices.Contains([]headroomv1.DeviceState{free, exclusive, shared}, d.GetState()):
	case !slices.ContainsFunc(d.GetSlots(), func(slot *headroomv1.DeviceSlot) bool { return slot.GetState() == exclusive }):
		d.State = free
	case len(d.GetSlots()) > 1:
		d.State = shared
	default:
		d.State = exclusive
	}
}
