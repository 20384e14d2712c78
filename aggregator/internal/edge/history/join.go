package history

import (
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var errMismatch = errors.New("its stored parts do not belong together")

// numberReader reads a State's numbers. Past their end it returns zeros, and sets overrun.
type numberReader struct {
	numbers []int64
	overrun bool
}

func (r *numberReader) next() int64 {
	if len(r.numbers) == 0 {
		r.overrun = true
	}
	if r.overrun {
		return 0
	}
	n := r.numbers[0]
	r.numbers = r.numbers[1:]
	return n
}

// decodeState is the inverse of encodeState.
func decodeState(body []byte) (*numberReader, *headroomv1.NodeSnapshot, error) {
	count, size := binary.Varint(body)
	if size <= 0 || count < 0 {
		return nil, nil, errMismatch
	}
	body = body[size:]
	reader := &numberReader{}
	for range count {
		n, size := binary.Varint(body)
		if size <= 0 {
			return nil, nil, errMismatch
		}
		reader.numbers = append(reader.numbers, n)
		body = body[size:]
	}
	volatile := &headroomv1.NodeSnapshot{}
	return reader, volatile, proto.Unmarshal(body, volatile)
}

// Join is the inverse of Split. It returns the snapshot of the parts that a node had at one time, with
// the pods and containers in order of name. It returns nil if there is no State among the parts.
func Join(parts []*history.Interval) (*headroomv1.NodeSnapshot, error) {
	return partDecoder{}.join(parts)
}

// partDecoder caches decoded parts, since consecutive states have most parts in common.
// The snapshots that it returns share those parts, so each join changes the earlier snapshots.
type partDecoder map[*history.Interval]proto.Message

func decode[T any, M interface {
	*T
	proto.Message
}](decoder partDecoder, part *history.Interval) (M, error) {
	if decoder[part] == nil {
		m := M(new(T))
		if err := proto.Unmarshal(part.Body, m); err != nil {
			return m, err
		}
		decoder[part] = m
	}
	return decoder[part].(M), nil
}

func (decoder partDecoder) join(parts []*history.Interval) (*headroomv1.NodeSnapshot, error) {
	s := &headroomv1.NodeSnapshot{}
	podsByKind := map[history.Kind][]*headroomv1.Pod{}
	var state *history.Interval
	for _, part := range parts {
		switch part.Kind {
		case history.State:
			state = part
		case history.Inventory:
			inventory, err := decode[headroomv1.NodeSnapshot](decoder, part)
			if err != nil {
				return nil, err
			}
			copyFields(s.ProtoReflect(), inventory.ProtoReflect())
		case history.Pod, history.Container:
			pod, err := decode[headroomv1.Pod](decoder, part)
			if err != nil {
				return nil, err
			}
			podsByKind[part.Kind] = append(podsByKind[part.Kind], pod)
		}
	}
	if state == nil {
		return nil, nil
	}
	numbers, volatile, err := decodeState(state.Body)
	if err != nil {
		return nil, err
	}
	restoreVolatileFields(s, volatile, numbers)
	for _, kind := range []history.Kind{history.Pod, history.Container} {
		if err := restorePods(podsByKind[kind], volatile, numbers); err != nil {
			return nil, err
		}
	}
	if numbers.overrun || len(numbers.numbers) > 0 {
		return nil, errMismatch
	}
	s.Pods = podsByKind[history.Pod]
	for _, hostContainer := range podsByKind[history.Container] {
		s.Containers = append(s.Containers, hostContainer.GetContainers()...)
	}
	return s, nil
}

// copyFields makes a shallow copy of a message's fields, including those that only a later release knows.
func copyFields(to, from protoreflect.Message) {
	to.SetUnknown(from.GetUnknown())
	for field, value := range from.Range {
		to.Set(field, value)
	}
}

// restoreVolatileFields gives a snapshot the states of its CPUs, devices and memory.
func restoreVolatileFields(s, volatile *headroomv1.NodeSnapshot, numbers *numberReader) {
	s.Cpus = volatile.GetCpus()
	s.SharedPoolCpus = volatile.SharedPoolCpus
	s.CpuPools = volatile.GetCpuPools()
	s.SplitCores = volatile.GetSplitCores()
	if s.Kubelet != nil && volatile.Kubelet != nil {
		s.Kubelet.GrantableCpus = volatile.Kubelet.GrantableCpus
		s.Kubelet.MemoryGroups = volatile.Kubelet.GetMemoryGroups()
	}
	restoreDevices(s, volatile.GetDevices(), numbers)
	for _, m := range s.GetMemory() {
		m.ExclusiveBytes = numbers.next()
		m.UnknownBytes = numbers.next()
		m.SharedBytes = numbers.next() + unaccounted(m)
	}
}

// restorePods sorts pods as Split did, and gives each container its shared CPUs.
func restorePods(pods []*headroomv1.Pod, volatile *headroomv1.NodeSnapshot, numbers *numberReader) error {
	// An earlier join may have left shared CPUs in the containers, which would affect the order.
	for _, pod := range pods {
		for _, c := range pod.GetContainers() {
			c.EnforcedCpus = nil
			if c.Cpus != nil {
				c.Cpus.Shared = ""
				c.Cpus.Reserved = ""
			}
		}
	}
	slices.SortStableFunc(pods, comparePods)
	for _, pod := range pods {
		for _, c := range pod.GetContainers() {
			at := numbers.next()
			if at < 0 || at >= int64(len(volatile.GetContainers())) {
				return errMismatch
			}
			restoreSharedCPUs(c, volatile.GetContainers()[at], volatile)
		}
	}
	return nil
}

// restoreDevices is the inverse of extractDeviceStates.
func restoreDevices(s *headroomv1.NodeSnapshot, volatile []*headroomv1.Device, numbers *numberReader) {
	permanent := s.GetDevices()
	s.Devices = nil
	for range numbers.next() {
		state := numbers.next()
		from := &permanent
		if state == inUseOnly {
			from = &volatile
		}
		if len(*from) == 0 {
			numbers.overrun = true
		}
		if numbers.overrun {
			return
		}
		d := (*from)[0]
		s.Devices = append(s.Devices, d)
		*from = (*from)[1:]
		if state != inUseOnly {
			d.State = headroomv1.DeviceState(state)
			for _, slot := range d.GetSlots() {
				slot.State = headroomv1.DeviceState(numbers.next())
			}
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
