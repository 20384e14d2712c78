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

// Stop removes the pod at an index from a snapshot, and frees the resources that no other pod has.
func Stop(s *headroomv1.NodeSnapshot, index int) {
	gone := grantsOf(s.GetPods()[index])
	s.Pods = slices.Delete(s.Pods, index, index+1)
	// A kubelet before 1.34 may list an ended pod with resources that another pod has by now.
	kept := grantsOf(s.GetPods()...)
	freeCPUs(s, gone.cpus.Minus(kept.cpus))
	freeSlots(s, func(slot slotName) bool { return gone.slots[slot] && !kept.slots[slot] })
	for _, block := range gone.blocks {
		bytes := block.GetBytes()
		for _, account := range accountsOf(s, block) {
			freed := min(bytes, account.GetExclusiveBytes())
			account.SharedBytes += freed
			account.ExclusiveBytes -= freed
			bytes -= freed
		}
	}
	if s.Kubelet != nil {
		s.Kubelet.MemoryGroups = slices.DeleteFunc(s.Kubelet.MemoryGroups, func(g *headroomv1.MemoryGroup) bool {
			return gone.hasMemoryOn(g.GetNumaNode()) && !kept.hasMemoryOn(g.GetNumaNode())
		})
	}
}

// Empty removes every pod from a snapshot, and frees everything that the kubelet has granted. The node keeps its policy,
// its reservations, its unhealthy devices and its containers outside Kubernetes. What was unknown stays unknown.
func Empty(s *headroomv1.NodeSnapshot) {
	s.Pods = nil
	s.CpuPools = nil
	s.SplitCores = nil
	if s.Kubelet == nil {
		return
	}
	s.Kubelet.MemoryGroups = nil
	s.Kubelet.PodsKnown = true
	cpus := parseCPUs(s.GetCpus().GetExclusive()).Union(parseCPUs(s.GetCpus().GetPooled()))
	for _, c := range s.GetContainers() {
		cpus = cpus.Minus(parseCPUs(c.GetCpus().GetExclusive())).Minus(parseCPUs(c.GetCpus().GetPooled()))
	}
	freeCPUs(s, cpus)
	freeSlots(s, func(slotName) bool { return true })
	for _, account := range s.GetMemory() {
		account.SharedBytes += account.GetExclusiveBytes()
		account.ExclusiveBytes = 0
	}
}

type slotName struct{ resource, pool, id string }

// grants is the CPUs, memory and device slots that some pods have.
type grants struct {
	cpus   cpuset.Set
	blocks []*headroomv1.MemoryBlock
	slots  map[slotName]bool
}

func grantsOf(pods ...*headroomv1.Pod) grants {
	g := grants{slots: map[slotName]bool{}}
	for _, pod := range pods {
		g.cpus = g.cpus.Union(parseCPUs(pod.GetExclusiveCpus()))
		g.blocks = append(g.blocks, pod.GetMemory()...)
		for _, c := range pod.GetContainers() {
			g.cpus = g.cpus.Union(parseCPUs(c.GetGrantedCpus()))
			g.blocks = append(g.blocks, c.GetMemory()...)
			for _, d := range c.GetDevices() {
				g.slots[slotName{d.GetResource(), d.GetPool(), d.GetId()}] = true
			}
		}
	}
	return g
}

func (g grants) hasMemoryOn(node int32) bool {
	return slices.ContainsFunc(g.blocks, func(b *headroomv1.MemoryBlock) bool { return slices.Contains(b.GetNumaNodes(), node) })
}

func freeCPUs(s *headroomv1.NodeSnapshot, cpus cpuset.Set) {
	if s.Cpus != nil {
		s.Cpus.Exclusive = parseCPUs(s.GetCpus().GetExclusive()).Minus(cpus).String()
		s.Cpus.Pooled = parseCPUs(s.GetCpus().GetPooled()).Minus(cpus).String()
	}
	for _, list := range freeCPULists(s) {
		*list = parseCPUs(*list).Union(cpus).String()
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
				updateDeviceState(d)
			}
		}
	}
}

// updateDeviceState sets a device's state from the states of its slots, unless the device is unhealthy or unknown.
func updateDeviceState(d *headroomv1.Device) {
	if !slices.Contains([]headroomv1.DeviceState{free, exclusive, shared}, d.GetState()) {
		return
	}
	inUse := slices.ContainsFunc(d.GetSlots(), func(slot *headroomv1.DeviceSlot) bool { return slot.GetState() == exclusive })
	switch {
	case !inUse:
		d.State = free
	case len(d.GetSlots()) > 1:
		d.State = shared
	default:
		d.State = exclusive
	}
}
