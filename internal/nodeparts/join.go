package nodeparts

import (
	"slices"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Join is the inverse of Split, and takes the parts in any order. The snapshot has its pods and containers in order of name.
// decode is a function such as proto.Unmarshal.
func Join(n Node, decode func([]byte, proto.Message) error) (*headroomv1.NodeSnapshot, error) {
	s := &headroomv1.NodeSnapshot{}
	podsByKind := map[Kind][]*headroomv1.Pod{}
	for _, part := range n.Parts {
		var into proto.Message = s
		if part.Kind != Inventory {
			pod := &headroomv1.Pod{}
			podsByKind[part.Kind] = append(podsByKind[part.Kind], pod)
			into = pod
		}
		if err := decode(part.Body, into); err != nil {
			return nil, err
		}
	}
	state, err := NewStateReader(n.State, decode)
	if err != nil {
		return nil, err
	}
	restoreVolatileFields(s, state)
	restorePods(podsByKind[Pod], state)
	restorePods(podsByKind[Container], state)
	if err := state.Err(); err != nil {
		return nil, err
	}
	s.Pods = podsByKind[Pod]
	s.Containers = nil
	for _, hostContainer := range podsByKind[Container] {
		s.Containers = append(s.Containers, hostContainer.GetContainers()...)
	}
	return s, nil
}

// restoreVolatileFields gives a snapshot the states of its CPUs, devices and memory.
func restoreVolatileFields(s *headroomv1.NodeSnapshot, state *StateReader) {
	volatile := state.Volatile
	s.Cpus = volatile.GetCpus()
	s.SharedPoolCpus = volatile.SharedPoolCpus
	s.CpuPools = volatile.GetCpuPools()
	s.SplitCores = volatile.GetSplitCores()
	if s.Kubelet != nil && volatile.Kubelet != nil {
		s.Kubelet.GrantableCpus = volatile.Kubelet.GrantableCpus
		s.Kubelet.MemoryGroups = volatile.Kubelet.GetMemoryGroups()
	}
	restoreDevices(s, state)
	for _, m := range s.GetMemory() {
		m.ExclusiveBytes, m.UnknownBytes, m.SharedBytes = state.Memory(m.GetTotalBytes() - m.GetReservedBytes())
	}
}

// restoreDevices is the inverse of extractDeviceStates.
func restoreDevices(s *headroomv1.NodeSnapshot, state *StateReader) {
	permanent := s.GetDevices()
	s.Devices = nil
	for range state.DeviceCount(len(permanent)) {
		d, deviceState := state.Device(len(permanent) > 0)
		if d == nil {
			d = permanent[0]
			permanent = permanent[1:]
			d.State = deviceState
			for _, slot := range d.GetSlots() {
				slot.State = state.Slot()
			}
		}
		s.Devices = append(s.Devices, d)
	}
}

// restorePods sorts pods as Split did, and gives each container its shared CPUs.
func restorePods(pods []*headroomv1.Pod, state *StateReader) {
	slices.SortStableFunc(pods, comparePods)
	for _, pod := range pods {
		for _, c := range pod.GetContainers() {
			restoreSharedCPUs(c, state.Container(), state.Volatile)
		}
	}
}

// restoreSharedCPUs is the inverse of extractSharedCPUs.
func restoreSharedCPUs(c, stored *headroomv1.Container, volatile *headroomv1.NodeSnapshot) {
	c.EnforcedCpus = stored.EnforcedCpus
	switch stored.GetEnforcedCpus() {
	case sameAsGranted:
		c.EnforcedCpus = new(c.GetGrantedCpus())
	case sameAsPool:
		c.EnforcedCpus = volatile.SharedPoolCpus
	}
	if stored.Cpus != nil && c.Cpus != nil {
		c.Cpus.Shared = stored.Cpus.GetShared()
		c.Cpus.Reserved = stored.Cpus.GetReserved()
		if c.Cpus.GetShared() == sameAsShared {
			c.Cpus.Shared = volatile.GetCpus().GetShared()
		}
	}
}
