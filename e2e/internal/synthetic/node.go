// Package synthetic makes up nodes whose pods come and go, with every field that an exporter would send.
package synthetic

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	coresPerNUMA, gpusPerNUMA = 24, 4
	cores                     = 2 * coresPerNUMA
	numaBytes, gibibyte       = 384 << 30, 1 << 30
	// GPU is the resource name of the GPUs.
	GPU = "nvidia.com/gpu"
)

// shapes is cores, GiB and GPUs.
var shapes = [][3]int{{1, 4, 0}, {1, 8, 0}, {2, 16, 0}, {4, 32, 0}, {2, 24, 1}, {4, 48, 1}, {8, 96, 2}}

// Node has two NUMA nodes, 96 CPUs and 8 GPUs.
type Node struct {
	// Snapshot is changed in place.
	Snapshot *headroomv1.NodeSnapshot
	random   *rand.Rand
	// fixtures is how many of the pods stay, and run in the shared pool.
	fixtures  int
	exclusive cpuset.Set
}

var reserved, online = cpuset.Of(0, cores), threads(0, cores)

func threads(first, count int) (cpus cpuset.Set) {
	for core := first; core < first+count; core++ {
		cpus = cpus.Union(cpuset.Of(core, core+cores))
	}
	return cpus
}

// New returns the node of a number, in a rack of 20 and a block of 200, with so many pods that stay.
func New(number, fixtures int) *Node {
	name := fmt.Sprintf("node-%05d", number)
	free := headroomv1.DeviceState_DEVICE_STATE_FREE
	s := &headroomv1.NodeSnapshot{
		Name:       name,
		Machine:    &headroomv1.Machine{OnlineCpus: online.String()},
		Scheduling: &headroomv1.Scheduling{},
		Labels: map[string]string{
			"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": fmt.Sprint("type-", number%5),
			"network.topology.kubernetes.io/spine": fmt.Sprint("spine-", number/200), "network.topology.kubernetes.io/block": fmt.Sprint("rack-", number/20),
		},
		Kubelet: &headroomv1.Kubelet{
			Version:     "v1.34.3",
			PodsKnown:   true,
			Allocatable: map[string]string{"cpu": "94", "memory": "767Gi", "pods": "110", "ephemeral-storage": "900Gi", GPU: "8"},
			Policy: &headroomv1.KubeletPolicy{
				Source:                "file",
				TopologyManagerPolicy: "single-numa-node",
				TopologyManagerScope:  "container",
				CpuManagerPolicy:      "static",
				MemoryManagerPolicy:   "Static",
				ReservedSystemCpus:    reserved.String(),
			},
		},
	}
	n := &Node{Snapshot: s, random: rand.New(rand.NewPCG(uint64(number), 1)), fixtures: fixtures}
	for core := range cores {
		s.Machine.Cores = append(s.Machine.Cores, threads(core, 1).String())
	}
	for id := range int32(2) {
		cpus := threads(int(id)*coresPerNUMA, coresPerNUMA).String()
		s.Machine.NumaNodes = append(s.Machine.NumaNodes, &headroomv1.NumaNode{
			Id:          id,
			Cpus:        cpus,
			MemoryBytes: numaBytes,
			Distances:   []int32{10 + 11*id, 21 - 11*id},
		})
		s.Machine.Sockets = append(s.Machine.Sockets, &headroomv1.CpuGroup{Id: id, Cpus: cpus})
		s.Machine.L3Groups = append(s.Machine.L3Groups, &headroomv1.CpuGroup{Id: id, Cpus: cpus})
		kept := int64(1-id) * gibibyte
		s.Memory = append(s.Memory, &headroomv1.MemoryAccount{
			NumaNode:      id,
			Resource:      "memory",
			TotalBytes:    numaBytes,
			ReservedBytes: kept,
			SharedBytes:   numaBytes - kept,
		})
		for i := range int32(gpusPerNUMA) {
			uuid := "GPU-" + n.uuid()
			s.Devices = append(s.Devices, &headroomv1.Device{
				Resource:   GPU,
				Id:         uuid,
				Uuid:       uuid,
				State:      free,
				NumaNodes:  []int32{id},
				PciAddress: fmt.Sprintf("0000:%x%x:00.0", 8*id+i/2, 1+i%2),
				Attributes: map[string]string{"kind": "gpu", "vendor": "nvidia", "driver": "nvidia", "model": "H100", "memory": "80Gi", "pcieRoot": fmt.Sprintf("pci0000:%x0", 8*id+i/2)},
				Slots:      []*headroomv1.DeviceSlot{{Id: uuid, State: free, NumaNodes: []int32{id}}},
			})
		}
	}
	for _, source := range []string{"allocated_pods", "cgroups", "cpu_manager", "device_manager", "kubelet_config", "memory_manager", "pci", "pod_resources", "sysfs"} {
		s.Sources = append(s.Sources, &headroomv1.Source{Name: source, State: headroomv1.SourceState_SOURCE_STATE_OK})
	}
	for range fixtures {
		s.Pods = append(s.Pods, n.pod("kube-system", "Burstable", map[string]string{"cpu": "50m", "memory": "128Mi"}))
	}
	n.settle()
	return n
}

func (n *Node) uuid() string {
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", n.random.Uint32(), n.random.UintN(1<<16), n.random.UintN(1<<12), n.random.UintN(1<<12), n.random.Uint64N(1<<48))
}

func (n *Node) pod(namespace, qos string, requests map[string]string) *headroomv1.Pod {
	return &headroomv1.Pod{
		Namespace:  namespace,
		Name:       fmt.Sprintf("workload-%010x-%05x", n.random.Uint64N(1<<40), n.random.UintN(1<<20)),
		Uid:        n.uuid(),
		QosClass:   qos,
		Requests:   requests,
		Limits:     requests,
		Containers: []*headroomv1.Container{{Name: "main", Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP}},
	}
}

// Step starts one pod or ends one, which keeps about so many running beside those that stay. It reports whether one started.
func (n *Node) Step(about int) (started bool) {
	defer n.settle()
	if running := len(n.Snapshot.GetPods()) - n.fixtures; running <= about-2+n.random.IntN(4) {
		for range 8 {
			if n.start(shapes[n.random.IntN(len(shapes))], n.random.IntN(2)) {
				return true
			}
		}
	}
	at := n.fixtures + n.random.IntN(len(n.Snapshot.GetPods())-n.fixtures)
	n.account(n.Snapshot.GetPods()[at].GetContainers()[0], -1)
	n.Snapshot.Pods = slices.Delete(n.Snapshot.Pods, at, at+1)
	return false
}

// Admit starts a pod that has two exclusive CPUs and 4 GiB of memory, as its kubelet would. It reports whether the pod had room.
func (n *Node) Admit(namespace, name, uid string) bool {
	defer n.settle()
	if !n.start(shapes[0], 0) && !n.start(shapes[0], 1) {
		return false
	}
	pod := n.Snapshot.GetPods()[len(n.Snapshot.GetPods())-1]
	pod.Namespace = namespace
	pod.Name = name
	pod.Uid = uid
	return true
}

func (n *Node) start(shape [3]int, numa int) bool {
	s := n.Snapshot
	bytes := int64(shape[1]) * gibibyte
	var cpus cpuset.Set
	for core := max(1, numa*coresPerNUMA); core < (numa+1)*coresPerNUMA && cpus.Len() < 2*shape[0]; core++ {
		cpus = cpus.Union(threads(core, 1).Minus(n.exclusive))
	}
	var devices []*headroomv1.DeviceAllocation
	for _, d := range s.GetDevices()[numa*gpusPerNUMA:][:gpusPerNUMA] {
		if len(devices) < shape[2] && d.GetState() == headroomv1.DeviceState_DEVICE_STATE_FREE {
			devices = append(devices, &headroomv1.DeviceAllocation{
				Resource:  GPU,
				Id:        d.GetId(),
				Device:    d.GetId(),
				NumaNodes: d.GetNumaNodes(),
			})
		}
	}
	if cpus.Len() < 2*shape[0] || len(devices) < shape[2] || s.GetMemory()[numa].GetSharedBytes() < bytes {
		return false
	}
	requests := map[string]string{"cpu": fmt.Sprint(cpus.Len()), "memory": fmt.Sprint(shape[1], "Gi")}
	if devices != nil {
		requests[GPU] = fmt.Sprint(len(devices))
	}
	pod := n.pod(fmt.Sprint("team-", n.random.IntN(40)), "Guaranteed", requests)
	c := pod.GetContainers()[0]
	c.Cpus = &headroomv1.CpuStates{Exclusive: cpus.String()}
	c.GrantedCpus = cpus.String()
	c.EnforcedCpus = new(cpus.String())
	c.Devices = devices
	c.Memory = []*headroomv1.MemoryBlock{{Resource: "memory", Bytes: bytes, NumaNodes: []int32{int32(numa)}}}
	s.Pods = append(s.Pods, pod)
	n.account(c, 1)
	return true
}

// account takes a container's grants, or with a sign of -1 gives them back.
func (n *Node) account(c *headroomv1.Container, sign int64) {
	cpus, _ := cpuset.Parse(c.GetGrantedCpus()) // start wrote it.
	state := headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	n.exclusive = n.exclusive.Union(cpus)
	if sign < 0 {
		n.exclusive = n.exclusive.Minus(cpus)
		state = headroomv1.DeviceState_DEVICE_STATE_FREE
	}
	block := c.GetMemory()[0]
	m := n.Snapshot.GetMemory()[block.GetNumaNodes()[0]]
	m.ExclusiveBytes = m.GetExclusiveBytes() + sign*block.GetBytes()
	m.SharedBytes = m.GetSharedBytes() - sign*block.GetBytes()
	for _, d := range n.Snapshot.GetDevices() {
		if slices.ContainsFunc(c.GetDevices(), func(own *headroomv1.DeviceAllocation) bool { return own.GetId() == d.GetId() }) {
			d.State, d.Slots[0].State = state, state
		}
	}
}

func (n *Node) settle() {
	s := n.Snapshot
	pool := online.Minus(n.exclusive)
	shared := pool.Minus(reserved).String()
	s.Cpus = &headroomv1.CpuStates{Reserved: reserved.String(), Exclusive: n.exclusive.String(), Shared: shared}
	s.SharedPoolCpus = new(pool.String())
	s.Kubelet.GrantableCpus = &shared
	s.Kubelet.MemoryGroups = nil
	for _, m := range s.GetMemory() {
		if m.GetExclusiveBytes() > 0 {
			s.Kubelet.MemoryGroups = append(s.Kubelet.MemoryGroups, &headroomv1.MemoryGroup{NumaNode: m.GetNumaNode(), Members: []int32{m.GetNumaNode()}})
		}
	}
	for _, pod := range s.GetPods()[:n.fixtures] {
		pod.Containers[0].Cpus = &headroomv1.CpuStates{Reserved: s.GetCpus().GetReserved(), Shared: shared}
		pod.Containers[0].EnforcedCpus = s.SharedPoolCpus
	}
}
