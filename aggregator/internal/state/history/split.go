package history

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A State's body is a count of numbers, the numbers, and a snapshot that has
// only the moving fields. All are varints but the last. The numbers are, in order:
//
//	the count of devices, and for each its state or inUseOnly, and then its slots' states
//	for each memory account, its exclusive and unknown bytes, and how far shared is from the rest
//	for each container, its index among the snapshot's containers, which here are the distinct CPU views
const (
	// inUseOnly stands for the next of the moving devices: a kubelet lists DRA devices only while they are in use.
	inUseOnly = -1
	// The CPU lists that repeat what is told elsewhere.
	asPool, asShared, asGranted = "p", "s", "g"
)

func comparePods(a, b *headroomv1.Pod) int {
	if order := cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetUid(), b.GetUid())); order != 0 {
		return order
	}
	return slices.Compare(encode(a), encode(b))
}

// owners has each container outside Kubernetes as a pod of its own.
func owners(s *headroomv1.NodeSnapshot) (pods, others []*headroomv1.Pod) {
	for _, c := range s.GetContainers() {
		others = append(others, &headroomv1.Pod{Name: c.GetName(), Containers: []*headroomv1.Container{c}})
	}
	return s.GetPods(), others
}

// Split uses up a snapshot that model.Vet has returned. The State comes first.
func Split(s *headroomv1.NodeSnapshot, at model.Position) Parts {
	moving := &headroomv1.NodeSnapshot{
		Cpus:           s.GetCpus(),
		SharedPoolCpus: s.SharedPoolCpus,
		CpuPools:       s.GetCpuPools(),
		SplitCores:     s.GetSplitCores(),
	}
	if k := s.GetKubelet(); k != nil {
		moving.Kubelet = &headroomv1.Kubelet{GrantableCpus: k.GrantableCpus, MemoryGroups: k.GetMemoryGroups()}
		k.GrantableCpus = nil
		k.MemoryGroups = nil
	}
	numbers := takeDevices(s, moving)
	for _, m := range s.GetMemory() {
		numbers = append(numbers, m.GetExclusiveBytes(), m.GetUnknownBytes(), m.GetSharedBytes()-unaccounted(m))
		m.ExclusiveBytes = 0
		m.UnknownBytes = 0
		m.SharedBytes = 0
	}
	pods, others := owners(s)
	parts := append(make(Parts, 0, len(pods)+len(others)+2), Part{Kind: State, Digest: stateDigest(at)})
	places := map[viewKey]int64{}
	scratch := make([]byte, 0, 4096)
	for i, list := range [][]*headroomv1.Pod{pods, others} {
		views := make(map[*headroomv1.Container]int64)
		for _, pod := range list {
			for _, c := range pod.GetContainers() {
				views[c] = takeView(c, moving, places)
			}
		}
		slices.SortStableFunc(list, comparePods)
		for _, pod := range list {
			for _, c := range pod.GetContainers() {
				numbers = append(numbers, views[c])
			}
			parts.Add([]Kind{Pod, Container}[i], slices.Clone(appendPod(scratch, pod)), ownerOf(s.GetMachine(), pod))
		}
	}
	s.Cpus = nil
	s.SharedPoolCpus = nil
	s.CpuPools = nil
	s.SplitCores = nil
	s.Pods = nil
	s.Containers = nil
	parts.Add(Inventory, encodeSnapshot(s), nil)
	body := binary.AppendVarint(nil, int64(len(numbers)))
	for _, n := range numbers {
		body = binary.AppendVarint(body, n)
	}
	body = append(body, encode(moving)...)
	parts[0].Body = body
	return parts
}

func unaccounted(m *headroomv1.MemoryAccount) int64 {
	return m.GetTotalBytes() - m.GetReservedBytes() - m.GetExclusiveBytes() - m.GetUnknownBytes()
}

// takeDevices leaves health in the inventory.
func takeDevices(s, moving *headroomv1.NodeSnapshot) (numbers []int64) {
	take := func(state *headroomv1.DeviceState) {
		numbers = append(numbers, int64(uint32(*state)))
		if *state == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE || *state == headroomv1.DeviceState_DEVICE_STATE_SHARED {
			*state = headroomv1.DeviceState_DEVICE_STATE_FREE
		}
	}
	numbers = append(numbers, int64(len(s.GetDevices())))
	var lasting []*headroomv1.Device
	for _, d := range s.GetDevices() {
		if d.GetPool() != "" {
			numbers = append(numbers, inUseOnly)
			moving.Devices = append(moving.Devices, d)
			continue
		}
		take(&d.State)
		for _, slot := range d.GetSlots() {
			take(&slot.State)
		}
		lasting = append(lasting, d)
	}
	s.Devices = lasting
	return numbers
}

type viewKey struct {
	hasCgroup                  bool
	enforced, shared, reserved string
}

// takeView takes out of a container the CPUs that change whenever another pod comes or goes.
func takeView(c *headroomv1.Container, moving *headroomv1.NodeSnapshot, places map[viewKey]int64) int64 {
	key := viewKey{
		hasCgroup: c.EnforcedCpus != nil,
		enforced:  c.GetEnforcedCpus(),
		shared:    c.GetCpus().GetShared(),
		reserved:  c.GetCpus().GetReserved(),
	}
	switch key.enforced {
	case "":
	case c.GetGrantedCpus():
		key.enforced = asGranted
	case moving.GetSharedPoolCpus():
		key.enforced = asPool
	}
	c.EnforcedCpus = nil
	if key.shared != "" || key.reserved != "" {
		c.Cpus.Shared = ""
		c.Cpus.Reserved = ""
		if key.shared == moving.GetCpus().GetShared() {
			key.shared = asShared
		}
	}
	at, known := places[key]
	if !known {
		at = int64(len(moving.GetContainers()))
		places[key] = at
		moving.Containers = append(moving.Containers, key.view())
	}
	return at
}

func (key viewKey) view() *headroomv1.Container {
	view := &headroomv1.Container{}
	if key.hasCgroup {
		view.EnforcedCpus = &key.enforced
	}
	if key.shared != "" || key.reserved != "" {
		view.Cpus = &headroomv1.CpuStates{Shared: key.shared, Reserved: key.reserved}
	}
	return view
}

func ownerOf(machine *headroomv1.Machine, pod *headroomv1.Pod) *Owner {
	cpus, numaNodes, devices := holdings(machine, pod)
	millicpus, _ := amount.ParseOne(amount.CPU, pod.GetRequests()[amount.CPU]) // What is absent or malformed is 0.
	bytes, _ := amount.ParseOne(amount.Memory, pod.GetRequests()[amount.Memory])
	o := &Owner{
		Namespace:   pod.GetNamespace(),
		Name:        pod.GetName(),
		CPUs:        cpus.String(),
		NUMANodes:   numaNodes,
		MilliCPUs:   millicpus,
		MemoryBytes: bytes,
	}
	listed := map[string]bool{"": true}
	for _, d := range devices {
		o.Devices = append(o.Devices, d.GetId())
		listed[d.GetId()] = true
		if !listed[d.GetDevice()] {
			o.Devices = append(o.Devices, d.GetDevice())
			listed[d.GetDevice()] = true
		}
	}
	return o
}

var errMismatch = errors.New("its stored parts do not belong together")

// cursor reads a State's numbers. Past their end it gives zeros, and remembers that.
type cursor struct {
	numbers []int64
	overrun bool
}

func (c *cursor) next() (n int64) {
	c.overrun = c.overrun || len(c.numbers) == 0
	if !c.overrun {
		n = c.numbers[0]
		c.numbers = c.numbers[1:]
	}
	return n
}

func readState(body []byte) (*cursor, *headroomv1.NodeSnapshot, error) {
	c := &cursor{}
	moving := &headroomv1.NodeSnapshot{}
	for count := int64(-1); int64(len(c.numbers)) != count; {
		n, size := binary.Varint(body)
		if size <= 0 {
			return nil, nil, errMismatch
		}
		body = body[size:]
		if count < 0 {
			count = n
		} else {
			c.numbers = append(c.numbers, n)
		}
	}
	return c, moving, proto.Unmarshal(body, moving)
}

// Join returns the snapshot of the parts that held at one time, with its pods
// and containers in order of name. It returns nil if there is no State among them.
func Join(parts []*Interval) (*headroomv1.NodeSnapshot, error) { return decoded{}.join(parts) }

// decoded keeps the parts that one state after another has. Each join changes the snapshots of those before it.
type decoded map[*Interval]proto.Message

func decode[T any, M interface {
	*T
	proto.Message
}](kept decoded, part *Interval) (M, error) {
	if kept[part] == nil {
		m := M(new(T))
		if err := proto.Unmarshal(part.Body, m); err != nil {
			return m, err
		}
		kept[part] = m
	}
	return kept[part].(M), nil
}

func (kept decoded) join(parts []*Interval) (*headroomv1.NodeSnapshot, error) {
	s := &headroomv1.NodeSnapshot{}
	owned := map[Kind][]*headroomv1.Pod{}
	var state *Interval
	var err error
	for _, part := range parts {
		switch part.Kind {
		case State:
			state = part
		case Inventory:
			inventory, unreadable := decode[headroomv1.NodeSnapshot](kept, part)
			err = cmp.Or(err, unreadable)
			s.ProtoReflect().SetUnknown(inventory.ProtoReflect().GetUnknown())
			inventory.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
				s.ProtoReflect().Set(field, value)
				return true
			})
		case Pod, Container:
			pod, unreadable := decode[headroomv1.Pod](kept, part)
			err = cmp.Or(err, unreadable)
			owned[part.Kind] = append(owned[part.Kind], pod)
		}
	}
	if state == nil || err != nil {
		return nil, err
	}
	numbers, moving, err := readState(state.Body)
	if err != nil {
		return nil, err
	}
	s.Cpus = moving.GetCpus()
	s.SharedPoolCpus = moving.SharedPoolCpus
	s.CpuPools = moving.GetCpuPools()
	s.SplitCores = moving.GetSplitCores()
	if k := moving.GetKubelet(); k != nil && s.Kubelet != nil {
		s.Kubelet.GrantableCpus = k.GrantableCpus
		s.Kubelet.MemoryGroups = k.GetMemoryGroups()
	}
	giveDevices(s, moving.GetDevices(), numbers)
	for _, m := range s.GetMemory() {
		m.ExclusiveBytes = numbers.next()
		m.UnknownBytes = numbers.next()
		m.SharedBytes = numbers.next() + unaccounted(m)
	}
	for _, pod := range slices.Concat(owned[Pod], owned[Container]) {
		for _, c := range pod.GetContainers() {
			// An earlier join may have given it a view, by which it would be ordered.
			c.EnforcedCpus = nil
			if c.Cpus != nil {
				c.Cpus.Shared = ""
				c.Cpus.Reserved = ""
			}
		}
	}
	slices.SortStableFunc(owned[Pod], comparePods)
	slices.SortStableFunc(owned[Container], comparePods)
	for _, pod := range slices.Concat(owned[Pod], owned[Container]) {
		for _, c := range pod.GetContainers() {
			at := numbers.next()
			if at < 0 || at >= int64(len(moving.GetContainers())) {
				return nil, errMismatch
			}
			giveView(c, moving.GetContainers()[at], s)
		}
	}
	for _, other := range owned[Container] {
		s.Containers = append(s.Containers, other.GetContainers()...)
	}
	s.Pods = owned[Pod]
	if numbers.overrun || len(numbers.numbers) > 0 {
		return nil, errMismatch
	}
	return s, nil
}

func giveDevices(s *headroomv1.NodeSnapshot, moving []*headroomv1.Device, numbers *cursor) {
	lasting := s.GetDevices()
	s.Devices = nil
	for range numbers.next() {
		state := numbers.next()
		from := &lasting
		if state == inUseOnly {
			from = &moving
		}
		numbers.overrun = numbers.overrun || len(*from) == 0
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

func giveView(c, view *headroomv1.Container, s *headroomv1.NodeSnapshot) {
	c.EnforcedCpus = view.EnforcedCpus
	switch view.GetEnforcedCpus() {
	case asGranted:
		c.EnforcedCpus = new(c.GetGrantedCpus())
	case asPool:
		c.EnforcedCpus = s.SharedPoolCpus
	}
	if view.Cpus != nil && c.Cpus != nil {
		c.Cpus.Shared = view.Cpus.GetShared()
		c.Cpus.Reserved = view.Cpus.GetReserved()
		if c.Cpus.GetShared() == asShared {
			c.Cpus.Shared = s.GetCpus().GetShared()
		}
	}
}
