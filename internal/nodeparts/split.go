package nodeparts

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func comparePods(a, b *headroomv1.Pod) int {
	order := cmp.Or(
		cmp.Compare(a.GetNamespace(), b.GetNamespace()),
		cmp.Compare(a.GetName(), b.GetName()),
		cmp.Compare(a.GetUid(), b.GetUid()),
	)
	if order != 0 {
		return order
	}
	return slices.Compare(Encode(a), Encode(b))
}

// ComparePodBodies gives the order that Split gives to the pods of two parts. A body that cannot be decoded counts as far as it was read.
func ComparePodBodies(a, b []byte) int {
	var first, second headroomv1.Pod
	_ = proto.Unmarshal(a, &first)
	_ = proto.Unmarshal(b, &second)
	return comparePods(&first, &second)
}

// hostContainersAsPods returns each container outside Kubernetes as a pod of its own.
func hostContainersAsPods(s *headroomv1.NodeSnapshot) (pods []*headroomv1.Pod) {
	for _, c := range s.GetContainers() {
		pods = append(pods, &headroomv1.Pod{Name: c.GetName(), Containers: []*headroomv1.Container{c}})
	}
	return pods
}

// Split divides a snapshot into its pods in order of name, its containers in order of name, and its inventory.
// decoded has the message of each pod and container among the parts. Split changes the snapshot, which becomes the inventory's message.
func Split(s *headroomv1.NodeSnapshot) (_ Node, decoded []*headroomv1.Pod) {
	volatile := &headroomv1.NodeSnapshot{
		Cpus:           s.GetCpus(),
		SharedPoolCpus: s.SharedPoolCpus,
		CpuPools:       s.GetCpuPools(),
		SplitCores:     s.GetSplitCores(),
	}
	if k := s.GetKubelet(); k != nil {
		volatile.Kubelet = &headroomv1.Kubelet{GrantableCpus: k.GrantableCpus, MemoryGroups: k.GetMemoryGroups()}
		k.GrantableCpus = nil
		k.MemoryGroups = nil
	}
	numbers := extractDeviceStates(s, volatile)
	for _, m := range s.GetMemory() {
		numbers = append(numbers, m.GetExclusiveBytes(), m.GetUnknownBytes(), m.GetSharedBytes()-unaccounted(m))
		m.ExclusiveBytes = 0
		m.UnknownBytes = 0
		m.SharedBytes = 0
	}
	hostContainers := hostContainersAsPods(s)
	parts := make([]Part, 0, len(s.GetPods())+len(hostContainers)+1)
	digests := make(Digests, cap(parts))
	add := func(kind Kind, body []byte) {
		parts = append(parts, Part{Kind: kind, Digest: digests.Next(kind, body), Body: body})
	}
	indexOf := map[sharedCPUs]int64{}
	scratch := make([]byte, 0, 4096)
	addPods := func(kind Kind, pods []*headroomv1.Pod) {
		indexes := make(map[*headroomv1.Container]int64)
		for _, pod := range pods {
			for _, c := range pod.GetContainers() {
				indexes[c] = extractSharedCPUs(c, volatile, indexOf)
			}
		}
		// The pods are sorted without their shared CPUs, which is how Join sorts them too.
		slices.SortStableFunc(pods, comparePods)
		for _, pod := range pods {
			for _, c := range pod.GetContainers() {
				numbers = append(numbers, indexes[c])
			}
			add(kind, slices.Clone(appendPod(scratch, pod)))
		}
		decoded = append(decoded, pods...)
	}
	addPods(Pod, s.GetPods())
	addPods(Container, hostContainers)

	// What is left of the snapshot is the inventory.
	s.Cpus = nil
	s.SharedPoolCpus = nil
	s.CpuPools = nil
	s.SplitCores = nil
	s.Pods = nil
	s.Containers = nil
	add(Inventory, encodeInventory(s))
	return Node{State: encodeState(numbers, volatile), Parts: parts}, decoded
}

// unaccounted returns the bytes that are neither reserved, exclusive nor unknown. They normally equal the shared bytes.
func unaccounted(m *headroomv1.MemoryAccount) int64 {
	return m.GetTotalBytes() - m.GetReservedBytes() - m.GetExclusiveBytes() - m.GetUnknownBytes()
}

// extractDeviceStates returns the devices' states as numbers, and marks the allocated devices in s as free.
// Unhealthy devices stay unhealthy in s, so health is part of the inventory. DRA devices move to volatile.
func extractDeviceStates(s, volatile *headroomv1.NodeSnapshot) (numbers []int64) {
	extract := func(state *headroomv1.DeviceState) {
		numbers = append(numbers, int64(uint32(*state)))
		if *state == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE || *state == headroomv1.DeviceState_DEVICE_STATE_SHARED {
			*state = headroomv1.DeviceState_DEVICE_STATE_FREE
		}
	}
	numbers = append(numbers, int64(len(s.GetDevices())))
	var permanent []*headroomv1.Device
	for _, d := range s.GetDevices() {
		if d.GetPool() != "" {
			numbers = append(numbers, draDevice)
			volatile.Devices = append(volatile.Devices, d)
			continue
		}
		extract(&d.State)
		for _, slot := range d.GetSlots() {
			extract(&slot.State)
		}
		permanent = append(permanent, d)
	}
	s.Devices = permanent
	return numbers
}

// sharedCPUs has the CPU lists of a container that change whenever another pod comes or goes.
type sharedCPUs struct {
	hasCgroup                  bool
	enforced, shared, reserved string
}

// extractSharedCPUs moves a container's sharedCPUs to the volatile snapshot, and returns their index there.
func extractSharedCPUs(c *headroomv1.Container, volatile *headroomv1.NodeSnapshot, indexOf map[sharedCPUs]int64) int64 {
	key := sharedCPUs{
		hasCgroup: c.EnforcedCpus != nil,
		enforced:  c.GetEnforcedCpus(),
		shared:    c.GetCpus().GetShared(),
		reserved:  c.GetCpus().GetReserved(),
	}
	switch key.enforced {
	case "":
	case c.GetGrantedCpus():
		key.enforced = sameAsGranted
	case volatile.GetSharedPoolCpus():
		key.enforced = sameAsPool
	}
	c.EnforcedCpus = nil
	if key.shared != "" || key.reserved != "" {
		c.Cpus.Shared = ""
		c.Cpus.Reserved = ""
		if key.shared == volatile.GetCpus().GetShared() {
			key.shared = sameAsShared
		}
	}
	at, known := indexOf[key]
	if !known {
		at = int64(len(volatile.GetContainers()))
		indexOf[key] = at
		volatile.Containers = append(volatile.Containers, key.asContainer())
	}
	return at
}

func (key sharedCPUs) asContainer() *headroomv1.Container {
	stored := &headroomv1.Container{}
	if key.hasCgroup {
		stored.EnforcedCpus = &key.enforced
	}
	if key.shared != "" || key.reserved != "" {
		stored.Cpus = &headroomv1.CpuStates{Shared: key.shared, Reserved: key.reserved}
	}
	return stored
}
